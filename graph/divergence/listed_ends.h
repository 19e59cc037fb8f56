#pragma once

#include "absl/functional/function_ref.h"
#include "graphkit/graph/divergence/terminals.h"

namespace graphkit::divergence {

// The arrays that a recording lists as its inputs, or as its outputs. Values play no part in
// pairing these, so two that a conversion has swapped cannot seem to agree.
class ListedEnds {
 public:
  // `role` is "input" or "output". Takes the list out of `arrays`, if it is there. Throws.
  static std::optional<ListedEnds> TakeFrom(std::map<std::string, Tensor>& arrays,
                                            absl::string_view role);

  // Fills the empty places of `arrays`, which has one for each terminal: by name, or else with the
  // one that `suits` the terminal in that place. Among several it goes by order if the terminals
  // have the recording's, and else throws.
  void Pair(absl::Span<const Terminal> terminals, bool are_in_order,
            absl::FunctionRef<bool(size_t, const std::string&)> suits,
            std::vector<std::string>& arrays, std::vector<std::string>& warnings);
  // Fills them with whatever is left.
  void PairRest(std::vector<std::string>& arrays);

  const std::vector<std::string>& unpaired() const { return unpaired_; }

 private:
  std::string role_;
  std::vector<std::string> unpaired_;
};

}  // namespace graphkit::divergence
