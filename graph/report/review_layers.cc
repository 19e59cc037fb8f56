// The changes to one layer in one function make an edit. A SavedModel has each layer in several
// traced functions, under names that are ends of one another, so edits that say the same under
// such names are folded into the one with the longest. Last, one edit to many layers is told once.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graphkit/graph/report/review_parts.h"

namespace graphkit::report {
namespace {

using Type = Change::Type;

// Ops and idioms, in the order in which they first came.
class OpTally {
 public:
  void Add(const internal::Computation& computation) {
    if (computation.name.empty() ||
        (computation.instance >= 0 && !idioms_.insert(computation.instance).second))
      return;
    if (counts_[computation.name]++ == 0) order_.push_back(computation.name);
  }
  bool Has(const internal::Computation& computation) const {
    return idioms_.contains(computation.instance);
  }

  // Takes out what both have, and returns that.
  friend OpTally Cancel(OpTally& a, OpTally& b) {
    OpTally common;
    for (const std::string& name : a.order_) {
      const int64_t count = std::min(a.counts_[name], b.counts_[name]);
      a.counts_[name] -= count;
      b.counts_[name] -= count;
      common.counts_[name] = count;
      common.order_.push_back(name);
    }
    return common;
  }

  std::string Text(bool is_sorted = false) const {
    constexpr size_t kMostKinds = 6;
    std::vector<std::string> kinds;
    for (const std::string& name : order_) {
      if (const int64_t count = counts_.at(name); count > 0)
        kinds.push_back(count == 1 ? name : Cat(FormatCount(count), " ", name));
    }
    if (is_sorted) std::ranges::sort(kinds);
    if (!is_sorted && kinds.size() > kMostKinds) {
      kinds.resize(kMostKinds);
      kinds.emplace_back("...");
    }
    return absl::StrJoin(kinds, ", ");
  }

 private:
  std::vector<std::string> order_;
  std::map<std::string, int64_t> counts_;
  std::set<int64_t> idioms_;
};

struct Edit {
  Review::Entry entry;
  std::string layer, old_layer, follows;
  bool is_in_root = false;
  bool is_uncalled = false;
  std::set<absl::string_view> traces;
  std::string gist;  // The same for its copies.
  std::vector<std::string> weights;
};

bool ChangesOp(const Change& change) {
  return change.type != Type::kChanged ||
         (!change.differences.empty() && change.differences[0].what == "op");
}

// What went and what came. Of a whole layer, its mark says which.
std::string SwapText(const std::array<OpTally, 2>& ops, Type type) {
  const std::string gone = ops[0].Text();
  const std::string come = ops[1].Text();
  if (type != Type::kChanged || (gone.empty() && come.empty())) return gone + come;
  return gone.empty()   ? come + " added"
         : come.empty() ? gone + " removed"
                        : Cat(gone, " -> ", come);
}

void Describe(const Diff& diff, Edit& edit) {
  std::array<OpTally, 2> ops;
  std::array<OpTally, 2> spelt_out;
  for (const size_t i : edit.entry.changes) {
    if (!ChangesOp(diff.changes[i])) continue;
    for (const int side : {0, 1}) {
      ops[side].Add(diff.changes[i].context->computes[side]);
      spelt_out[side].Add({.name = diff.changes[i].context->computes[side].op});
    }
  }
  const std::string common = Cancel(ops[0], ops[1]).Text();
  Cancel(spelt_out[0], spelt_out[1]);
  std::vector<std::string>& facts = edit.entry.facts;
  if (const std::string swap = SwapText(ops, edit.entry.type); !swap.empty()) {
    facts.push_back(swap);
  } else if (!common.empty()) {
    const std::string within = SwapText(spelt_out, Type::kChanged);
    facts.push_back(within.empty() ? common + " placed otherwise"
                                   : Cat("within ", common, ", ", within));
  }
  edit.gist = Cat(static_cast<int>(edit.entry.type), ops[0].Text(true), "|", ops[1].Text(true), "|",
                  common);

  for (const size_t i : edit.entry.changes) {
    const ChangeContext& context = *diff.changes[i].context;
    if (ops[0].Has(context.computes[0]) || ops[1].Has(context.computes[1])) continue;
    const std::string name = context.name == edit.layer ? "" : context.name;
    if (!context.entries.empty())
      facts.push_back(Cat(BriefName(name), name.empty() ? "" : ": ", context.entries));
    for (const Difference& difference : context.entries.empty()
                                            ? absl::MakeSpan(context.differences)
                                            : absl::Span<const Difference>()) {
      facts.push_back(FactOf(name, difference));
      // Each trace has other names for the same inputs.
      const bool is_wiring =
          absl::StartsWith(difference.what, "input ") || difference.what == "control";
      edit.gist += is_wiring ? Cat("|", name, difference.what) : "|" + facts.back();
    }
    edit.gist += context.entries;
  }
  if (facts.empty()) {
    facts.push_back(Plural(std::ssize(edit.entry.changes), "constant") +
                    (edit.entry.type == Type::kChanged ? " added or removed" : ""));
  }
}

std::vector<Edit> EditsOf(const Diff& diff, absl::Span<const size_t> changes) {
  std::vector<Edit> edits;
  absl::flat_hash_map<std::tuple<absl::string_view, absl::string_view, Type>, size_t> places;
  for (const size_t i : changes) {
    const Change& change = diff.changes[i];
    const ChangeContext& context = *change.context;
    if (context.subject == Subject::kWeight) continue;
    const Type type = context.is_whole_layer ? change.type : Type::kChanged;
    const auto [place, is_new] =
        places.try_emplace({context.trace, context.layer, type}, edits.size());
    if (is_new) {
      edits.push_back({.entry = {.type = type},
                       .layer = context.layer,
                       .old_layer = context.old_layer,
                       .is_in_root = context.is_in_root,
                       .is_uncalled = context.is_uncalled,
                       .traces = {context.trace}});
    }
    Edit& edit = edits[place->second];
    edit.entry.changes.push_back(i);
    edit.entry.breaks_callers |= change.breaks_callers;
    if (edit.follows.empty()) edit.follows = context.follows;
  }
  // A new layer brings functions that only Python calls.
  if (!std::ranges::all_of(edits, &Edit::is_uncalled))
    std::erase_if(edits, [](const Edit& edit) { return edit.is_uncalled; });
  for (Edit& edit : edits) Describe(diff, edit);
  return edits;
}

// A function's name has "_" for each other mark in its layer's.
std::string Spelling(absl::string_view layer) {
  std::string text(layer);
  std::ranges::replace_if(text, [](char c) { return c != '/' && absl::ascii_ispunct(c); }, '_');
  return text;
}

// Finds edits by an end of their layer's name.
class EditIndex {
 public:
  void Add(absl::string_view layer, size_t edit) {
    const std::string name = Spelling(layer);
    for (size_t start = 0, count = 0; count < kMostEnds; ++count) {
      edits_[name.substr(start)].push_back(edit);
      start = name.find('/', start) + 1;
      if (start == 0) break;
    }
  }
  absl::Span<const size_t> EndingIn(absl::string_view end) const {
    const auto found = edits_.find(Spelling(end));
    return found != edits_.end() ? absl::MakeSpan(found->second).subspan(0, kMostEdits)
                                 : absl::Span<const size_t>();
  }

 private:
  // These keep odd names from costing their square.
  static constexpr size_t kMostEnds = 32;
  static constexpr size_t kMostEdits = 1024;

  absl::flat_hash_map<std::string, std::vector<size_t>> edits_;
};

std::vector<Edit> FoldCopies(std::vector<Edit> edits, EditIndex& index) {
  std::ranges::stable_sort(edits, std::greater{},
                           [](const Edit& edit) { return std::ranges::count(edit.layer, '/'); });
  std::vector<Edit> folded;
  for (Edit& edit : edits) {
    Edit* original = nullptr;
    for (const size_t i : index.EndingIn(edit.layer)) {
      Edit& other = folded[i];
      if (other.gist == edit.gist && !other.traces.contains(*edit.traces.begin()) &&
          (original == nullptr || other.traces.size() < original->traces.size()))
        original = &other;
    }
    if (original == nullptr) {
      index.Add(edit.layer, folded.size());
      folded.push_back(std::move(edit));
      continue;
    }
    original->traces.merge(edit.traces);
    original->is_in_root |= edit.is_in_root && edit.layer.size() == original->layer.size();
    if (original->follows.empty()) original->follows = edit.follows;
    std::ranges::copy(edit.entry.changes, std::back_inserter(original->entry.changes));
  }
  return folded;
}

// The edit of the weight's layer, or of a scope around it.
std::optional<size_t> EditFor(const ChangeContext& weight, Type type,
                              const std::vector<Edit>& edits, const EditIndex& index) {
  for (std::string scope = weight.layer; !scope.empty();
       scope.resize(absl::StrContains(scope, '/') ? scope.rfind('/') : 0)) {
    // Keras 3 numbers the scopes of a layer's nodes, and not those of its weights.
    for (const std::string& name : {scope, absl::StrReplaceAll(scope, {{"/", "_1/"}}) + "_1"}) {
      for (const size_t i : index.EndingIn(name)) {
        if (edits[i].entry.type == type ||
            (scope == weight.layer && edits[i].entry.type == Type::kChanged))
          return i;
      }
    }
  }
  return std::nullopt;
}

void AddWeight(const Diff& diff, size_t i, std::vector<Edit>& edits, EditIndex& index) {
  const Change& change = diff.changes[i];
  const ChangeContext& context = *change.context;
  const size_t place = EditFor(context, change.type, edits, index).value_or(edits.size());
  if (place == edits.size()) {
    edits.push_back({.entry = {.type = change.type},
                     .layer = context.layer.empty() ? context.name : context.layer});
    index.Add(edits.back().layer, place);
  }
  Edit& edit = edits[place];
  edit.entry.changes.push_back(i);
  const std::string name = context.layer.empty() ? "" : context.name;
  if (change.type == Type::kChanged) {
    for (const Difference& difference : context.differences)
      edit.entry.facts.push_back(FactOf(name, difference));
  } else if (edit.entry.type == Type::kChanged) {
    edit.entry.facts.push_back(
        Cat(BriefName(name), change.type == Type::kAdded ? " added" : " removed"));
  } else {
    edit.weights.push_back(name);
  }
}

Review::Entry EntryOf(Edit edit) {
  const std::string root = edit.is_in_root ? edit.layer.substr(0, edit.layer.find('/') + 1) : "";
  const auto brief = [&](absl::string_view layer) {
    return BriefName(absl::StartsWith(layer, root) ? layer.substr(root.size()) : layer);
  };
  Review::Entry& entry = edit.entry;
  entry.name = brief(edit.layer);
  entry.copies = std::max<int64_t>(std::ssize(edit.traces), 1);
  if (!edit.weights.empty()) entry.facts.push_back(Plural(std::ssize(edit.weights), "weight"));
  if (!edit.old_layer.empty()) entry.remarks.push_back("was " + brief(edit.old_layer));
  if (!edit.follows.empty()) {
    // Beside it, the last part of a name is enough.
    const size_t slash = edit.follows.rfind('/');
    const bool is_beside = slash != std::string::npos &&
                           absl::StartsWith(edit.layer, edit.follows.substr(0, slash + 1));
    entry.remarks.push_back(
        "after " + (is_beside ? Printable(edit.follows.substr(slash + 1)) : brief(edit.follows)));
  }
  if (entry.copies > 1) entry.remarks.push_back(Cat("in ", entry.copies, " traced copies"));
  return std::move(entry);
}

// "block_*/ffn" for "block_1/ffn" and "block_12/ffn".
std::string PatternOf(absl::Span<const Review::Entry* const> entries) {
  absl::string_view start = entries[0]->name;
  absl::string_view end = start;
  size_t shortest = SIZE_MAX;
  for (const Review::Entry* entry : entries) {
    const std::string& name = entry->name;
    start = start.substr(0, std::ranges::mismatch(start, name).in1 - start.begin());
    end.remove_prefix(end.rend() -
                      std::mismatch(end.rbegin(), end.rend(), name.rbegin(), name.rend()).first);
    shortest = std::min(shortest, name.size());
  }
  end.remove_prefix(end.size() - std::min(end.size(), shortest - start.size()));
  // Whole words and numbers only, which also keeps a character in one piece.
  const bool is_numbered =
      entries[0]->name.find_first_of("0123456789", start.size()) == start.size();
  start = start.substr(
      0, (is_numbered ? start.find_last_not_of("0123456789") : start.find_last_of("/_.-")) + 1);
  end.remove_prefix(std::min(end.find_first_of("/_.-"), end.size()));
  return Cat(start, "*", end);
}

std::vector<Review::Entry> MergeRepeats(const std::vector<Review::Entry>& entries) {
  constexpr size_t kFewestRepeats = 3;
  const auto key = [](const Review::Entry& entry) {
    return Cat(static_cast<int>(entry.type), entry.breaks_callers, FactsOf(entry));
  };
  absl::flat_hash_map<std::string, std::vector<const Review::Entry*>> alike;
  for (const Review::Entry& entry : entries) alike[key(entry)].push_back(&entry);
  std::vector<Review::Entry> merged;
  for (const Review::Entry& entry : entries) {
    const std::vector<const Review::Entry*>& group = alike[key(entry)];
    if (group.size() < kFewestRepeats) merged.push_back(entry);
    if (group.size() < kFewestRepeats || group[0] != &entry) continue;
    Review::Entry& all = merged.emplace_back(entry);
    all.name = PatternOf(group);
    all.layers = std::ssize(group);
    all.remarks = {
        Cat(Plural(all.layers, "layer"), ", from ", entry.name, " to ", group.back()->name)};
    for (const Review::Entry* other : absl::MakeSpan(group).subspan(1))
      std::ranges::copy(other->changes, std::back_inserter(all.changes));
  }
  return merged;
}

}  // namespace

std::vector<Review::Entry> ReviewLayers(const Diff& diff, absl::Span<const size_t> changes) {
  EditIndex index;
  std::vector<Edit> edits = FoldCopies(EditsOf(diff, changes), index);
  for (const size_t i : changes) {
    if (diff.changes[i].context->subject == Subject::kWeight) AddWeight(diff, i, edits, index);
  }
  std::vector<Review::Entry> entries;
  entries.reserve(edits.size());
  for (Edit& edit : edits) entries.push_back(EntryOf(std::move(edit)));
  std::ranges::stable_sort(entries, {},
                           [](const Review::Entry& entry) { return entry.changes[0]; });
  return MergeRepeats(entries);
}

}  // namespace graphkit::report
