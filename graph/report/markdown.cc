#include "graphkit/graph/report/markdown.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graphkit/graph/report/listing.h"
#include "graphkit/graph/report/review.h"
#include "graphkit/graph/report/run_lines.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace {

// GitHub takes 65,536 characters in a comment. No part may crowd out the others.
constexpr size_t kMostRows = 40;
constexpr size_t kMostRowBytes = 400;
constexpr size_t kMostBlockBytes = 8'000;

// In code, Markdown reads nothing but the marks that end the code or its table cell.
std::string Inert(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"`", "\\x60"}, {"|", "\\x7c"}});
}

std::string Code(absl::string_view text) {
  return text.empty()
             ? ""
             : Cat("`", absl::StrReplaceAll(Clipped(Inert(text), kMostRowBytes), {{"\n", " "}}),
                   "`");
}

std::string Block(absl::string_view text) {
  const std::string lines = Clipped(Inert(absl::StripAsciiWhitespace(text)), kMostBlockBytes);
  return Cat("```text\n", lines, "\n```\n");
}

std::string Folded(absl::string_view summary, absl::string_view text) {
  return Cat("\n<details><summary>", summary, "</summary>\n\n", Block(text), "\n</details>\n");
}

std::string RunPart(const Diff& diff) {
  const RunDiff& run = *diff.run;
  std::string text = Cat("### ", Headline(run), "\n");
  std::string conditions;
  std::string warnings;
  for (const RunLine& line : RunLines(diff, /*all=*/false)) {
    (line.kind == RunLine::Kind::kWarning ? warnings : conditions) +=
        Cat(line.text, line.detail.empty() ? "" : ": ", line.detail, "\n");
  }
  if (!warnings.empty()) text += "\n" + Block(warnings);
  constexpr size_t kMostCauses = 8;
  if (!run.causes.empty()) text += "\n| Where they part | Op | Effect |\n|---|---|---|\n";
  for (const RunDiff::Cause& cause : absl::MakeSpan(run.causes).subspan(0, kMostCauses))
    text += Cat("| ", Code(CauseName(cause)), " | ", Code(Clipped(Printable(cause.op))), " | ",
                Code(Clipped(OwnError(cause))), " |\n");
  if (run.causes.size() > kMostCauses)
    text += Cat("\nAnd ", run.causes.size() - kMostCauses, " more.\n");
  if (const std::vector<std::string> lines =
          run.causes.empty() ? std::vector<std::string>() : Particulars(run.causes[0]);
      !lines.empty())
    text += "\n" + Block(absl::StrJoin(lines, "\n"));
  const std::vector<const RunDiff::Layer*> layers = WorstLayers(run);
  if (!layers.empty())
    text +=
        "\n| The layers that add most noise | Own SNR | Total SNR | Clipped |\n|---|---|---|---|\n";
  for (const RunDiff::Layer* layer : absl::MakeSpan(layers).subspan(0, kMostCauses))
    text += Cat("| ", Code(Printable(layer->name)), " | ", Decibels(*layer->own_snr), " | ",
                Decibels(layer->total_snr), " | ", Percent(layer->clipped), " |\n");
  return text + Folded("Inputs and outputs", conditions) + "\n";
}

std::string TableOf(absl::Span<const Review::Entry> entries) {
  constexpr size_t kMostFacts = 4;
  std::string text = "\n| Layer | | What |\n|---|---|---|\n";
  for (const Review::Entry& entry : entries.subspan(0, kMostRows)) {
    const std::string remarks =
        entry.remarks.empty() ? "" : Cat(" (", absl::StrJoin(entry.remarks, ", "), ")");
    text += Cat("| ", Code(Clipped(entry.name)), " | ", VerbOf(entry.type), " | ",
                Code(FactsOf(entry, kMostFacts) + remarks), " |\n");
  }
  return entries.size() > kMostRows ? Cat(text, "\nAnd ", entries.size() - kMostRows, " more.\n")
                                    : text;
}

}  // namespace

std::string ToMarkdown(const Diff& diff) {
  const Review review = MakeReview(diff);
  const Diff& told = *review.told;
  std::string text = diff.run ? RunPart(diff) : "";
  text +=
      Cat(diff.run ? "" : "### ", Code(diff.a), " → ", Code(diff.b), ": ", review.headline, "\n");
  if (!review.entries.empty()) text += TableOf(review.entries);

  constexpr size_t kMostAsides = 8;
  std::vector<std::string> asides = review.asides;
  asides.push_back(IgnoredIn(told, /*all=*/false));
  asides.insert(asides.end(), diff.notes.begin(), diff.notes.end());
  std::erase(asides, "");
  if (!asides.empty()) text += "\n";
  for (const std::string& aside : absl::MakeSpan(asides).subspan(0, kMostAsides))
    text += Cat("- ", Code(aside), "\n");

  if (told.equal()) return text;
  const std::string nodes = ListChanges(told, {});
  return text + (review.entries.empty() ? "\n" + Block(nodes)
                                        : Folded("By node: " + Headline(told), nodes));
}

}  // namespace graphkit
