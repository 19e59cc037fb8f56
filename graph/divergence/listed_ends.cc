#include "graphkit/graph/divergence/listed_ends.h"

#include "graphkit/kernels/base/throwing.h"

namespace graphkit::divergence {

std::optional<ListedEnds> ListedEnds::TakeFrom(std::map<std::string, Tensor>& arrays,
                                               absl::string_view role) {
  const auto entry = arrays.extract(Cat("(", role, "s)"));
  if (entry.empty()) return std::nullopt;
  Ensure(entry.mapped().dtype() == DType::kString, "array ", Quote(entry.key()),
         " must hold the names of arrays");
  ListedEnds ends;
  ends.role_ = std::string(role);
  ends.unpaired_ = Take(entry.mapped().Contiguous()).ToVector<std::string>();
  for (const std::string& name : ends.unpaired_)
    Ensure(arrays.contains(name), "the recording lists the ", role, " ", Quote(name),
           ", but has no such array");
  return ends;
}

void ListedEnds::Pair(absl::Span<const Terminal> terminals,
                      absl::FunctionRef<bool(size_t, const std::string&)> suits,
                      std::vector<std::string>& arrays, std::vector<std::string>& warnings) {
  for (const std::string& array : arrays) std::erase(unpaired_, array);
  const auto is_namesake = [&](size_t i, const std::string& name) {
    return name == terminals[i].tensor || StemOfName(name) == StemOfName(terminals[i].name);
  };
  for (const bool by_name : {true, false}) {
    for (size_t i = 0; i < terminals.size(); ++i) {
      if (!arrays[i].empty()) continue;
      const auto fits = [&](const std::string& name) {
        return by_name ? is_namesake(i, name) : suits(i, name);
      };
      const auto found = std::ranges::find_if(unpaired_, fits);
      if (found == unpaired_.end()) continue;
      arrays[i] = *found;
      unpaired_.erase(found);
      if (!by_name && std::ranges::any_of(unpaired_, fits))
        warnings.push_back(Cat(role_, " ", Quote(terminals[i].name), " is paired with ",
                               Quote(arrays[i]), " by their order"));
    }
  }
}

}  // namespace graphkit::divergence
