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
    Ensure(arrays.contains(name) && name != "(outputs)", "the recording lists the ", role, " ",
           Quote(name), ", but has no such array");
  return ends;
}

void ListedEnds::Pair(absl::Span<const Terminal> terminals, bool are_in_order,
                      absl::FunctionRef<bool(size_t, const std::string&)> suits,
                      std::vector<std::string>& arrays, std::vector<std::string>& warnings) {
  for (const std::string& array : arrays) std::erase(unpaired_, array);
  const auto take = [&](size_t i, auto fits) {
    const auto found = std::ranges::find_if(unpaired_, fits);
    if (!arrays[i].empty() || found == unpaired_.end()) return false;
    arrays[i] = *found;
    unpaired_.erase(found);
    return true;
  };
  for (size_t i = 0; i < terminals.size(); ++i) {
    take(i, [&](const std::string& name) {
      return name == terminals[i].tensor || StemOfName(name) == StemOfName(terminals[i].name);
    });
  }
  for (size_t i = 0; i < terminals.size(); ++i) {
    const auto fits = [&](const std::string& name) { return suits(i, name); };
    if (!take(i, fits)) continue;
    const int64_t other_arrays = std::ranges::count_if(unpaired_, fits);
    int64_t other_terminals = 0;
    for (size_t j = i + 1; j < terminals.size(); ++j)
      other_terminals += arrays[j].empty() && suits(j, arrays[i]);
    if (other_arrays + other_terminals == 0) continue;
    Ensure(are_in_order && other_terminals <= other_arrays, "nothing shows whether the ", role_,
           " ", Quote(terminals[i].name), " is the recording's ", Quote(arrays[i]),
           "; pair it with RunDiffOptions::pairs");
    warnings.push_back(Cat(role_, " ", Quote(terminals[i].name), " is paired with ",
                           Quote(arrays[i]), " by their order"));
  }
}

void ListedEnds::PairRest(std::vector<std::string>& arrays) {
  for (std::string& array : arrays) {
    if (!array.empty() || unpaired_.empty()) continue;
    array = unpaired_.front();
    unpaired_.erase(unpaired_.begin());
  }
}

}  // namespace graphkit::divergence
