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

// Finds the input that each array is for.
class InputNames {
 public:
  absl::Status Add(const Model& model, const std::string& signature) {
    GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Signature interface,
        FindInterface(*meta, meta->signatures().contains(signature) ? signature : ""));
    std::vector<std::string>& names = by_model_.emplace_back();
    for (const auto& [key, input] : interface.inputs) names.push_back(key);
    return absl::OkStatus();
  }

  // Those of a file's arrays that are for an input, by that input's name.
  template <typename Array>
  absl::StatusOr<std::map<std::string, Array>> Select(const std::string& path,
                                                      const std::map<std::string, Array>& arrays) {
    std::map<std::string, Array> chosen;
    for (const auto& [name, array] : arrays) {
      const std::string input = InputFor(name, arrays.size() == 1);
      if (!input.empty()) chosen.emplace(input, array);
      if (input.empty() && !name.empty() && noted_.insert(name).second)
        Note(Cat("note: --data leaves out the array ", Quote(name), ", which is no input"));
    }
    GRAPHKIT_REQUIRE(!chosen.empty(), DisplayName(path), ": no array has the name of an input: ",
                     Printable(absl::StrJoin(by_model_[0], ", ")));
    return chosen;
  }

 private:
  std::string InputFor(const std::string& array, bool is_alone) const {
    for (const std::vector<std::string>& names : by_model_) {
      const auto found = std::ranges::find(names, StemOfName(array), StemOfName);
      if (found != names.end()) return *found;
    }
    return is_alone && by_model_[0].size() == 1 ? by_model_[0][0] : "";
  }

  std::vector<std::vector<std::string>> by_model_;
  std::set<std::string> noted_;
};

absl::StatusOr<NextSample> SamplesInRows(const std::string& path, InputNames names) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(path));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto all, OpenRows(content), DisplayName(path));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto arrays, names.Select(path, all));
  const auto& first = *arrays.begin();
  for (const auto& [name, rows] : arrays) {
    GRAPHKIT_RETURN_IF_ERROR(rows.status(), DisplayName(path), ": the array for ", Quote(name));
    GRAPHKIT_REQUIRE(rows->count == first.second->count, DisplayName(path), ": has ",
                     Plural(rows->count, "sample"), " for ", Quote(name), ", and ",
                     first.second->count, " for ", Quote(first.first));
  }
  return [path, arrays, at = int64_t{0}]() mutable -> MaybeSample {
    if (at == arrays.begin()->second->count) return std::nullopt;
    DataSample sample = {.name =
                             Cat(std::filesystem::path(path).filename().string(), "[", at++, "]")};
    for (const auto& [name, rows] : arrays) {
      GRAPHKIT_ASSIGN_OR_RETURN(sample.inputs[name], rows->next(), DisplayName(path),
                                ": the array for ", Quote(name));
    }
    return sample;
  };
}

NextSample SamplesInFiles(std::vector<std::string> paths, InputNames names) {
  return [paths = std::move(paths), names = std::move(names),
          at = size_t{0}]() mutable -> MaybeSample {
    if (at == paths.size()) return std::nullopt;
    const std::string& path = paths[at++];
    GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(path));
    NamedArrays arrays;
    if (IsArrayFile(path, content.view)) {
      GRAPHKIT_ASSIGN_OR_RETURN(arrays, DecodeArrays(content), DisplayName(path));
    } else {
      GRAPHKIT_ASSIGN_OR_RETURN(arrays[""], DecodeStrings(content), DisplayName(path));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(Feeds inputs, names.Select(path, arrays));
    return DataSample{std::filesystem::path(path).filename(), std::move(inputs)};
  };
}

}  // namespace

absl::StatusOr<NextSample> OpenSamples(const std::string& path, const Model& a, const Model& b,
                                       const std::string& signature) {
  InputNames names;
  for (const Model* model : {&a, &b}) GRAPHKIT_RETURN_IF_ERROR(names.Add(*model, signature));
  std::vector<std::string> skipped;
  GRAPHKIT_ASSIGN_OR_RETURN(const auto paths, ExpandSource(path, skipped));
  if (!skipped.empty())
    Note(Cat("note: --data leaves out ", DisplayName(skipped[0]),
             skipped.size() > 1 ? Cat(" and ", skipped.size() - 1, " more") : ""));
  return paths ? SamplesInFiles(*paths, names) : SamplesInRows(path, names);
}

}  // namespace graphkit::cli
