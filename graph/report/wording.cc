#include "graphkit/graph/report/wording.h"

#include <array>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace graphkit {
namespace {

std::string Rounded(double x) { return absl::StrFormat("%.3g", x); }

}  // namespace

const char* NounOf(Part part) {
  return std::array{"signature item", "node", "function item", "variable", "asset", "metadata item"}
      [static_cast<size_t>(part)];
}

std::string ShortName(absl::string_view name) {
  return Printable(absl::StripSuffix(name, "/.ATTRIBUTES/VARIABLE_VALUE"));
}

std::string PairName(const std::string& a, const std::string& b) {
  return a == b || a.empty() || b.empty() ? ShortName(a.empty() ? b : a)
                                          : Cat(ShortName(a), " / ", ShortName(b));
}

std::string Headline(const Diff& diff) {
  if (diff.equal()) return "equal";
  constexpr std::array kVerbs = {"changed", "added", "removed", "renamed"};
  std::map<Part, std::array<int64_t, kVerbs.size()>> counts;
  for (const Change& change : diff.changes) ++counts[change.part][static_cast<size_t>(change.type)];
  for (const Rename& rename : diff.renames) ++counts[rename.part].back();
  std::vector<std::string> phrases;
  for (const auto& [part, by_verb] : counts) {
    std::string& phrase = phrases.emplace_back();
    for (size_t verb = 0; verb < kVerbs.size(); ++verb) {
      if (by_verb[verb] == 0) continue;
      phrase += Cat(
          phrase.empty() ? Plural(by_verb[verb], NounOf(part)) : ", " + FormatCount(by_verb[verb]),
          " ", kVerbs[verb]);
    }
  }
  return absl::StrJoin(phrases, "; ");
}

std::string Headline(const RunDiff& run) {
  if (!run.outputs_agree && !run.outputs_differ()) return "There is no verdict on the outputs";
  return Cat("The outputs ", run.outputs_agree ? "agree, within" : "differ, beyond", " rtol ",
             run.rtol, " and atol ", run.atol);
}

std::string DescribeInput(const RunDiff::Input& input, const std::string& shapes) {
  constexpr size_t kShown = 4;
  std::string text = Cat(PairName(input.a, input.b), " ", input.spec.dtype, shapes);
  if (!input.range) return text + (input.is_default ? " by default" : " as given");
  text += Cat(" in [", input.range->first, ", ", input.range->second, ")");
  for (size_t i = 0; i < std::min(input.rare_values.size(), kShown); ++i)
    text += Cat(i == 0 ? " with some " : " and ", input.rare_values[i]);
  return input.rare_values.size() > kShown ? text + " and others" : text;
}

std::string DescribeInputs(const std::vector<RunDiff::Input>& inputs) {
  constexpr size_t kShown = 6;
  const auto append = [](std::string* out, const RunDiff::Input& input) {
    *out += DescribeInput(input, ToString(input.spec.shape));
  };
  return Cat(absl::StrJoin(absl::MakeSpan(inputs).subspan(0, kShown), ", ", append),
             inputs.size() > kShown ? ", ..." : "");
}

std::string ToString(const RunDiff::Failure& failure) {
  return Cat(failure.signature.empty() ? "" : Cat("signature ", Quote(failure.signature), ": "),
             failure.error.message());
}

std::string ToString(const Discrepancy& d) {
  if (!d.mismatch.empty()) return d.mismatch;
  const std::string count =
      d.outside > 0 ? Cat(FormatCount(d.outside), " of ", FormatCount(d.total), " differ") : "";
  if (d.absolute == 0) return count.empty() ? "identical" : count;
  return Cat(count, count.empty() ? "" : "; ", "largest error ", Rounded(d.absolute), ", relative ",
             Rounded(d.relative), ", cosine ", absl::StrFormat("%.6f", d.cosine));
}

std::string CauseName(const RunDiff::Cause& cause) {
  // The names of functions have counters, which say nothing.
  const auto inner = [](const std::string& node, const std::string& tensor) {
    return SplitTensorName(tensor).first == node ? node : node.substr(node.find('/') + 1);
  };
  return inner(cause.a, cause.tensor_a) == inner(cause.b, cause.tensor_b)
             ? Printable(cause.a)
             : PairName(cause.a, cause.b);
}

std::string OwnError(const RunDiff::Cause& cause) {
  const Discrepancy& d = cause.discrepancy;
  if (!d.mismatch.empty() || d.absolute == 0) return ToString(d);
  if (std::isinf(d.absolute)) return "gives a NaN or an infinity on one side";
  return Cat("adds an error of ", Rounded(d.absolute), ", ",
             d.scaled > 1 ? Rounded(d.scaled) + " times" : Rounded(100 * d.scaled) + "% of",
             " its largest value");
}

}  // namespace graphkit
