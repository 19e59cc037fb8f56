#include "graphkit/cli/samples.h"

#include <set>

#include "absl/strings/str_join.h"
#include "graphkit/cli/command.h"
#include "graphkit/cli/npz.h"
#include "graphkit/cli/string_files.h"
#include "graphkit/graph/diff/across_formats.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit::cli {
namespace {

using NextSample = decltype(RunDiffOptions::data);
using MaybeSample = absl::StatusOr<std::optional<DataSample>>;

absl::StatusOr<NextSample> SamplesInRows(const std::string& path) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(path));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto arrays, OpenRows(content), DisplayName(path));
  const int64_t count = arrays.begin()->second.count;
  for (const auto& [name, rows] : arrays)
    GRAPHKIT_REQUIRE(rows.count == count, DisplayName(path), ": array ", Quote(name), " has ",
                     Plural(rows.count, "sample"), ", and ", Quote(arrays.begin()->first), " has ",
                     count);
  return [=, at = int64_t{0}]() mutable -> MaybeSample {
    if (at == count) return std::nullopt;
    DataSample sample = {.name =
                             Cat(std::filesystem::path(path).filename().string(), "[", at++, "]")};
    for (const auto& [name, rows] : arrays) {
      GRAPHKIT_ASSIGN_OR_RETURN(sample.inputs[name], rows.next(), DisplayName(path), ": array ",
                                Quote(name));
    }
    return sample;
  };
}

NextSample SamplesInFiles(std::vector<std::string> paths) {
  return [paths = std::move(paths), at = size_t{0}]() mutable -> MaybeSample {
    if (at == paths.size()) return std::nullopt;
    const std::string& path = paths[at++];
    DataSample sample = {.name = std::filesystem::path(path).filename()};
    GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(path));
    if (IsArrayFile(path, content.view)) {
      GRAPHKIT_ASSIGN_OR_RETURN(sample.inputs, DecodeArrays(content), DisplayName(path));
    } else {
      GRAPHKIT_ASSIGN_OR_RETURN(sample.inputs[""], DecodeStrings(content), DisplayName(path));
    }
    return sample;
  };
}

// A's, and then B's.
absl::StatusOr<std::vector<std::vector<std::string>>> InputNames(const Model& a, const Model& b,
                                                                 const std::string& signature) {
  std::vector<std::vector<std::string>> names;
  for (const Model* model : {&a, &b}) {
    GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model->MainGraph());
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Signature interface,
        FindInterface(*meta, meta->signatures().contains(signature) ? signature : ""));
    std::ranges::transform(interface.inputs, std::back_inserter(names.emplace_back()),
                           [](const auto& entry) { return entry.first; });
  }
  return names;
}

}  // namespace

absl::StatusOr<NextSample> OpenSamples(const std::string& path, const Model& a, const Model& b,
                                       const std::string& signature) {
  std::vector<std::string> skipped;
  GRAPHKIT_ASSIGN_OR_RETURN(const auto paths, ExpandSource(path, skipped));
  if (!skipped.empty())
    Note(Cat("note: --data leaves out ", DisplayName(skipped[0]),
             skipped.size() > 1 ? Cat(" and ", skipped.size() - 1, " more") : ""));
  GRAPHKIT_ASSIGN_OR_RETURN(const NextSample next,
                            paths ? SamplesInFiles(*paths) : SamplesInRows(path));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto inputs, InputNames(a, b, signature));
  const auto input_for = [inputs](const std::string& array, bool is_alone) -> std::string {
    for (const std::vector<std::string>& names : inputs) {
      const auto found = std::ranges::find(names, StemOfName(array), StemOfName);
      if (found != names.end()) return *found;
    }
    return is_alone && inputs[0].size() == 1 ? inputs[0][0] : "";
  };
  return [=, noted = std::set<std::string>()]() mutable -> MaybeSample {
    GRAPHKIT_ASSIGN_OR_RETURN(std::optional<DataSample> sample, next());
    if (!sample) return sample;
    const Feeds arrays = std::exchange(sample->inputs, {});
    for (const auto& [name, value] : arrays) {
      const std::string input = input_for(name, arrays.size() == 1);
      if (!input.empty()) sample->inputs[input] = value;
      if (input.empty() && !name.empty() && noted.insert(name).second)
        Note(Cat("note: --data leaves out the array ", Quote(name), ", which is no input"));
    }
    GRAPHKIT_REQUIRE(
        !sample->inputs.empty(), "sample ", Quote(sample->name),
        " has no array with the name of an input: ", Printable(absl::StrJoin(inputs[0], ", ")));
    return sample;
  };
}

}  // namespace graphkit::cli
