#include "graphkit/graph/report/review.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/report/review_parts.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace report {
namespace {

using Entry = Review::Entry;

constexpr size_t kMostNamed = 3;

// Where a change is told.
enum class Section : uint8_t { kNowhere, kInterface, kLayers, kEntries, kWeights, kAside };

Section SectionOf(const Change& change) {
  const ChangeContext* context = change.context.get();
  const Subject subject = context != nullptr ? context->subject : Subject::kPlumbing;
  const bool is_implied = context != nullptr && context->is_implied;
  if (subject == Subject::kEntries) return Section::kEntries;
  if (change.breaks_callers && (is_implied || subject == Subject::kPlumbing))
    return Section::kInterface;
  if (is_implied) return Section::kNowhere;
  if (change.part == Part::kSignature) return Section::kInterface;
  if (subject == Subject::kPlumbing || subject > Subject::kWeight) return Section::kAside;
  if (subject != Subject::kWeight) return Section::kLayers;
  if (!context->entries.empty()) return Section::kEntries;
  return change.differences.size() == 1 && change.differences[0].elements ? Section::kWeights
                                                                          : Section::kLayers;
}

const std::string& NameInReport(const Change& change) {
  return change.b.empty() ? change.a : change.b;
}

Entry InterfaceEntry(const Change& change, size_t place) {
  Entry entry = {.kind = Entry::Kind::kInterface,
                 .type = change.type,
                 .name = BriefName(NameInReport(change)),
                 .breaks_callers = change.breaks_callers,
                 .changes = {place}};
  for (const Difference& difference : change.differences)
    entry.facts.push_back(FactOf("", difference));
  if (entry.facts.empty()) entry.facts = {change.detail.empty() ? "signature" : change.detail};
  return entry;
}

void AddTable(const Change& change, size_t place, std::vector<Entry>& entries) {
  const ChangeContext& context = *change.context;
  const bool is_asset = change.part == Part::kAsset;
  Entry entry = {
      .kind = Entry::Kind::kEntries,
      .type = change.type,
      .name = BriefName(is_asset && !context.layer.empty() ? context.layer : PathOf(context)),
      .changes = {place}};
  if (is_asset && !context.layer.empty()) entry.remarks = {BriefName(context.name)};
  if (!context.entries.empty()) entry.facts = {context.entries};
  for (const Difference& difference :
       entry.facts.empty() ? absl::MakeSpan(change.differences) : absl::Span<const Difference>())
    entry.facts.push_back(FactOf("", difference));
  // A table's keys and its values change together.
  constexpr int64_t kFurthestTwin = 64;
  const auto end = entries.rbegin() + std::min<int64_t>(std::ssize(entries), kFurthestTwin);
  const auto twin = std::find_if(entries.rbegin(), end, [&](const Entry& other) {
    return other.name == entry.name && other.type == entry.type && other.facts == entry.facts;
  });
  if (twin != end) return twin->changes.push_back(place);
  entries.push_back(std::move(entry));
}

// "2 layers changed, 1 added"
std::string Counted(const std::array<int64_t, 3>& counts, absl::string_view noun) {
  std::vector<std::string> phrases;
  for (size_t type = 0; type < counts.size(); ++type) {
    if (counts[type] > 0)
      phrases.push_back(
          Cat(phrases.empty() ? Plural(counts[type], noun) : FormatCount(counts[type]), " ",
              VerbOf(static_cast<Change::Type>(type))));
  }
  return absl::StrJoin(phrases, ", ");
}

std::string FirstFew(std::vector<std::string> names) {
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed);
    names.emplace_back("...");
  }
  return absl::StrJoin(names, ", ");
}

// Each new name once, without the scopes around it and within it that stayed.
std::vector<std::pair<std::string, std::string>> RenamesOf(const Diff& diff) {
  std::vector<std::pair<std::string, std::string>> renames;
  std::set<std::pair<std::string, std::string>> seen;
  if (diff.context == nullptr) return renames;
  for (const auto& [from, to] : diff.context->renamed_layers) {
    std::vector<absl::string_view> a = absl::StrSplit(from, '/');
    std::vector<absl::string_view> b = absl::StrSplit(to, '/');
    for (; a.size() > 1 && b.size() > 1 && a.back() == b.back(); b.pop_back()) a.pop_back();
    const auto [in_a, in_b] = std::mismatch(a.begin(), a.end() - 1, b.begin(), b.end() - 1);
    const std::pair rename(BriefName(absl::StrJoin(in_a, a.end(), "/")),
                           BriefName(absl::StrJoin(in_b, b.end(), "/")));
    if (seen.insert(rename).second) renames.push_back(rename);
  }
  return renames;
}

std::string HeadlineOf(const Diff& diff, absl::Span<const Entry> entries) {
  std::map<Entry::Kind, std::array<int64_t, 3>> counts;
  int64_t weights = 0;
  bool has_tables = false;
  for (const Entry& entry : entries) {
    counts[entry.kind][static_cast<size_t>(entry.type)] += entry.layers;
    if (entry.kind == Entry::Kind::kWeights) weights += std::ssize(entry.changes);
    has_tables |= entry.kind == Entry::Kind::kEntries &&
                  !diff.changes[entry.changes[0]].context->layer.empty();
  }
  const auto is_of_graph = [](const Change& change) {
    const Section section = SectionOf(change);
    const bool is_value =
        change.type == Change::Type::kChanged &&
        (section == Section::kWeights || section == Section::kEntries ||
         (change.context != nullptr && change.context->subject > Subject::kWeight));
    return !is_value && (change.part <= Part::kFunction || section == Section::kLayers);
  };
  const bool has_graph = diff.context != nullptr && diff.context->has_graph;
  std::vector<std::string> phrases;
  if (has_graph && std::ranges::none_of(diff.changes, is_of_graph) &&
      std::ranges::none_of(diff.renames,
                           [](const Rename& rename) { return rename.part <= Part::kFunction; }))
    phrases.emplace_back("the same graph");
  phrases.emplace_back(std::ranges::any_of(entries, &Entry::breaks_callers) ? "breaks callers"
                       : counts.contains(Entry::Kind::kInterface) ? "the signatures changed"
                                                                  : "");
  phrases.push_back(Counted(counts[Entry::Kind::kLayer], "layer"));
  if (const int64_t renamed = counts[Entry::Kind::kRename][0]; renamed > 0)
    phrases.push_back(Plural(renamed, "layer") + " renamed");
  phrases.push_back(Counted(counts[Entry::Kind::kEntries], has_tables ? "table" : "asset"));
  if (weights > 0) {
    const int64_t total = diff.context != nullptr ? std::ssize(diff.context->weights) : 0;
    phrases.push_back(
        Cat(FormatCount(weights), " of ", Plural(std::max(total, weights), "weight"), " changed"));
  }
  std::erase(phrases, "");
  return absl::StrJoin(phrases, "; ");
}

// What is neither a layer nor a weight.
std::string OtherChanges(const Diff& diff) {
  constexpr std::array kStateNouns = {"random-number state", "step counter", "optimiser variable",
                                      "metric variable"};
  struct Others {
    std::array<int64_t, 3> counts = {};
    std::vector<std::string> names;
  };
  std::map<std::pair<bool, std::string>, Others> by_noun;
  for (const Change& change : diff.changes) {
    if (SectionOf(change) != Section::kAside) continue;
    const bool is_state = change.context != nullptr && change.context->subject > Subject::kWeight;
    const std::string noun = is_state ? kStateNouns[static_cast<size_t>(change.context->subject) -
                                                    static_cast<size_t>(Subject::kRandomState)]
                             : change.part == Part::kNode ? "connecting node"
                                                          : NounOf(change.part);
    Others& others = by_noun[{!is_state, noun}];
    ++others.counts[static_cast<size_t>(change.type)];
    if (change.part == Part::kMetadata && others.names.size() <= kMostNamed)
      others.names.push_back(BriefName(NameInReport(change)));
  }
  std::vector<std::string> phrases;
  phrases.reserve(by_noun.size());
  for (const auto& [key, others] : by_noun)
    phrases.push_back(Counted(others.counts, key.second) +
                      (others.names.empty() ? "" : Cat(" (", FirstFew(others.names), ")")));
  return absl::StrJoin(phrases, "; ");
}

bool HasOpaqueData(const Diff& diff) {
  return std::ranges::any_of(diff.changes, [](const Change& change) {
    return (change.part == Part::kAsset && change.type == Change::Type::kChanged &&
            change.context != nullptr && change.context->entries.empty()) ||
           std::ranges::any_of(change.differences, [](const Difference& difference) {
             return difference.a && difference.b &&
                    absl::StrContains(*difference.b, internal::kOpaque);
           });
  });
}

// The layers and outputs that read something else because a call was rewired.
void AddRewiredLayers(const Diff& diff, std::vector<Entry>& entries) {
  if (diff.context == nullptr || !diff.context->inlined) return;
  const Diff& inlined = *diff.context->inlined;
  std::set<std::string> told;
  for (const Change& change : diff.changes) {
    if (SectionOf(change) == Section::kLayers && change.context->is_rewired)
      told.insert(PathOf(*change.context));
  }
  std::vector<size_t> rewired;
  for (size_t i = 0; i < inlined.changes.size(); ++i) {
    const Change& change = inlined.changes[i];
    if (SectionOf(change) == Section::kLayers && change.context->is_rewired &&
        !told.contains(PathOf(*change.context)))
      rewired.push_back(i);
  }
  for (Entry& entry : ReviewLayers(inlined, rewired)) {
    entry.changes.clear();
    entry.remarks.resize(entry.layers > 1 ? 1 : 0);
    entries.push_back(std::move(entry));
  }
  std::ranges::stable_sort(entries, {}, &Entry::kind);
}

Review ReviewOf(const Diff& diff) {
  std::vector<size_t> all(diff.changes.size());
  std::iota(all.begin(), all.end(), 0);
  Review review = {.told = &diff};
  for (const Rename& rename : diff.renames) {
    if (!rename.breaks_callers) continue;
    review.entries.push_back({.kind = Entry::Kind::kInterface,
                              .name = BriefName(rename.a),
                              .facts = {"is now " + BriefName(rename.b)},
                              .breaks_callers = true});
  }
  std::ranges::move(ReviewChanges(diff, all), std::back_inserter(review.entries));
  AddRewiredLayers(diff, review.entries);
  std::vector<std::string> renames;
  // Renames are an aside, unless they are all that there is to tell.
  const bool only_renames =
      review.entries.empty() && std::ranges::none_of(diff.changes, [](const Change& change) {
        return change.part <= Part::kFunction && SectionOf(change) == Section::kAside;
      });
  for (const auto& [from, to] : RenamesOf(diff)) {
    if (only_renames)
      review.entries.push_back(
          {.kind = Entry::Kind::kRename, .name = to, .facts = {"was " + from}});
    if (!only_renames) renames.push_back(Cat(from, " -> ", to));
  }
  std::ranges::stable_partition(review.entries, &Entry::breaks_callers);
  for (Entry& entry : review.entries) {
    if (entry.breaks_callers) entry.remarks.insert(entry.remarks.begin(), "breaks callers");
  }
  review.headline = review.entries.empty() ? Headline(diff) : HeadlineOf(diff, review.entries);
  if (!review.entries.empty()) {
    if (!renames.empty())
      review.asides.push_back(Cat("Renamed: ", FirstFew(renames),
                                  renames.size() > kMostNamed
                                      ? Cat(" (", FormatCount(std::ssize(renames)), " in all)")
                                      : ""));
    if (const std::string others = OtherChanges(diff); !others.empty())
      review.asides.push_back("Also: " + others);
  }
  if (HasOpaqueData(diff))
    review.asides.emplace_back(
        "graphkit cannot see inside opaque data. In a StableHLO module, the source locations alone "
        "may differ.");
  return review;
}

}  // namespace

std::string PathOf(const ChangeContext& context) {
  return Cat(context.layer, context.layer.empty() || context.name.empty() ? "" : "/", context.name);
}

std::string BriefName(absl::string_view name) {
  constexpr size_t kLongest = 72;
  const size_t slash =
      name.size() > kLongest ? name.find('/', name.size() - kLongest + 3) : absl::string_view::npos;
  return slash == absl::string_view::npos ? Printable(name) : "..." + Printable(name.substr(slash));
}

std::string FactOf(absl::string_view name, const Difference& difference) {
  // What a constant has is its value.
  const std::string subject = difference.what == "value"
                                  ? BriefName(name)
                                  : Cat(BriefName(name), name.empty() ? "" : " ", difference.what);
  const std::string start = subject.empty() ? "" : subject + ": ";
  constexpr int64_t kShownWhole = 4;
  const std::optional<ElementDifferences>& elements = difference.elements;
  if (elements && elements->total == 1)
    return Cat(start, Clipped(elements->worst.a), " -> ", Clipped(elements->worst.b));
  if (!elements || (elements->total <= kShownWhole && !name.empty())) {
    const auto [a, b] = Contrast(difference.a.value_or("(none)"), difference.b.value_or("(none)"));
    return Cat(start, Clipped(a), " -> ", Clipped(b));
  }
  return Cat(start, FormatCount(elements->count), " of ", Plural(elements->total, "element"),
             elements->count == 1 ? ", at " : ", most at ", FormatDims(elements->worst.index), ": ",
             Clipped(elements->worst.a), " -> ", Clipped(elements->worst.b));
}

}  // namespace report

std::vector<Review::Entry> ReviewChanges(const Diff& diff, absl::Span<const size_t> changes) {
  using report::Section;
  std::map<Section, std::vector<size_t>> sections;
  for (const size_t i : changes) sections[report::SectionOf(diff.changes[i])].push_back(i);
  std::vector<Review::Entry> entries;
  for (const size_t i : sections[Section::kInterface])
    entries.push_back(report::InterfaceEntry(diff.changes[i], i));
  std::ranges::move(report::ReviewLayers(diff, sections[Section::kLayers]),
                    std::back_inserter(entries));
  for (const size_t i : sections[Section::kEntries]) report::AddTable(diff.changes[i], i, entries);
  std::ranges::move(report::ReviewWeights(diff, sections[Section::kWeights]),
                    std::back_inserter(entries));
  return entries;
}

namespace {

Review OverviewOf(const Diff& diff) {
  const internal::DiffContext::Overview& overview = *diff.context->overview;
  Review review = {.told = &diff, .headline = overview.headline};
  for (size_t i = 0; const Change& change : diff.changes) {
    Review::Entry& entry =
        review.entries.emplace_back(Review::Entry{.kind = Review::Entry::Kind::kInterface,
                                                  .type = change.type,
                                                  .name = RealName(change),
                                                  .changes = {i++}});
    if (change.type != Change::Type::kChanged) entry.facts = {change.detail};
    if (change.type == Change::Type::kChanged && !change.detail.empty())
      entry.remarks = {change.detail};
    for (const Difference& d : change.differences)
      entry.facts.push_back(d.what == "name" ? "is called " + *d.b : Cat(*d.a, " -> ", *d.b));
  }
  if (!overview.alike.empty())
    review.asides.push_back("Alike: " + Clipped(absl::StrJoin(overview.alike, ", "), 400));
  if (!diff.run)
    review.asides.emplace_back(
        "Only a run can tell whether they compute the same: use CompareRuns().");
  return review;
}

}  // namespace

Review MakeReview(const Diff& diff) {
  if (diff.context != nullptr && diff.context->overview) return OverviewOf(diff);
  if (diff.equal() || diff.context == nullptr || !diff.context->as_served)
    return report::ReviewOf(diff);
  Review review = report::ReviewOf(*diff.context->as_served);
  review.headline = review.told->equal() ? "they differ as files, but serve the same computation"
                                         : "in what they serve, " + review.headline;
  for (const std::string& note : review.told->notes) {
    if (std::ranges::count(diff.notes, note) == 0) review.asides.push_back("Note: " + note);
  }
  return review;
}

std::string FactsOf(const Review::Entry& entry, size_t most) {
  const auto shown = absl::MakeSpan(entry.facts).subspan(0, most);
  return Cat(absl::StrJoin(shown, "; "),
             shown.size() < entry.facts.size()
                 ? Cat("; and ", entry.facts.size() - shown.size(), " more")
                 : "");
}

}  // namespace graphkit
