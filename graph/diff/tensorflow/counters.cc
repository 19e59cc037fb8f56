#include "graphkit/graph/diff/tensorflow/counters.h"

#include "absl/strings/match.h"
#include "graphkit/kernels/base/text.h"
#include "re2/re2.h"

namespace graphkit::diff {
namespace {

constexpr absl::string_view kUuid = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";

const RE2* Compile(const std::string& pattern) { return new RE2(pattern, RE2::Latin1); }

// Replaces each match of each pattern by its two groups: what stands before and after the counter.
std::optional<std::string> Strip(absl::string_view name,
                                 std::initializer_list<const RE2*> patterns) {
  std::string text(name);
  int count = 0;
  for (const RE2* pattern : patterns) count += RE2::GlobalReplace(&text, *pattern, R"(\1\2)");
  return count > 0 ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace

std::optional<std::string> StripFunctionName(absl::string_view name) {
  static const RE2* const traced = Compile(R"(^(__(?:inference|forward|backward)_.*)_\d+()$)");
  // A backward pass is named after its function, and the gradient of a loop after the loop's body,
  // counter and all.
  static const RE2* const backward = Compile(R"(^(__inference___backward_.*)_\d+()$)");
  static const RE2* const control_flow =
      Compile(R"(((?:^|_)(?:body|cond|true|false|branch\d+))_\d+($|_grad|_rewritten))");
  static const RE2* const derived = Compile(R"((_grad|_rewritten)_\d+($|_grad|_rewritten))");
  static const RE2* const gradient = Compile(R"(^(CustomGradient|PartitionedCall)-\d+()$)");
  static const RE2* const uuid = Compile(Cat("(_)", kUuid, "()"));
  if (absl::StartsWith(name, "__")) return Strip(name, {traced, backward});
  return Strip(name, {control_flow, derived, gradient, uuid});
}

std::optional<std::string> StripNodeName(absl::string_view name) {
  if (!absl::StrContains(name, "key_value_init") && !absl::StrContains(name, "___redundant_"))
    return std::nullopt;
  static const RE2* const initializer = Compile(R"((key_value_init)\d+())");
  static const RE2* const placeholder = Compile(R"(()_\d+(___redundant_placeholder))");
  return Strip(name, {initializer, placeholder});
}

std::optional<std::string> StripParameterName(absl::string_view name, bool is_resource) {
  // A single digit is more likely the number of a layer or of a repeat, unless it ends a variable's
  // name.
  static const RE2* const of_resource = Compile(R"(()_\d+(_0)?$)");
  static const RE2* const of_other = Compile(R"(()_\d{2,}(_0)?$)");
  const std::optional<std::string> derived = StripNodeName(name);
  return derived ? derived : Strip(name, {is_resource ? of_resource : of_other});
}

std::optional<std::string> StripTableName(absl::string_view name) {
  static const RE2* const reloaded = Compile(R"(()(?:_load_\d+(?:_\d+)?)+()$)");
  static const RE2* const generated =
      Compile(Cat(R"(^(|table_|hash_table_)(?:\d+|)", kUuid, ")()$"));
  return Strip(name, {reloaded, generated});
}

std::optional<std::string> StripTableFolder(absl::string_view name) {
  // Python prints the file's name as it was given: as text, bytes, a tensor, or an Asset's address.
  constexpr absl::string_view kColumns = R"((?:_-?\d+){2,4}(?:_load(?:_\d+)+)*)";
  static const RE2* const folder =
      Compile(Cat(R"(^(hash_table_(?:(?:tf\.Tensor\()?b')?).*[/\\]([^/\\]+)", kColumns, ")$"));
  static const RE2* const address =
      Compile(Cat("^(hash_table_<.* object) at 0x[0-9a-fA-F]+(>", kColumns, ")$"));
  return Strip(name, {folder, address});
}

std::optional<std::string> StripTempName(absl::string_view text) {
  if (!absl::StrContains(text, "_temp_")) return std::nullopt;
  static const RE2* const temp = Compile("(_temp_)[0-9a-z]{32}(/|$)");
  return Strip(text, {temp});
}

bool TensorFlowIgnoresString(absl::string_view text) {
  static const RE2* const pattern = Compile("^_temp_[0-9a-z]{32}/part");
  return RE2::PartialMatch(std::string(text), *pattern);
}

bool TensorFlowIgnoresTableName(absl::string_view name) {
  static const RE2* const pattern = Compile("^hash_table_[0-9a-z-]");
  return RE2::PartialMatch(std::string(name), *pattern);
}

}  // namespace graphkit::diff
