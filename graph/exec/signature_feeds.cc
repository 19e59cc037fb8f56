#include "graphkit/graph/exec/signature_feeds.h"

#include "graphkit/kernels/base/suggest.h"

namespace graphkit {

absl::Status AddDefaults(const Signature& signature, Feeds& feeds) {
  for (const auto& [key, input] : signature.inputs) {
    if (!input.default_value) continue;
    // "x" and "x:0" are one tensor.
    const auto [node, port] = SplitTensorName(input.name);
    if (feeds.contains(Cat(node, ":", port)) || (port == 0 && feeds.contains(std::string(node))))
      continue;
    GRAPHKIT_REQUIRE(!input.default_value->stored.is_null(), "input ", Quote(key),
                     ": its default value cannot be read");
    GRAPHKIT_ASSIGN_OR_RETURN(feeds[input.name], input.default_value->Expand(), "input ",
                              Quote(key));
  }
  return absl::OkStatus();
}

absl::StatusOr<Feeds> FeedsOf(const Signature& signature, const Feeds& inputs) {
  Feeds feeds;
  for (const auto& [key, value] : inputs) {
    if (const auto found = signature.inputs.find(key); found != signature.inputs.end()) {
      feeds[found->second.name] = value;
      continue;
    }
    std::vector<absl::string_view> keys;
    keys.reserve(signature.inputs.size());
    for (const auto& [known, tensor] : signature.inputs) keys.emplace_back(known);
    return NotFound("there is no input ", Quote(key), DidYouMean(key, keys));
  }
  GRAPHKIT_RETURN_IF_ERROR(AddDefaults(signature, feeds));
  return feeds;
}

}  // namespace graphkit
