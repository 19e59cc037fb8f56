#include "graphkit/graph/report/listing.h"

#include <algorithm>
#include <array>
#include <map>

#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/report/change_groups.h"
#include "graphkit/graph/report/rename_rules.h"
#include "graphkit/graph/report/terminal.h"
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

class Lister {
 public:
  Lister(const Diff& diff, const TextOptions& options)
      : diff_(diff), options_(options), paint_{options.color} {}

  std::string Write() && {
    WriteBreaking();
    for (const PartStyle& style : kParts) {
      WriteSection(style.heading, Entries(style.most_lines, [&](const Change& change) {
                     return change.part == style.part && !change.breaks_callers;
                   }));
    }
    WriteRenames();
    return std::move(text_);
  }

 private:
  using enum Style;

  size_t Limit(size_t usual) const { return options_.all ? SIZE_MAX : usual; }

  void WriteSection(const char* heading, const std::string& lines) {
    if (!lines.empty()) text_ += Cat("\n", paint_(kBold, heading), "\n", lines);
  }

  void WriteBreaking() {
    std::string lines =
        Entries(kMostBreakingLines, [](const Change& change) { return change.breaks_callers; });
    size_t count = 0;
    for (const Rename& rename : diff_.renames) {
      if (!rename.breaks_callers || count++ >= Limit(kMostExamples)) continue;
      lines += Cat("  ",
                   paint_(kYellow, Cat("~ ", Printable(rename.a), " is now ", Printable(rename.b))),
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
    return count == 0 ? "" : Cat("  ", paint_(kDim, AndMore(count)), "\n");
  }

  std::string Entry(const ChangeGroup& group) const {
    const Change& first = *group.changes[0];
    std::string entry = Cat("  ", paint_.Marked(first.type, Title(group)), "\n");
    if (group.reason == Reason::kAlone && first.type == Change::Type::kChanged &&
        first.context != nullptr && !first.context->entries.empty())
      entry += Cat("      entries: ", first.context->entries, "\n");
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
    if (group.reason == Reason::kAlone && first.part == Part::kVariable && !first.detail.empty())
      return Cat(first.detail, " (", ShortName(NameOf(first)), ")");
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
                        [](const Change* change) { return RealName(*change); }));
  }

  std::string Value(const std::optional<std::string>& value) const {
    if (!value) return "(none)";
    return Clipped(*value, Limit(kMostValueBytes));
  }

  std::string Arrow(const std::optional<std::string>& a,
                    const std::optional<std::string>& b) const {
    return Cat(paint_(kRed, Value(a)), " -> ", paint_(kGreen, Value(b)));
  }

  std::string At(const ElementDifferences::Element& element) const {
    return Cat("at ", FormatDims(element.index), ": ", Arrow(element.a, element.b));
  }

  std::string Lines(const Difference& difference) const {
    const std::string start = Cat("      ", difference.what, ": ");
    if (!difference.elements) {
      if (options_.all || !difference.a || !difference.b)
        return Cat(start, Arrow(difference.a, difference.b), "\n");
      const auto [a, b] = Contrast(*difference.a, *difference.b);
      return Cat(start, Arrow(a, b), "\n");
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
    const std::string where = RealName(*worst);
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

  const Diff& diff_;
  const TextOptions& options_;
  const Painter paint_;
  std::string text_;
};

}  // namespace

std::string ListChanges(const Diff& diff, const TextOptions& options) {
  return Lister(diff, options).Write();
}

}  // namespace graphkit
