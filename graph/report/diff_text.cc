#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/report/listing.h"
#include "graphkit/graph/report/review.h"
#include "graphkit/graph/report/run_lines.h"
#include "graphkit/graph/report/terminal.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace {

class DiffWriter {
 public:
  DiffWriter(const Diff& diff, const TextOptions& options)
      : diff_(diff), options_(options), paint_{options.color} {}

  std::string Write() const {
    const std::string verdict = diff_.run ? Cat(Verdict(*diff_.run), Layers(*diff_.run), "\n") : "";
    if (diff_.context != nullptr && diff_.context->overview) return Wrapped(verdict + ByLayer());
    return options_.all || options_.by_node ? verdict + ByNode() : Wrapped(verdict + ByLayer());
  }

 private:
  using enum Style;

  std::string ByNode() const {
    return Cat(paint_(kBold, Cat(diff_.a, " -> ", diff_.b, ": ", Headline(diff_))), "\n",
               Listed(diff_, {}));
  }

  std::string ByLayer() const {
    constexpr size_t kMostEntries = 24;
    constexpr size_t kMostAfterVerdict = 5;
    const Review review = MakeReview(diff_);
    const std::string names = Cat(diff_.a, " -> ", diff_.b, ":");
    const bool fits = names.size() + review.headline.size() < kColumns;
    std::string heading = paint_(kBold, Cat(names, fits ? " " : "\n", review.headline)) + "\n";
    // Quantising changes every layer, and the table of noise has told how.
    if (diff_.run && !diff_.run->layers.empty() && diff_.context != nullptr &&
        !diff_.context->overview)
      return heading;
    if (review.entries.empty() && !diff_.run) return heading + Listed(*review.told, review.asides);
    return heading + Lines(review.entries, diff_.run ? kMostAfterVerdict : kMostEntries) +
           Asides(*review.told, review.asides);
  }

  std::string Listed(const Diff& told, const std::vector<std::string>& asides) const {
    const std::string end = Asides(told, asides);
    return Cat(ListChanges(told, options_), told.equal() || end.empty() ? "" : "\n", end);
  }

  // With what was ignored as the last.
  std::string Asides(const Diff& told, std::vector<std::string> asides) const {
    if (std::string ignored = IgnoredIn(told, options_.all); !ignored.empty())
      asides.push_back(std::move(ignored));
    std::string text;
    for (const std::string& aside : asides) text += paint_(kDim, aside) + "\n";
    return text;
  }

  std::string Lines(absl::Span<const Review::Entry> entries, size_t most,
                    const char* indent = "  ") const {
    constexpr size_t kWidestColumn = 48;
    constexpr size_t kMostFacts = 4;
    const auto shown = entries.subspan(0, most);
    size_t width = 0;
    for (const Review::Entry& entry : shown) {
      if (entry.name.size() <= kWidestColumn) width = std::max(width, entry.name.size());
    }
    std::string text;
    for (const Review::Entry& entry : shown) {
      text += Cat(indent, paint_.Marked(entry.type, entry.name));
      if (!entry.facts.empty())
        text += Cat(std::string(width - std::min(width, entry.name.size()) + 3, ' '),
                    FactsOf(entry, kMostFacts));
      if (!entry.remarks.empty())
        text += "   " + paint_(kDim, Cat("(", absl::StrJoin(entry.remarks, ", "), ")"));
      text += "\n";
    }
    return text + Rest(entries.size() - shown.size(), indent);
  }

  std::string Rest(size_t count, const char* indent = "  ") const {
    return count == 0 ? "" : Cat(indent, paint_(kDim, AndMore(count)), "\n");
  }

  std::string Styled(const RunLine& line) const {
    using enum RunLine::Kind;
    switch (line.kind) {
      case kSignature:
        return " " + paint_(kBold, line.text);
      case kConditions:
        return "  " + line.text;
      case kAgrees:
        return Cat("  ", paint_(kGreen, "= " + line.text), ": ", line.detail);
      case kDiffers:
        return Cat("  ", paint_(kRed, "~ " + line.text), ": ", line.detail);
      case kUndecided:
        return Cat("  ", paint_(kYellow, "? " + line.text), ": ", line.detail);
      case kWarning:
        return Cat("  ", paint_(kYellow, "! "), absl::StrReplaceAll(line.text, {{"\n", "\n    "}}));
      case kNote:
        break;
    }
    return "  " + paint_(kDim, line.text);
  }

  std::string Verdict(const RunDiff& run) const {
    constexpr size_t kMostCauses = 8;
    constexpr size_t kMostReasons = 3;
    std::string text = paint_(kBold, Headline(run)) + "\n";
    for (const RunLine& line : RunLines(diff_, options_.all)) text += Styled(line) + "\n";
    if (run.causes.empty()) return text;
    text += Cat("\n", paint_(kBold, "Where they part"), "\n");
    const auto shown =
        absl::MakeConstSpan(run.causes).subspan(0, options_.all ? SIZE_MAX : kMostCauses);
    for (int number = 1; const RunDiff::Cause& cause : shown) {
      text += Cat(
          "  ", paint_(kRed, Cat(number++, ". ", CauseName(cause), " (", Printable(cause.op), ")")),
          ": ", OwnError(cause), "\n");
      for (const std::string& line : Particulars(cause))
        text += Cat("     ", line.starts_with("Hint") ? paint_(kYellow, line) : line, "\n");
      text += Lines(ReviewChanges(diff_, cause.changes), options_.all ? SIZE_MAX : kMostReasons,
                    "     ");
    }
    return text + Rest(run.causes.size() - shown.size());
  }

  std::string Layers(const RunDiff& run) const {
    constexpr size_t kMostLayers = 5;
    const std::vector<const RunDiff::Layer*> layers = WorstLayers(run);
    if (layers.empty()) return "";
    const auto row = [](const std::string& own, const std::string& total,
                        const std::string& clipped, const std::string& name) {
      return absl::StrFormat("  %9s %10s %8s   %s\n", own, total, clipped, name);
    };
    std::string text = Cat("\n", paint_(kBold, "The layers that add most noise"), "\n",
                           row("own SNR", "total SNR", "clipped", "layer"));
    const auto shown = absl::MakeSpan(layers).subspan(0, options_.all ? SIZE_MAX : kMostLayers);
    for (const RunDiff::Layer* layer : shown)
      text += row(Decibels(*layer->own_snr), Decibels(layer->total_snr), Percent(layer->clipped),
                  Cat(Printable(layer->name), " (", Printable(layer->op), ")"));
    return text + Rest(layers.size() - shown.size());
  }

  const Diff& diff_;
  const TextOptions& options_;
  const Painter paint_;
};

}  // namespace

std::string ToText(const Diff& diff, const TextOptions& options) {
  return DiffWriter(diff, options).Write();
}

}  // namespace graphkit
