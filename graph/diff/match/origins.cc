#include "graphkit/graph/diff/match/origins.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace graphkit::diff {
namespace {

// Calls nest about this deep: a signature, its wrapper, the model, a block, a layer.
constexpr int kRounds = 6;

// They are stored in the order of their places.
std::vector<ElementId> SourcesAs(const NormalForm& form, ElementId id,
                                 absl::string_view role_prefix) {
  std::vector<ElementId> found;
  for (const auto [other, role] : form.sources(id)) {
    if (absl::StartsWith(form.role(role).name, role_prefix)) found.push_back(other);
  }
  return found;
}

ElementId Callee(const NormalForm& form, ElementId id) {
  if (!form.label(id).meaning.is_call) return kNoElement;
  const std::vector<ElementId> functions = SourcesAs(form, id, "f");
  return functions.empty() ? kNoElement : functions[0];
}

bool HandsOn(const Label& label) {
  return label.kind == Kind::kVariableObject || label.meaning.forwards_weights;
}

}  // namespace

std::vector<uint64_t> WeightOrigins(const NormalForm& form) {
  std::vector<uint64_t> origins(form.size(), 0);
  absl::flat_hash_map<uint64_t, int> holders;
  std::vector<ElementId> relays;
  for (ElementId id = 0; id < form.size(); ++id) {
    const Label& label = form.label(id);
    if (label.has_weights()) ++holders[origins[id] = label.content.low];
    if (HandsOn(label) || Callee(form, id) != kNoElement) relays.push_back(id);
  }

  const auto pass_arguments = [&](ElementId call, ElementId callee) {
    const std::vector<ElementId> inputs = SourcesAs(form, call, "input ");
    const std::vector<ElementId> arguments = SourcesAs(form, callee, "argument ");
    for (size_t i = 0; i < std::min(inputs.size(), arguments.size()); ++i) {
      uint64_t& passed = origins[inputs[i]];
      // Fresh biases are all zeros, and are known by the kernel that they follow.
      if (const auto found = holders.find(passed);
          i > 0 && found != holders.end() && found->second > 1) {
        passed = Mix(passed, origins[inputs[i - 1]]);
        for (const ElementId variable : SourcesAs(form, inputs[i], "variable"))
          origins[variable] = passed;
      }
      origins[arguments[i]] = std::max(origins[arguments[i]], passed);
    }
  };
  for (int round = 0; round < kRounds && !holders.empty(); ++round) {
    for (const ElementId id : relays) {
      if (const ElementId callee = Callee(form, id); callee != kNoElement) {
        pass_arguments(id, callee);
      } else if (origins[id] == 0 && !form.sources(id).empty()) {
        origins[id] = origins[form.sources(id)[0].other];
      }
    }
  }
  return origins;
}

}  // namespace graphkit::diff
