// From --input, --shape and --signature to what a Session is fed.
#pragma once

#include <string>
#include <vector>

#include "graphkit/cli/command.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/inputs/given.h"

namespace graphkit::cli {

struct InputFlags {
  void Declare(Flags flags);
  bool asks_for_random() const { return !shapes.empty() || seed >= 0; }
  // Those that the inputs are read from.
  std::vector<std::string> Files() const;
  bool gives_values() const { return !inputs.empty() || !texts.empty(); }

  std::vector<std::string> inputs;  // NAME=SRC, or FILE.npz
  std::vector<std::string> texts;   // NAME=TEXT
  std::vector<std::string> shapes;  // NAME=1,224,224,3
  int64_t seed = -1;                // Negative unless given.
  bool initialize = false;
};

// The value of each input, in the order given, under the name that it was given by. Strings that
// are given under one name several times make one batch.
absl::StatusOr<std::vector<std::pair<std::string, Tensor>>> ReadInputs(const InputFlags& flags);
// "1,8,8,3"
absl::StatusOr<Shape> ParseShape(absl::string_view text);

// Reads the given inputs. Names are keys of `interface`, or else tensors.
absl::StatusOr<Feeds> ReadFeeds(const InputFlags& flags, const MetaGraph& meta,
                                const Signature& interface, const std::string& signature);

// Makes up the inputs of `interface` that `fetches` need, and says so.
absl::StatusOr<Feeds> MakeUpFeeds(const InputFlags& flags, const Session& session,
                                  const MetaGraph& meta, const Signature& interface,
                                  const std::vector<std::string>& fetches);

}  // namespace graphkit::cli
