#include "graphkit/graph/report/wording.h"

#include <array>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/diff/context.h"

namespace graphkit {
namespace {

std::string Rounded(double x) { return absl::StrFormat("%.3g", x); }

}  // namespace

const char* NounOf(Part part) {
  return std::array{"signature item", "node", "function item", "variable", "asset", "metadata item"}
      [static_cast<size_t>(part)];
}

const char* VerbOf(Change::Type type) {
  return std::array{"changed", "added", "removed"}[static_cast<size_t>(type)];
}

std::string ShortName(absl::string_view name) {
  return Printable(absl::StripSuffix(name, "/.ATTRIBUTES/VARIABLE_VALUE"));
}

std::string PairName(const std::string& a, const std::string& b) {
  return a == b || a.empty() || b.empty() ? ShortName(a.empty() ? b : a)
                                          : Cat(ShortName(a), " / ", ShortName(b));
}

std::string RealName(const Change& change) {
  return change.part == Part::kVariable && !change.detail.empty()
             ? change.detail
             : ShortName(change.a.empty() ? change.b : change.a);
}

std::string Clipped(absl::string_view text, size_t most) {
  if (text.size() <= most) return std::string(text);
  while (most > 0 && (text[most] & 0xc0) == 0x80) --most;
  return Cat(text.substr(0, most), "...");
}

std::pair<std::string, std::string> Contrast(const std::string& a, const std::string& b) {
  constexpr size_t kLong = 60;
  constexpr size_t kContext = 8;
  const size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  const size_t space = same < kLong ? std::string::npos : a.rfind(' ', same - kContext);
  if (space == std::string::npos) return {a, b};
  return {"..." + a.substr(space), "..." + b.substr(space)};
}

std::string AndMore(size_t count, absl::string_view what) {
  return Cat("... and ", FormatCount(static_cast<int64_t>(count)), " ", what,
             "; TextOptions::all lists them");
}

std::string IgnoredIn(const Diff& diff, bool all) {
  constexpr size_t kShown = 3;
  std::vector<std::string> ignored = diff.equal() ? diff.ignored : std::vector<std::string>{};
  if (!diff.ignored_weights.empty()) {
    const std::vector<std::string>& names =
        diff.context != nullptr &&
                diff.context->ignored_weights.size() == diff.ignored_weights.size()
            ? diff.context->ignored_weights
            : diff.ignored_weights;
    const auto shown = absl::MakeSpan(names).subspan(0, all ? SIZE_MAX : kShown);
    ignored.push_back(Cat(
        "the values of ", Plural(std::ssize(names), "weight"), " (",
        absl::StrJoin(shown, ", ",
                      [](std::string* out, const std::string& name) { *out += ShortName(name); }),
        shown.size() < names.size() ? ", ...)" : ")"));
  }
  return ignored.empty() ? "" : "Ignored: " + absl::StrJoin(ignored, ", ");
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
  std::vector<std::string> criteria;
  const auto add = [&](const std::string& text) {
    if (std::ranges::count(criteria, text) == 0) criteria.push_back(text);
  };
  const bool has_gates = std::ranges::any_of(
      run.outputs, [](const RunDiff::Output& output) { return static_cast<bool>(output.gate); });
  const std::string tolerances = Cat("rtol ", run.rtol, " and atol ", run.atol);
  if (!has_gates)
    return Cat("The outputs ", run.outputs_agree ? "agree, within " : "differ, beyond ",
               tolerances);
  for (const RunDiff::Output& output : run.outputs) {
    if (output.gate.min_snr) add(Cat("an SNR of ", *output.gate.min_snr, " dB"));
    if (output.gate.min_cosine) add(Cat("a cosine of ", *output.gate.min_cosine));
    if (output.gate.min_top1) add(Cat("a top-1 of ", 100 * *output.gate.min_top1, "%"));
    if (output.has_tolerances && IsFloat(output.spec.dtype)) add(tolerances);
  }
  return Cat("The outputs ", run.outputs_agree ? "agree" : "differ", ", held to ",
             Clipped(absl::StrJoin(criteria, ", "), 200));
}

std::string Decibels(double ratio) {
  return ratio == INFINITY ? "exact" : absl::StrFormat("%.1f dB", ratio);
}
std::string Percent(double share) { return Rounded(100 * share) + "%"; }

std::string DescribeInput(const RunDiff::Input& input, const std::string& shapes) {
  constexpr size_t kShown = 4;
  std::string text = Cat(PairName(input.a, input.b), " ", input.spec.dtype, shapes);
  if (!input.range && !input.form.empty()) return Cat(text, " of ", input.form);
  if (!input.range) return text + (input.is_default ? " by default" : " as given");
  text += Cat(" in [", input.range->first, ", ", input.range->second, ")");
  if (!input.form.empty()) text += Cat(" and at ", input.form);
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

std::string DistanceOf(const RunDiff::Output& output) {
  const Discrepancy& d = output.discrepancy;
  std::string text = ToString(d);
  if (output.gate && d.mismatch.empty() && d.absolute > 0) text += Cat(", SNR ", Decibels(d.snr));
  if (output.top1) text += Cat(", top-1 ", Percent(*output.top1));
  return d.failed_gate.empty() ? text : Cat(d.failed_gate, "; ", text);
}

std::vector<const RunDiff::Layer*> WorstLayers(const RunDiff& run) {
  std::vector<const RunDiff::Layer*> layers;
  for (const RunDiff::Layer& layer : run.layers) {
    if (layer.own_snr && *layer.own_snr < INFINITY) layers.push_back(&layer);
  }
  std::ranges::stable_sort(layers, {}, [](const RunDiff::Layer* layer) { return *layer->own_snr; });
  return layers;
}

std::vector<std::string> Particulars(const RunDiff::Cause& cause) {
  std::vector<std::string> lines;
  for (const auto& [side, steps] : {std::pair{"A: ", &cause.steps_a}, {"B: ", &cause.steps_b}}) {
    for (size_t i = 0; i < steps->size(); ++i)
      lines.push_back(Cat(i == 0 ? side : "   ", Clipped((*steps)[i], 200)));
  }
  for (const std::string& hint : cause.hints) lines.push_back("Hint: " + hint);
  return lines;
}

std::string CauseName(const RunDiff::Cause& cause) {
  return cause.name.empty() ? PairName(cause.a, cause.b) : Printable(cause.name);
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
