#include "graphkit/graph/divergence/align/align.h"

#include <numbers>
#include <ranges>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/divergence/measure.h"
#include "graphkit/kernels/base/stop_condition.h"
#include "graphkit/kernels/base/throwing.h"

namespace graphkit::divergence {
namespace {

// After this many layers or nodes without a tie, the two have parted.
constexpr int kMostLooseLayers = 2;
constexpr int kMostLooseNodes = 80;
constexpr size_t kMostCandidates = 8;
constexpr double kWidestAllowance = 0.5;

// What is known of a tensor of B, from the ties that it follows.
struct Lead {
  int layers = 0;  // These two are since those ties.
  int nodes = 0;
  int floor = 0;     // Its partner is at this place in A, or after it.
  double noise = 0;  // What B's dtypes made of A's values.
};

struct Candidate {
  Endpoint tensor;  // A's.
  Fit fit;
  bool is_clipping = false;
};

// How far the tensors after a replaced one match again.
enum class Healing : uint8_t { kNone, kWithinLayer, kThroughLayer };

double RoundingNoise(const Quantizer* quantizer, const Sketch& sketch) {
  return quantizer != nullptr && sketch.rms > 0
             ? quantizer->scale / (2 * std::numbers::sqrt3) / sketch.rms
             : 0;
}

// An end at zero is a Relu, and clips nothing that the other model keeps.
Bounds BoundsOf(const Both<const Quantizer*>& quantizers) {
  Bounds bounds;
  for (const Quantizer* quantizer : quantizers) {
    if (quantizer == nullptr) continue;
    const auto [low, high] = quantizer->range();
    if (low < 0) bounds.low = std::max(bounds.low, static_cast<float>(low));
    if (high > 0) bounds.high = std::min(bounds.high, static_cast<float>(high));
  }
  return bounds;
}

double ShareBeyond(const Tensor& x, const Quantizer* quantizer) {
  if (quantizer == nullptr || x.size() == 0) return 0;
  const Bounds bounds = BoundsOf({quantizer, nullptr});
  const float half = quantizer->scale / 2;
  return static_cast<double>(std::ranges::count_if(x.data<float>(),
                                                   [&](float value) {
                                                     return value < bounds.low - half ||
                                                            value > bounds.high + half;
                                                   })) /
         static_cast<double>(x.size());
}

// Whether a tensor goes into a layer, at most by way of nodes that move its elements.
absl::flat_hash_set<Endpoint> InputsOfLayers(const Replay& replay) {
  absl::flat_hash_set<Endpoint> found;
  for (const NodeId id : std::views::reverse(replay.order())) {
    const std::vector<Endpoint> sources = replay.SourcesOf(id);
    if (!sources.empty() &&
        (replay.IsLayer(id) || (replay.OnlyMoves(id) && found.contains({.node = id}))))
      found.insert(sources[0]);
  }
  return found;
}

class Aligner {
 public:
  Aligner(Replay& a, Replay& b, const AlignOptions& options)
      : a_(a),
        b_(b),
        options_(options),
        is_noisy_(options.precision != Precision::kFull),
        least_allowance_(kHeadroom * NoiseOf(options.precision)),
        into_layers_{InputsOfLayers(a), InputsOfLayers(b)} {
    for (size_t i = 0; const Endpoint fetch : b.run().program().fetches)
      outputs_.try_emplace(fetch, i++);
  }

  Alignment Run() && {
    IndexA();
    for (const auto& [in_a, in_b] : options_.inputs) {
      if (!ties_.contains(in_b)) Add(EndTie(in_a, in_b));
    }
    const bool seeks_faults = is_noisy_ || std::ranges::count(options_.differs, true) > 0;
    for (int at = 0; at < std::ssize(b_.order()); ++at) {
      const NodeId id = b_.order()[at];
      for (const Endpoint tensor : b_.OutputsOf(id)) {
        if (ties_.contains(tensor)) continue;
        const Lead lead = leads_[tensor] = LeadInto(id);
        if (const std::optional<Candidate> found = FindMatch(tensor, lead)) {
          Add(TieOf(*found, tensor));
          continue;
        }
        const bool is_output = outputs_.contains(tensor);
        if (!is_output &&
            (!seeks_faults || (lead.layers <= kMostLooseLayers && lead.nodes <= kMostLooseNodes)))
          continue;
        const std::optional<Tie> tie = seeks_faults ? Recover(tensor) : OutputTie(tensor);
        if (!tie) continue;
        Add(*tie);
        at = std::min(at, b_.place(tie->tensor.node) - 1);
        break;
      }
    }
    Alignment alignment = {.origins = std::move(origins_)};
    for (auto& [tensor, tie] : ties_) alignment.ties.push_back(std::move(tie));
    std::ranges::stable_sort(alignment.ties, {},
                             [&](const Tie& tie) { return b_.place(tie.tensor.node); });
    return alignment;
  }

 private:
  void IndexA() {
    for (const NodeId id : a_.order()) {
      for (const Endpoint tensor : a_.OutputsOf(id)) {
        const std::vector<Endpoint> sources = a_.SourcesOf(id);
        const Tensor real = a_.Real(tensor);
        if (real.is_null()) continue;
        const Sketch sketch = sketches_[tensor] = Sketch::Of(real);
        by_size_[sketch.size].push_back(tensor);
        if (!a_.OnlyMoves(id)) continue;
        const auto same = std::ranges::find_if(sources, [&](Endpoint source) {
          return sketches_.contains(source) && sketch.MayMatch(sketches_[source], 1e-9);
        });
        if (same != sources.end()) origins_[tensor] = OriginOf(*same);
      }
    }
  }

  Endpoint OriginOf(Endpoint in_a) const {
    const auto found = origins_.find(in_a);
    return found != origins_.end() ? found->second : in_a;
  }
  bool IsTiedInA(Endpoint in_a) const { return tied_in_a_.contains(OriginOf(in_a)); }

  Lead LeadInto(NodeId id) {
    Lead lead;
    for (const Endpoint source : b_.SourcesOf(id)) {
      const Lead& given = leads_[source];
      lead = {std::max(lead.layers, given.layers), std::max(lead.nodes, given.nodes),
              std::max(lead.floor, given.floor), std::max(lead.noise, given.noise)};
    }
    lead.layers += b_.IsLayer(id);
    ++lead.nodes;
    return lead;
  }

  double AllowanceFor(const Lead& lead, Endpoint in_a, Endpoint in_b) {
    if (!is_noisy_) return least_allowance_;
    const Sketch& sketch = sketches_[in_a];
    const double noise = std::max({lead.noise, RoundingNoise(a_.QuantizerOf(in_a), sketch),
                                   RoundingNoise(b_.QuantizerOf(in_b), sketch)});
    return std::clamp(kHeadroom * noise, least_allowance_, kWidestAllowance);
  }

  // A's tensors of that size: first those from the floor on, and then the earlier ones.
  std::vector<Endpoint> Near(int64_t size, int floor) {
    std::vector<Endpoint> near = by_size_[size];
    const auto first =
        std::ranges::find_if(near, [&](Endpoint each) { return a_.place(each.node) >= floor; });
    std::reverse(near.begin(), first);
    std::ranges::rotate(near, first);
    return near;
  }

  std::optional<Candidate> FindMatch(Endpoint in_b, const Lead& lead) {
    const Tensor real = b_.Real(in_b);
    if (real.is_null()) return std::nullopt;
    const Sketch sketch = Sketch::Of(real);
    const bool is_output = outputs_.contains(in_b);
    if (!is_output && !IsTelling(sketch, least_allowance_)) return std::nullopt;
    const std::vector<Endpoint> near =
        is_output ? std::vector{PartnerOfOutput(in_b)} : Near(sketch.size, lead.floor);

    std::optional<Candidate> best;
    size_t tried = 0;
    for (const Endpoint in_a : near) {
      const double allowance = AllowanceFor(lead, in_a, in_b);
      if (!sketches_[in_a].MayMatch(sketch, allowance) || sketch.size == 0) continue;
      if (++tried > kMostCandidates ||
          (best && best->fit.error <= NoiseOf(Precision::kFull) * kHeadroom))
        break;
      if (best && OriginOf(best->tensor) == OriginOf(in_a)) continue;
      const std::optional<Fit> fit = Match(a_.Real(in_a), real, sketch, allowance);
      // A tensor that was tied already, and then slightly changed, is not that tensor again.
      if (!fit || (!is_noisy_ && !is_output && fit->error > 0 && IsTiedInA(in_a))) continue;
      if (!best || fit->error < best->fit.error) best = {in_a, *fit};
    }
    if (best || options_.precision != Precision::kQuantized) return best;

    for (const Endpoint in_a : absl::MakeSpan(near).subspan(0, kMostCandidates)) {
      const Bounds bounds = BoundsOf({a_.QuantizerOf(in_a), b_.QuantizerOf(in_b)});
      if ((std::isinf(bounds.low) && std::isinf(bounds.high)) ||
          sketches_[in_a].size != sketch.size)
        continue;
      std::optional<Fit> fit =
          Match(a_.Real(in_a), real, sketch,
                std::min(2 * AllowanceFor(lead, in_a, in_b), kWidestAllowance), bounds);
      if (!fit) continue;
      const double within = std::exchange(
          fit->error, RelativeError(Reordered(a_.Real(in_a), fit->reordering, real.shape()), real));
      if (fit->error > 2 * within && (!best || fit->error < best->fit.error))
        best = {in_a, *fit, /*is_clipping=*/true};
    }
    return best;
  }

  Endpoint PartnerOfOutput(Endpoint in_b) const {
    return a_.run().program().fetches[outputs_.at(in_b)];
  }

  Tie TieOf(const Candidate& candidate, Endpoint in_b) {
    const Endpoint in_a = candidate.tensor;
    Tie tie = {.tensor = in_b,
               .partner = in_a,
               .partner_name = a_.NameOf(in_a),
               .reference = [&a = a_, in_a] { return a.Real(in_a); },
               .reordering = candidate.fit.reordering,
               .shape = b_.Value(in_b).shape(),
               .allowance = AllowanceFor(leads_[in_b], in_a, in_b),
               .is_clipping = candidate.is_clipping};
    MeasureTie(b_, tie);
    if (is_noisy_)
      tie.clipped = std::max(ShareBeyond(a_.Real(in_a), b_.QuantizerOf(in_b)),
                             ShareBeyond(b_.Real(in_b), a_.QuantizerOf(in_a)));
    // A healthy layer may round several times worse than most do.
    constexpr double kDoubt = 2.5;
    tie.is_spoiled = kHeadroom * leads_[in_b].noise > kWidestAllowance;
    tie.is_fault = !tie.is_spoiled && tie.error > tie.allowance * (is_noisy_ ? kDoubt : 1);
    const auto output = outputs_.find(in_b);
    if (tie.is_fault || output == outputs_.end() || !options_.differs[output->second]) return tie;
    const Discrepancy as_it_is = Take(MeasureOutputs(a_.Real(in_a), b_.Real(in_b), {})).discrepancy;
    tie.is_fault = tie.is_reordered =
        !as_it_is.mismatch.empty() ||
        (as_it_is.scaled > 2 * tie.own.scaled && as_it_is.scaled > tie.allowance);
    if (tie.is_reordered) std::tie(tie.own, tie.error) = std::pair(as_it_is, 1);
    return tie;
  }

  // Of two inputs or two outputs, which are partners whatever their values.
  Tie EndTie(Endpoint in_a, Endpoint in_b) {
    const Both<Tensor> real = {a_.Real(in_a), b_.Real(in_b)};
    std::vector<Fit> fits = real[0].is_null() || real[1].is_null() || real[0].size() == 0
                                ? std::vector<Fit>()
                                : SampledFits(real[0], real[1]);
    if (fits.empty()) {
      const Both<Tensor> values = {a_.Value(in_a), b_.Value(in_b)};
      Tie tie = {.tensor = in_b, .partner = in_a, .partner_name = a_.NameOf(in_a)};
      if (SizeOf(values[0].dtype()) > 0 && SizeOf(values[1].dtype()) > 0)
        tie.own =
            Take(MeasureOutputs(values[0], values[1], {.rtol = least_allowance_})).discrepancy;
      tie.is_fault = !tie.own.agrees();
      tie.error = tie.is_fault ? INFINITY : 0;
      return tie;
    }
    const auto best = std::ranges::min_element(fits, {}, &Fit::error);
    Tie tie = TieOf({in_a, best->error < fits[0].error / 2 ? *best : fits[0]}, in_b);
    tie.is_clipping =
        tie.clipped > 0 &&
        RelativeError(tie.Expected(), real[1],
                      BoundsOf({a_.QuantizerOf(in_a), b_.QuantizerOf(in_b)})) < tie.error / 2;
    return tie;
  }

  Tie OutputTie(Endpoint in_b) { return EndTie(PartnerOfOutput(in_b), in_b); }

  void Add(Tie tie) {
    const Endpoint in_b = tie.tensor;
    if (tie.is_fault) {
      tie.stretch = StretchInB(in_b);
      tie.partner_stretch =
          StretchTo(a_, tie.partner, [&](Endpoint each) { return IsTiedInA(each); });
    }
    Correct(b_, tie);
    const bool rounds =
        is_noisy_ && tie.reference != nullptr && b_.Value(in_b).dtype() != DType::kFloat32;
    // A may have had no need of an integer, such as a size, to get to the same point.
    const bool leads_on = IsFloat(b_.Value(in_b).dtype()) || b_.QuantizerOf(in_b) != nullptr;
    leads_[in_b] = {.floor = leads_on ? a_.place(OriginOf(tie.partner).node) : 0,
                    .noise = rounds ? RelativeError(tie.Expected(), b_.Real(in_b)) : 0};
    tied_in_a_.insert(OriginOf(tie.partner));
    if (tie.is_fault) tried_.clear();
    ties_.emplace(in_b, std::move(tie));
  }

  Tie::Stretch StretchInB(Endpoint end) const {
    return StretchTo(b_, end, [&](Endpoint each) { return ties_.contains(each); });
  }

  // `end` is too far from the last ties, or is an output. Gives the next tie, unless the two may
  // yet meet by themselves.
  std::optional<Tie> Recover(Endpoint end) {
    CountLayersInA();
    std::optional<Tie> found = FirstThatHeals(end);
    if (!found && outputs_.contains(end)) found = OutputTie(end);
    if (found ? leads_[found->tensor].layers <= 1 || (!found->is_fault && !is_noisy_)
              : !counts_layers_)
      return found;
    std::optional<Tie> earlier = EndOfFirstLayer(found ? found->tensor : end);
    counts_layers_ |= earlier.has_value();
    return earlier ? earlier : found;
  }

  // Since the last ties.
  void CountLayersInA() {
    layers_in_a_.assign(a_.run().program().graph.size(), 0);
    for (const NodeId id : a_.order()) {
      for (const Endpoint source : a_.SourcesOf(id))
        layers_in_a_[id] =
            std::max(layers_in_a_[id], IsTiedInA(source) ? 0 : layers_in_a_[source.node]);
      layers_in_a_[id] += a_.IsLayer(id);
    }
  }

  // The tensors of A that might stand where B's does, the likeliest first.
  std::vector<Candidate> CandidatesFor(Endpoint in_b) {
    constexpr double kClear = 0.5;
    const Tensor real = b_.Real(in_b);
    if (real.is_null() || real.size() < 2) return {};
    const Lead lead = leads_[in_b];
    std::vector<std::pair<double, Candidate>> ranked;
    absl::flat_hash_set<Endpoint> seen;
    for (const Endpoint in_a : Near(real.size(), lead.floor)) {
      const int distance = std::abs((IsTiedInA(in_a) ? 0 : layers_in_a_[in_a.node]) - lead.layers);
      if (a_.place(in_a.node) < lead.floor || seen.size() == 2 * kMostCandidates) break;
      if (distance > 1 || !IsTelling(sketches_[in_a], least_allowance_)) continue;
      const bool is_first = seen.insert(OriginOf(in_a)).second;
      const Tensor other = a_.Real(in_a);
      if (!is_first && other.shape() != real.shape()) continue;
      const double by_name = a_.NameOf(in_a) == b_.NameOf(in_b) ? 1 : 0;
      for (const Fit& fit : SampledFits(other, real)) {
        // Channels that differ in their means are alike in any order of the other axes.
        const double doubt = fit.reordering.is_usual ? 0 : kClear / 2;
        const double score =
            std::max(fit.correlation, kClear / 2) + by_name - distance * kClear - doubt;
        if (fit.reordering.is_usual || fit.correlation > kClear)
          ranked.push_back({score, {in_a, fit}});
      }
    }
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.first; });
    std::vector<Candidate> candidates;
    for (const auto& [score, candidate] : absl::MakeSpan(ranked).subspan(0, kMostCandidates))
      candidates.push_back(candidate);
    return candidates;
  }

  std::optional<Tie> FirstThatHeals(Endpoint end) {
    constexpr double kAlike = 0.7;
    // The search may run B so many times over.
    const int64_t most_work = 1000 + 30 * std::ssize(b_.order());
    for (const NodeId id : StretchInB(end).nodes) {
      for (const Endpoint in_b : b_.OutputsOf(id)) {
        if (b_.work() > most_work) return std::nullopt;
        if (ties_.contains(in_b) || outputs_.contains(in_b) ||
            leads_[in_b].layers > kMostLooseLayers + 1 || !tried_.insert(in_b).second)
          continue;
        std::optional<Candidate> partly;
        for (const Candidate& candidate : CandidatesFor(in_b)) {
          const Healing healing = Try(candidate, in_b);
          if (healing == Healing::kThroughLayer)
            return TieOf(candidate, LastThatHeals(candidate, in_b, healing));
          if (healing == Healing::kWithinLayer && candidate.fit.correlation > kAlike && !partly)
            partly = candidate;
        }
        if (partly) return TieOf(*partly, LastThatHeals(*partly, in_b, Healing::kWithinLayer));
      }
    }
    return std::nullopt;
  }

  // A's values may heal before the node that they belong after: a Relu leaves them as they are, and
  // a softmax takes no notice of a bias.
  Endpoint LastThatHeals(const Candidate& candidate, Endpoint in_b, Healing healing) {
    const int64_t size = b_.Value(in_b).size();
    for (Endpoint at = in_b; true;) {
      const auto later = absl::MakeConstSpan(b_.order()).subspan(b_.place(at.node) + 1);
      const auto reads_it = [&](NodeId id) { return std::ranges::count(b_.SourcesOf(id), at) > 0; };
      const auto* user = std::ranges::find_if(later, reads_it);
      if (std::ranges::count_if(later, reads_it) != 1 || b_.IsLayer(*user) ||
          b_.SourcesOf(*user).size() != 1)
        return in_b;
      at = {.node = *user};
      if (ties_.contains(at) || outputs_.contains(at) || b_.Real(at).is_null() ||
          b_.Value(at).size() != size)
        return in_b;
      leads_[at] = LeadInto(*user);
      if (b_.OnlyMoves(*user)) continue;
      if (Try(candidate, at) < healing) return in_b;
      in_b = at;
    }
  }

  Healing Try(const Candidate& candidate, Endpoint in_b) {
    const Tensor actual = b_.Value(in_b);
    const Tensor real =
        Reordered(a_.Real(candidate.tensor), candidate.fit.reordering, actual.shape());
    b_.Replace(in_b, [stored = b_.Stored(in_b, real, actual.dtype())] { return stored; });
    // With values that do not belong there, a node may well refuse to run.
    const absl::StatusOr<Healing> healing = Attempt([&] { return Follow(candidate.tensor, in_b); });
    b_.Replace(in_b, nullptr);
    if (IsStop(healing.status())) Throw(healing.status());
    return healing.value_or(Healing::kNone);
  }

  Healing Follow(Endpoint in_a, Endpoint in_b) {
    const int floor = a_.place(OriginOf(in_a).node);
    const double noise =
        std::max(leads_[in_b].noise, RoundingNoise(b_.QuantizerOf(in_b), sketches_[in_a]));
    absl::flat_hash_map<Endpoint, int> layers = {{in_b, 0}};  // Of what follows from it.
    Healing healing = Healing::kNone;
    for (int at = b_.place(in_b.node) + 1;
         at < std::ssize(b_.order()) && std::ssize(layers) < kMostLooseNodes; ++at) {
      const NodeId id = b_.order()[at];
      int passed = -1;
      for (const Endpoint source : b_.SourcesOf(id))
        passed = std::max(passed, layers.contains(source) ? layers[source] : -1);
      if (passed < 0) continue;
      passed += b_.IsLayer(id);
      for (const Endpoint tensor : b_.OutputsOf(id)) {
        layers[tensor] = passed;
        if (passed > 1 || ties_.contains(tensor)) continue;
        const std::optional<Candidate> found = FindMatch(tensor, {.floor = floor, .noise = noise});
        const bool is_output = outputs_.contains(tensor);
        if (!found || (!is_output && a_.place(OriginOf(found->tensor).node) <= floor)) continue;
        // To match exactly after a join with other tensors is no less of a proof.
        const bool joins = !is_noisy_ && b_.SourcesOf(id).size() > 1 &&
                           !std::ranges::all_of(b_.SourcesOf(id), [&](Endpoint source) {
                             return layers.contains(source);
                           });
        if (passed > 0 || is_output || joins) return Healing::kThroughLayer;
        healing = Healing::kWithinLayer;
      }
    }
    return healing;
  }

  // Where the first layer since the last ties hands over to the second, in both models.
  std::optional<Tie> EndOfFirstLayer(Endpoint end) {
    constexpr double kMerelyScaled = 1 - 1e-9;
    for (const NodeId id : StretchInB(end).nodes) {
      const Endpoint in_b = {.node = id};
      if (in_b == end || ties_.contains(in_b) || leads_[in_b].layers != 1 ||
          !into_layers_[1].contains(in_b))
        continue;
      for (const Candidate& candidate : CandidatesFor(in_b)) {
        const Endpoint in_a = candidate.tensor;
        if (IsTiedInA(in_a) || layers_in_a_[in_a.node] != 1 || !into_layers_[0].contains(in_a))
          continue;
        if (candidate.fit.correlation > kMerelyScaled) break;
        return TieOf(candidate, in_b);
      }
    }
    return std::nullopt;
  }

  Replay& a_;
  Replay& b_;
  const AlignOptions& options_;
  const bool is_noisy_;
  const double least_allowance_;
  const Both<absl::flat_hash_set<Endpoint>> into_layers_;

  // Of A.
  absl::flat_hash_map<Endpoint, Sketch> sketches_;
  absl::flat_hash_map<int64_t, std::vector<Endpoint>> by_size_;  // In order.
  absl::flat_hash_map<Endpoint, Endpoint> origins_;
  absl::flat_hash_set<Endpoint> tied_in_a_;  // By origin.
  std::vector<int> layers_in_a_;             // By NodeId.

  // Of B.
  absl::flat_hash_map<Endpoint, size_t> outputs_;
  std::map<Endpoint, Lead> leads_;
  std::map<Endpoint, Tie> ties_;
  absl::flat_hash_set<Endpoint> tried_;
  bool counts_layers_ = false;
};

}  // namespace

Alignment Align(Replay& a, Replay& b, const AlignOptions& options) {
  return Aligner(a, b, options).Run();
}

}  // namespace graphkit::divergence
