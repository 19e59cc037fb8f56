#include "graphkit/graph/diff/match/similarity.h"

#include <algorithm>
#include <deque>
#include <queue>

#include "graphkit/graph/diff/match/sole_holders.h"

namespace graphkit::diff {
namespace {

using Ids = std::vector<ElementId>;
using Key = absl::FunctionRef<uint64_t(Side, ElementId)>;

// Past this many edges, an element is a hub, and work on it is kept from growing with their square.
constexpr size_t kFewEdges = 16;

// How alike two labels are.
enum class Likeness : uint8_t { kNone, kSameOp, kSameStructure, kSameContent };

Likeness LikenessOf(const Label& a, const Label& b) {
  if (a.content == b.content) return Likeness::kSameContent;
  if (a.structure == b.structure) return Likeness::kSameStructure;
  return a.family == b.family ? Likeness::kSameOp : Likeness::kNone;
}

struct Candidate {
  friend auto operator<=>(const Candidate&, const Candidate&) = default;

  Likeness likeness;
  int score;
  int64_t
      serial;  // Among equals the newest goes first, so one of several twins is finished at a time.
  ElementId a;
  ElementId b;
};

class Matcher {
 public:
  Matcher(const Comparison& comparison, const BothFingerprints& prints, Matching& matching)
      : comparison_(comparison), prints_(prints), matching_(matching) {
    scopes_.emplace_back();
    for (const Side side : {kA, kB}) {
      for (ElementId id = 0; id < form(side).size(); ++id) {
        if (form(side).element(id).scope == kNoElement) scopes_[0][side].push_back(id);
      }
    }
    for (ElementId a = 0; a < form(kA).size(); ++a) {
      if (!matching.IsFree(kA, a)) Pair(a, matching.partner(kA, a));
    }
  }

  void Run() {
    Grow(Likeness::kSameContent);
    PairTwins({kBothWays, kWithin6, kWithin3});
    Converge(Likeness::kSameStructure);
    Converge(Likeness::kSameOp);
    Converge(Likeness::kNone);
    PairTwins({kWithin2, kUpstream, kWithin1, kDownstream, kContent});
    Converge(Likeness::kNone);
    DropStrangers();
  }

 private:
  const NormalForm& form(Side side) const { return comparison_.form(side); }
  uint64_t NameKey(Side side, ElementId id) const {
    return Digest::Of(form(side).element(id).name).low;
  }

  void Pair(ElementId a, ElementId b) {
    matching_.Pair(a, b);
    unexplored_.push_back(a);
    ++pairs_;
    std::array<Ids, 2> members;
    for (const Side side : {kA, kB}) {
      for (const Edge edge : form(side).sources(side == kA ? a : b)) {
        if (edge.role == NormalForm::kMember) members[side].push_back(edge.other);
      }
    }
    if (!members[kA].empty()) scopes_.push_back(std::move(members));
  }

  // Anchoring narrows what is left to grow into, and growing leaves fewer rivals for an anchor.
  void Converge(Likeness least) {
    constexpr int kMaxRounds = 8;
    for (int64_t round = 0, before = -1; round < kMaxRounds && pairs_ != before; ++round) {
      Grow(least);
      before = pairs_;
      for (size_t scope = 0; scope < anchored_scopes_; ++scope) {
        for (int print = 0; print < kPrintCount; ++print) {
          AnchorByPrint(scope, print);
          Grow(Likeness::kSameContent);
        }
        AnchorByName(scope, least);
      }
    }
    Grow(least);
  }

  void AnchorByPrint(size_t scope, int print) {
    Anchor(scope, [&](Side side, ElementId id) { return prints_[side][id][print]; });
  }

  void AnchorByName(size_t scope, Likeness least) {
    Anchor(scope, [&](Side side, ElementId id) {
      const Label& label = form(side).label(id);
      // What has a key is the same thing, whatever has happened to it.
      if (HasKey(label.kind)) return label.family.low;
      const uint64_t like = least == Likeness::kSameStructure ? label.structure.low
                            : least == Likeness::kSameOp      ? label.family.low
                                                              : static_cast<uint64_t>(label.kind);
      return Mix(like, NameKey(side, id));
    });
  }

  // Pairs the elements that are alone with their key on both sides. 0 is no key.
  void Anchor(size_t scope, Key key) {
    DropPaired(scope);
    const auto& [in_a, in_b] = scopes_[scope];
    if (in_a.empty() || in_b.empty()) return;
    SoleHolders holders(in_a.size());
    for (const ElementId a : in_a) holders.AddA(key(kA, a), a);
    for (const ElementId b : in_b) holders.AddB(key(kB, b), b);
    for (const ElementId a : in_a) {
      const ElementId b = holders.Partner(key(kA, a));
      if (b != kNoElement && key(kA, a) != 0 && comparison_.CanPair(a, b, matching_)) Pair(a, b);
    }
  }

  void DropPaired(size_t scope) {
    for (const Side side : {kA, kB})
      std::erase_if(scopes_[scope][side],
                    [&](ElementId id) { return !matching_.IsFree(side, id); });
  }

  // Calls visit(a, b) for free elements with one key, each at most once, in their order.
  void Zip(const std::array<Ids, 2>& ids, Key key,
           absl::FunctionRef<void(ElementId, ElementId)> visit) const {
    absl::flat_hash_map<uint64_t, Ids> waiting;
    std::for_each(ids[kB].rbegin(), ids[kB].rend(),
                  [&](ElementId b) { waiting[key(kB, b)].push_back(b); });
    for (const ElementId a : ids[kA]) {
      Ids& queue = waiting[key(kA, a)];
      while (!queue.empty() && !matching_.IsFree(kB, queue.back())) queue.pop_back();
      if (queue.empty() || !matching_.IsFree(kA, a)) continue;
      const ElementId b = queue.back();
      queue.pop_back();
      visit(a, b);
    }
  }

  // Where nothing tells twins apart, any pairing will do, as long as the rest follows from it.
  void PairTwins(std::initializer_list<Print> prints) {
    for (const Print print : prints) {
      for (size_t scope = 0; scope < scopes_.size(); ++scope) {
        for (const bool by_name : {true, false}) {
          DropPaired(scope);
          const auto key = [&](Side side, ElementId id) {
            return Mix(prints_[side][id][print], by_name ? NameKey(side, id) : 0);
          };
          Zip(std::array(scopes_[scope]), key, [&](ElementId a, ElementId b) {
            if (comparison_.CanPair(a, b, matching_)) Pair(a, b);
            Grow(Likeness::kSameContent);
          });
        }
      }
    }
  }

  void Grow(Likeness least) {
    while (true) {
      for (; anchored_scopes_ < scopes_.size(); ++anchored_scopes_) {
        Anchor(anchored_scopes_, [&](Side side, ElementId id) {
          return prints_[side][id].weights == 0 ? 0 : prints_[side][id][kContent];
        });
        for (const Print print : {kBothWays, kWithin6, kWithin3, kUpstream})
          AnchorByPrint(anchored_scopes_, print);
      }
      for (const ElementId a : std::exchange(unexplored_, {})) {
        const ElementId b = matching_.partner(kA, a);
        Suggest(form(kA).sources(a), form(kB).sources(b));
        Suggest(form(kA).users(a), form(kB).users(b));
      }
      if (candidates_.empty() || candidates_.top().likeness < least) return;
      const Candidate best = candidates_.top();
      candidates_.pop();
      if (comparison_.CanPair(best.a, best.b, matching_)) Pair(best.a, best.b);
    }
  }

  // Proposes pairs among the free neighbours of a pair.
  void Suggest(absl::Span<const Edge> of_a, absl::Span<const Edge> of_b) {
    std::array<Ids, 2> free;
    for (const Side side : {kA, kB}) {
      for (const auto [other, role] : side == kA ? of_a : of_b) {
        if (role != NormalForm::kMember && matching_.IsFree(side, other))
          free[side].push_back(other);
      }
      if (free[side].empty()) return;
    }
    if (free[kA].size() * free[kB].size() <= kFewEdges * kFewEdges) {
      for (const ElementId a : free[kA]) {
        for (const ElementId b : free[kB]) Propose(a, b);
      }
      return;
    }
    for (const Print print :
         {kBothWays, kWithin3, kWithin1, kUpstreamStructure, kDownstreamStructure}) {
      Zip(
          free, [&](Side side, ElementId id) { return prints_[side][id][print]; },
          [&](ElementId a, ElementId b) { Propose(a, b); });
    }
    // By role too, for a node with many inputs.
    absl::flat_hash_map<uint64_t, ElementId> by_role;
    for (const auto [b, role] : of_b) {
      if (matching_.IsFree(kB, b)) by_role[form(kB).role(role).name_hash] = b;
    }
    for (const auto [a, role] : of_a) {
      if (const auto b = by_role.find(form(kA).role(role).name_hash);
          b != by_role.end() && role != NormalForm::kMember)
        Propose(a, b->second);
    }
  }

  void Propose(ElementId a, ElementId b) {
    if (!comparison_.CanPair(a, b, matching_)) return;
    int score = 16 * Votes(a, b) + (form(kA).element(a).name == form(kB).element(b).name ? 1 : 0);
    for (int print = 0; print < kPrintCount; ++print)
      score += prints_[kA][a][print] == prints_[kB][b][print] ? 3 : 0;
    candidates_.push({.likeness = LikenessOf(form(kA).label(a), form(kB).label(b)),
                      .score = score,
                      .serial = ++serial_,
                      .a = a,
                      .b = b});
  }

  bool HasSameWeights(ElementId a) const {
    const uint64_t weights = prints_[kA][a].weights;
    return weights != 0 && weights == prints_[kB][matching_.partner(kA, a)].weights;
  }

  // Two for each pair of neighbours that they have in the same role, and one for another role.
  int Votes(ElementId a, ElementId b) const {
    const auto count = [&](absl::Span<const Edge> of_a, absl::Span<const Edge> of_b) {
      int votes = 0;
      for (const Edge x : of_a.subspan(0, 4 * kFewEdges)) {
        int best = 0;
        for (const Edge y : of_b.subspan(0, 4 * kFewEdges)) {
          if (x.role == NormalForm::kMember || matching_.partner(kA, x.other) != y.other) continue;
          best = std::max(
              best, form(kA).role(x.role).name_hash == form(kB).role(y.role).name_hash ? 2 : 1);
        }
        // Weights in common say more than any other neighbour does.
        if (best > 0 && HasSameWeights(x.other)) best *= 3;
        votes += best;
      }
      return votes;
    };
    return count(form(kA).sources(a), form(kB).sources(b)) +
           count(form(kA).users(a), form(kB).users(b));
  }

  // A Relu that went from one place and another that came elsewhere are not one that was renamed.
  void DropStrangers() {
    for (ElementId a = 0; a < form(kA).size(); ++a) {
      const ElementId b = matching_.partner(kA, a);
      if (b == kNoElement || form(kA).kind(a) != Kind::kNode ||
          form(kA).element(a).name == form(kB).element(b).name)
        continue;
      if (!comparison_.SameSources(a, b, matching_) &&
          form(kA).sources(a).size() + form(kA).users(a).size() > 1 &&
          prints_[kA][a][kWithin1] != prints_[kB][b][kWithin1] && Votes(a, b) == 0) {
        matching_.Unpair(a);
      }
    }
  }

  const Comparison& comparison_;
  const BothFingerprints& prints_;
  Matching& matching_;
  // The members of each pair of scopes that may still be free. A deque, as pairing adds to it.
  std::deque<std::array<Ids, 2>> scopes_;
  size_t anchored_scopes_ = 0;
  Ids unexplored_;
  std::priority_queue<Candidate> candidates_;
  int64_t serial_ = 0;
  int64_t pairs_ = 0;
};

}  // namespace

void MatchBySimilarity(const Comparison& comparison, const BothFingerprints& prints,
                       Matching& matching) {
  Matcher(comparison, prints, matching).Run();
}

}  // namespace graphkit::diff
