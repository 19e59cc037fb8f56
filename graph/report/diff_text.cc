#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/report/change_groups.h"
#include "graphkit/graph/report/rename_rules.h"
#include "graphkit/graph/report/run_lines.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace {

using Reason = ChangeGroup::Reason;

struct PartStyle {
  Part part;
  const char* heading;
  size_t most_lines;  // Together, about two screens.
};

constexpr auto kParts = std::to_array<PartStyle>({
    {Part::kSignature, "Signatures", 10},
    {Part::kNode, "Nodes", 45},
    {Part::kFunction, "Functions", 10},
    {Part::kVariable, "Variables", 20},
    {Part::kAsset, "Assets", 8},
    {Part::kMetadata, "Metadata", 8},
});
constexpr size_t kMostBreakingLines = 20;
constexpr size_t kMostRenameLines = 10;
constexpr size_t kMostDifferences = 6;
constexpr size_t kMostExamples = 3;
constexpr size_t kMostValueBytes = 160;

enum Style : uint8_t { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33 };

// How much of the start of two long values is the same and can be left out, up to a space.
size_t SkippablePrefix(absl::string_view a, absl::string_view b) {
  constexpr size_t kLong = 60;
  constexpr size_t kContext = 8;
  const size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  const size_t space = same < kLong ? absl::string_view::npos : a.rfind(' ', same - kContext);
  return space == absl::string_view::npos ? 0 : space;
}

// "a, b, c, ..."
template <typename Items, typename Name>
std::string Examples(const Items& items, size_t limit, Name name) {
  std::string text;
  size_t count = 0;
  for (const auto& item : items) {
    if (count++ == limit) return text + ", ...";
    text += Cat(count > 1 ? ", " : "", name(item));
  }
  return text;
}

class DiffWriter {
 public:
  DiffWriter(const Diff& diff, const TextOptions& options) : diff_(diff), options_(options) {}

  std::string Write() && {
    text_ = Cat(Paint(kBold, Cat(diff_.a, " -> ", diff_.b, ": ", Headline(diff_))), "\n");
    WriteBreaking();
    for (const PartStyle& style : kParts) {
      WriteSection(style.heading, Entries(style.most_lines, [&](const Change& change) {
                     return change.part == style.part && !change.breaks_callers;
                   }));
    }
    WriteRenames();
    WriteIgnored();
    if (diff_.run) WriteRun(*diff_.run);
    return std::move(text_);
  }

 private:
  std::string Paint(Style style, const std::string& text) const {
    return options_.color ? Cat("\x1b[", static_cast<int>(style), "m", text, "\x1b[0m") : text;
  }

  size_t Limit(size_t usual) const { return options_.all ? SIZE_MAX : usual; }

  void WriteSection(const char* heading, const std::string& lines) {
    if (!lines.empty()) text_ += Cat("\n", Paint(kBold, heading), "\n", lines);
  }

  void WriteBreaking() {
    std::string lines =
        Entries(kMostBreakingLines, [](const Change& change) { return change.breaks_callers; });
    size_t count = 0;
    for (const Rename& rename : diff_.renames) {
      if (!rename.breaks_callers || count++ >= Limit(kMostExamples)) continue;
      lines +=
          Cat("  ", Paint(kYellow, Cat("~ ", Printable(rename.a), " is now ", Printable(rename.b))),
              "\n");
    }
    WriteSection("Breaks callers", lines + Rest(count - std::min(count, Limit(kMostExamples))));
  }

  std::string Entries(size_t most_lines, absl::FunctionRef<bool(const Change&)> belongs) const {
    std::vector<const Change*> changes;
    for (const Change& change : diff_.changes) {
      if (belongs(change)) changes.push_back(&change);
    }
    std::vector<ChangeGroup> groups;
    if (options_.all) {
      for (const Change* change : changes) groups.push_back({.changes = {change}});
    } else {
      groups = GroupChanges(changes);
    }

    std::string text;
    size_t lines = 0;
    size_t left = changes.size();
    for (const ChangeGroup& group : groups) {
      if (lines >= Limit(most_lines)) break;
      const std::string entry = Entry(group);
      lines += std::ranges::count(entry, '\n');
      left -= group.changes.size();
      text += entry;
    }
    return text + Rest(left);
  }

  std::string Rest(size_t count) const {
    if (count == 0) return "";
    return Cat("  ",
               Paint(kDim, Cat("... and ", FormatCount(static_cast<int64_t>(count)),
                               " more; --all lists them")),
               "\n");
  }

  std::string Entry(const ChangeGroup& group) const {
    const Change& first = *group.changes[0];
    constexpr auto kMarks = std::to_array<std::pair<Style, const char*>>(
        {{kYellow, "~ "}, {kGreen, "+ "}, {kRed, "- "}});
    const auto [style, mark] = kMarks[static_cast<size_t>(first.type)];
    std::string entry = Cat("  ", Paint(style, mark + Title(group)), "\n");
    if (group.reason == Reason::kOnlyValues) return entry + ValuesSummary(group);
    const size_t shown = std::min(first.differences.size(), Limit(kMostDifferences));
    for (size_t i = 0; i < shown; ++i) entry += Lines(first.differences[i]);
    if (shown < first.differences.size())
      entry += Cat("      ... and ", first.differences.size() - shown, " more\n");
    return entry;
  }

  static std::string Title(const ChangeGroup& group) {
    const Change& first = *group.changes[0];
    const std::string detail = first.detail.empty() ? "" : Cat(" (", first.detail, ")");
    const std::string count = Plural(std::ssize(group.changes), NounOf(first.part));
    if (group.reason == Reason::kAlone) return ShortName(NameOf(first)) + detail;
    if (group.reason == Reason::kSameScope) {
      std::map<std::string, int> tally;
      for (const Change* change : group.changes) ++tally[change->detail];
      tally.erase("");
      const std::string kinds = Examples(tally, 2 * kMostExamples, [](const auto& kind) {
        return kind.second == 1 ? kind.first : Cat(kind.second, " ", kind.first);
      });
      return Cat(Printable(group.scope), "* (", count, kinds.empty() ? "" : ": ", kinds, ")");
    }
    return Cat(count, first.part == Part::kVariable ? "" : detail, ": ",
               Examples(group.changes, kMostExamples,
                        [](const Change* change) { return ShortName(NameOf(*change)); }));
  }

  std::string Value(const std::optional<std::string>& value) const {
    if (!value) return "(none)";
    return value->size() <= Limit(kMostValueBytes)
               ? *value
               : Printable(value->substr(0, kMostValueBytes)) + "...";
  }

  std::string Arrow(const std::optional<std::string>& a,
                    const std::optional<std::string>& b) const {
    return Cat(Paint(kRed, Value(a)), " -> ", Paint(kGreen, Value(b)));
  }

  std::string At(const ElementDifferences::Element& element) const {
    return Cat("at ", FormatDims(element.index), ": ", Arrow(element.a, element.b));
  }

  std::string Lines(const Difference& difference) const {
    const std::string start = Cat("      ", difference.what, ": ");
    if (!difference.elements) {
      const size_t same =
          options_.all ? 0 : SkippablePrefix(difference.a.value_or(""), difference.b.value_or(""));
      if (same == 0) return Cat(start, Arrow(difference.a, difference.b), "\n");
      return Cat(start,
                 Arrow("..." + difference.a->substr(same), "..." + difference.b->substr(same)),
                 "\n");
    }
    const ElementDifferences& e = *difference.elements;
    if (e.first.index.empty()) return Cat(start, Arrow(e.first.a, e.first.b), "\n");
    const std::string share = Cat(FormatCount(e.count), " of ", Plural(e.total, "element"));
    if (e.count == 1) return Cat(start, share, " differs, ", At(e.first), "\n");
    return Cat(start, share, " differ\n        first ", At(e.first), "\n        worst ",
               At(e.worst), "\n");
  }

  std::string ValuesSummary(const ChangeGroup& group) const {
    int64_t count = 0;
    int64_t total = 0;
    const Change* worst = nullptr;
    ElementDifferences in_worst{.largest = -1};
    for (const Change* change : group.changes) {
      const ElementDifferences elements =
          change->differences[0].elements.value_or(ElementDifferences{});
      count = AddSizes(count, elements.count);
      total = AddSizes(total, elements.total);
      if (worst == nullptr || elements.largest > in_worst.largest)
        std::tie(worst, in_worst) = std::pair(change, elements);
    }
    const std::string where = worst->part == Part::kVariable && !worst->detail.empty()
                                  ? worst->detail
                                  : ShortName(NameOf(*worst));
    return Cat("      values: ", FormatCount(count), " of ", Plural(total, "element"),
               " differ\n        worst in ", where, " ", At(in_worst.worst), "\n");
  }

  void WriteRenames() {
    std::vector<RenameRule> rules;
    if (options_.all) {
      for (const Rename& rename : diff_.renames)
        rules.push_back({rename.a, rename.b, rename.part, 1});
    } else {
      rules = FindRenameRules(diff_.renames);
    }
    std::string lines;
    size_t left = diff_.renames.size();
    for (const RenameRule& rule : absl::MakeConstSpan(rules).subspan(0, Limit(kMostRenameLines))) {
      lines += Cat("  ", Arrow(ShortName(rule.from), ShortName(rule.to)),
                   rule.count > 1 ? ", " + Plural(rule.count, NounOf(rule.part)) : "", "\n");
      left -= rule.count;
    }
    WriteSection("Renamed", lines + Rest(left));
  }

  void WriteIgnored() {
    std::vector<std::string> ignored = diff_.equal() ? diff_.ignored : std::vector<std::string>{};
    if (const auto& weights = diff_.ignored_weights; !weights.empty()) {
      ignored.push_back(Cat("the values of ", Plural(std::ssize(weights), "weight"), " (",
                            Examples(weights, Limit(kMostExamples), ShortName), ")"));
    }
    if (!ignored.empty())
      text_ += Cat(diff_.equal() ? "" : "\n",
                   Paint(kDim, Cat("Ignored: ", absl::StrJoin(ignored, ", "))), "\n");
  }

  std::string Styled(const RunLine& line) const {
    using enum RunLine::Kind;
    switch (line.kind) {
      case kSignature:
        return " " + Paint(kBold, line.text);
      case kConditions:
        return "  " + line.text;
      case kAgrees:
        return Cat("  ", Paint(kGreen, "= " + line.text), ": ", line.detail);
      case kDiffers:
        return Cat("  ", Paint(kRed, "~ " + line.text), ": ", line.detail);
      case kUndecided:
        return Cat("  ", Paint(kYellow, "? " + line.text), ": ", line.detail);
      case kWarning:
        return Cat("  ", Paint(kYellow, "! "), absl::StrReplaceAll(line.text, {{"\n", "\n    "}}));
      case kNote:
        break;
    }
    return "  " + Paint(kDim, line.text);
  }

  void WriteRun(const RunDiff& run) {
    constexpr size_t kMostCauses = 8;
    text_ += Cat("\n", Paint(kBold, Headline(run)), "\n");
    for (const RunLine& line : RunLines(diff_, options_.all)) text_ += Styled(line) + "\n";
    std::string lines;
    const auto shown = absl::MakeConstSpan(run.causes).subspan(0, Limit(kMostCauses));
    for (int number = 1; const RunDiff::Cause& cause : shown) {
      lines += Cat(
          "  ", Paint(kRed, Cat(number++, ". ", CauseName(cause), " (", Printable(cause.op), ")")),
          ": ", OwnError(cause), "\n");
      const auto changes = absl::MakeConstSpan(cause.changes).subspan(0, Limit(kMostExamples));
      std::string entries;
      for (const size_t change : changes) entries += Entry({.changes = {&diff_.changes[change]}});
      entries += Rest(cause.changes.size() - changes.size());
      for (const absl::string_view line : absl::StrSplit(entries, '\n', absl::SkipEmpty()))
        lines += Cat("   ", line, "\n");
    }
    WriteSection("Where they part", lines + Rest(run.causes.size() - shown.size()));
  }

  const Diff& diff_;
  const TextOptions& options_;
  std::string text_;
};

}  // namespace

std::string ToText(const Diff& diff, const TextOptions& options) {
  return DiffWriter(diff, options).Write();
}

}  // namespace graphkit
