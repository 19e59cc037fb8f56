// Weights are told by scope. A scope is opened while there is room and it hides something:
// untouched weights beside changed ones, or most of the model.
#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "graphkit/graph/report/review_parts.h"

namespace graphkit::report {
namespace {

constexpr size_t kMostScopes = 10;

struct Weight {
  const ElementDifferences& elements() const { return *change->differences[0].elements; }

  std::string path;
  const Change* change;
  size_t place;
};

struct Scope {
  std::string prefix;  // With its "/". A weight that has no scope stands for itself.
  std::vector<const Weight*> changed;
  bool is_leaf = false;  // It is only for the weights that are directly in it.
};

// The norm of the change, over the old norm.
double Moved(absl::Span<const Weight* const> weights) {
  double distance = 0;
  double norm = 0;
  for (const Weight* weight : weights) {
    distance = std::hypot(distance, weight->elements().distance);
    norm = std::hypot(norm, weight->elements().norm);
  }
  return distance == 0 ? 0 : distance / norm;
}

std::string Percent(double share) {
  return share >= 0.995 && share < 1e4 ? absl::StrFormat("%.0f%%", 100 * share)
                                       : absl::StrFormat("%.2g%%", 100 * share);
}

std::string Movement(absl::Span<const Weight* const> weights) {
  if (std::ranges::any_of(
          weights, [](const Weight* each) { return !std::isfinite(each->elements().distance); }))
    return "a NaN or an infinity came or went";
  const double moved = Moved(weights);
  if (moved == 0) return "changed";
  return std::isinf(moved) ? "moved from zero" : "moved by " + Percent(moved);
}

// A checkpoint numbers its keys in the order in which the layers were made.
int64_t RankOf(const Weight& weight) {
  const std::string& key = weight.change->b;
  const size_t start = std::min(key.find_first_of("0123456789"), key.size());
  int64_t number = 0;
  return weight.change->part == Part::kVariable &&
                 absl::SimpleAtoi(
                     key.substr(start, key.find_first_not_of("0123456789", start) - start), &number)
             ? number
             : static_cast<int64_t>(weight.place);
}

class WeightReviewer {
 public:
  WeightReviewer(const Diff& diff, absl::Span<const size_t> changes) {
    for (const size_t i : changes)
      weights_.push_back({PathOf(*diff.changes[i].context), &diff.changes[i], i});
    std::ranges::stable_sort(weights_, {}, RankOf);
    if (diff.context != nullptr) all_ = diff.context->weights;
    std::ranges::sort(all_);
    // The model's own name says nothing.
    const std::string first = all_.empty() ? "" : all_[0].substr(0, all_[0].find('/') + 1);
    if (std::ranges::all_of(all_, [&](const std::string& path) {
          return absl::StartsWith(path, first) && path.find('/', first.size()) != std::string::npos;
        }))
      root_ = first;
  }

  std::vector<Review::Entry> Run() const {
    std::vector<Scope> scopes = ChooseScopes();
    std::vector<const Weight*> rest;
    int64_t others = 0;
    if (scopes.size() > kMostScopes) {
      std::ranges::stable_sort(scopes, std::greater{},
                               [](const Scope& scope) { return Moved(scope.changed); });
      for (; scopes.size() >= kMostScopes; scopes.pop_back(), ++others)
        std::ranges::copy(scopes.back().changed, std::back_inserter(rest));
    }
    std::ranges::sort(scopes, {}, [](const Scope& scope) { return scope.changed[0]; });
    std::vector<Review::Entry> entries;
    entries.reserve(scopes.size() + 1);
    for (const Scope& scope : scopes) entries.push_back(EntryOf(scope));
    if (rest.empty()) return entries;
    Review::Entry& last = entries.emplace_back(Bare(rest));
    last.name = Plural(last.layers = others, "other layer");
    last.facts = {Cat(Plural(std::ssize(rest), "weight"), " ", Movement(rest))};
    last.remarks = {"each less than those above"};
    return entries;
  }

 private:
  int64_t CountIn(const Scope& scope) const {
    const auto first = std::ranges::lower_bound(all_, scope.prefix);
    const auto end = std::partition_point(first, all_.end(), [&](const std::string& path) {
      return absl::StartsWith(path, scope.prefix);
    });
    return !scope.is_leaf ? end - first : std::count_if(first, end, [&](const std::string& path) {
      return path.find('/', scope.prefix.size()) == std::string::npos;
    });
  }

  static std::vector<Scope> Open(const Scope& scope) {
    std::vector<Scope> inner;
    absl::flat_hash_map<std::string, size_t> places;
    for (const Weight* weight : scope.changed) {
      const size_t slash = weight->path.find('/', scope.prefix.size());
      const bool is_direct = slash == std::string::npos;
      const std::string prefix = !is_direct             ? weight->path.substr(0, slash + 1)
                                 : scope.prefix.empty() ? weight->path
                                                        : scope.prefix;
      const auto [place, is_new] = places.try_emplace(prefix, inner.size());
      if (is_new) inner.push_back({.prefix = prefix, .is_leaf = is_direct});
      inner[place->second].changed.push_back(weight);
    }
    return inner;
  }

  std::vector<Scope> ChooseScopes() const {
    std::deque<Scope> pending(1);
    for (const Weight& weight : weights_) pending[0].changed.push_back(&weight);
    std::vector<Scope> chosen;
    for (; !pending.empty(); pending.pop_front()) {
      Scope& scope = pending.front();
      std::vector<Scope> inner =
          scope.is_leaf || scope.changed.size() < 2 ? std::vector<Scope>() : Open(scope);
      const int64_t count = CountIn(scope);
      const bool hides = std::ssize(scope.changed) < count || 2 * count > std::ssize(all_);
      const bool has_room = chosen.size() + pending.size() + inner.size() <= kMostScopes + 1;
      // One line for all of the model would say nothing.
      const bool is_all = count == std::ssize(all_) && scope.changed.size() == weights_.size();
      if (inner.size() == 1 || (!inner.empty() && (is_all || (hides && has_room)))) {
        std::ranges::move(inner, std::back_inserter(pending));
      } else {
        chosen.push_back(std::move(scope));
      }
    }
    return chosen;
  }

  static Review::Entry Bare(absl::Span<const Weight* const> weights) {
    Review::Entry entry = {.kind = Review::Entry::Kind::kWeights, .moved = Moved(weights)};
    for (const Weight* weight : weights) entry.changes.push_back(weight->place);
    return entry;
  }

  std::string Brief(absl::string_view path) const {
    return BriefName(absl::StartsWith(path, root_) && path.size() > root_.size()
                         ? path.substr(root_.size())
                         : path);
  }

  Review::Entry EntryOf(const Scope& scope) const {
    Review::Entry entry = Bare(scope.changed);
    const int64_t count = std::ssize(scope.changed);
    if (count == 1) {
      const Weight& weight = *scope.changed[0];
      const ElementDifferences& elements = weight.elements();
      entry.name = Brief(weight.path);
      if (elements.total > 1) entry.facts = {Movement(scope.changed)};
      if (elements.count == 1 || elements.count <= elements.total / 2)
        entry.facts.push_back(FactOf("", weight.change->differences[0]));
      return entry;
    }
    entry.name = Brief(absl::string_view(scope.prefix).substr(0, scope.prefix.size() - 1));
    const int64_t total = std::max(CountIn(scope), count);
    entry.facts = {Cat(count < total ? FormatCount(count) + " of " : "", Plural(total, "weight"),
                       " ", Movement(scope.changed))};
    // One weight that was replaced must not hide among many that were tuned.
    const Weight* most =
        std::ranges::max(scope.changed, {}, [](const Weight* each) { return Moved({each}); });
    if (const double moved = Moved({most});
        std::isfinite(moved) && moved >= 0.5 && moved >= 2 * *entry.moved)
      entry.remarks = {
          Cat(BriefName(most->path.substr(scope.prefix.size())), " by ", Percent(moved))};
    return entry;
  }

  std::vector<Weight> weights_;
  std::vector<std::string> all_;
  std::string root_;
};

}  // namespace

std::vector<Review::Entry> ReviewWeights(const Diff& diff, absl::Span<const size_t> changes) {
  return changes.empty() ? std::vector<Review::Entry>() : WeightReviewer(diff, changes).Run();
}

}  // namespace graphkit::report
