#pragma once

#include "graphkit/cli/command.h"
#include "graphkit/graph/diff/options.h"

namespace graphkit::cli {

// The flags that say what counts as a difference, for diff, canon and hash.
class RuleFlags {
 public:
  void Declare(Flags flags);
  // `runs` says whether the command has another use for a signature.
  absl::Status Check(bool runs = false) const;
  DiffOptions ToOptions() const;

 private:
  std::vector<std::string> ignore_;
  std::vector<std::string> keep_;
  std::vector<std::string> ignore_attrs_;
  std::vector<std::string> ignore_nodes_;
  std::vector<std::string> ignore_variables_;
  std::string only_;
  std::string signature_;
};

}  // namespace graphkit::cli
