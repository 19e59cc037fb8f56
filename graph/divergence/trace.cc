#include "graphkit/graph/divergence/trace.h"

#include <ranges>
#include <set>

#include "absl/container/flat_hash_set.h"

namespace graphkit::divergence {
namespace {

// A tensor of the third run.
struct Corrected {
  Tensor value;
  Arrangement arrangement = Arrangement::kSame;  // As far as it is known.
  std::set<size_t> suspects;  // Errors that it carries, which may yet prove harmless.
  bool is_stale = false;      // It holds inherited error, since something could not be run again.
};

struct Observation {
  Both<Endpoint> ends;
  bool is_float;  // Sizes and counters that agree would only clutter a plot.
  Measurement total;
  Measurement own;
  std::optional<size_t> confirmed_at;  // Where its stretch ended with the error still there.
  int confirmations = 0;
};

class Tracer {
 public:
  Tracer(TracedRun& a, TracedRun& b, const Pairing& pairing, const Tolerances& tolerances)
      : a_(a),
        b_(b),
        pairing_(pairing),
        tolerances_(tolerances),
        fetches_(b.program().fetches.begin(), b.program().fetches.end()),
        corrected_(b.program().graph.size()) {}

  absl::Status Run() {
    for (const auto& [in_b, in_a] : pairing_.partners) a_.Hold(in_a.node);
    for (const NodeId id : b_.program().order) {
      if (!b_.IsConstant(id)) GRAPHKIT_RETURN_IF_ERROR(Visit(id));
    }
    return absl::OkStatus();
  }

  Trace Conclude(const std::vector<bool>& differs) const {
    Trace trace;
    const absl::flat_hash_set<Endpoint> reaching = Reaching(differs, /*counts_rounding=*/false);
    const absl::flat_hash_set<Endpoint> reaching_faintly =
        Reaching(differs, /*counts_rounding=*/true);
    const Observation* worst = nullptr;
    for (const Observation& seen : observations_) {
      if (seen.is_float || seen.total.is_significant)
        trace.points.push_back({a_.SourceName(seen.ends[0].node), seen.total.discrepancy.scaled,
                                seen.own.discrepancy.scaled});
      if (seen.confirmed_at && reaching.contains(seen.ends[1]))
        trace.faults.push_back(FaultOf(seen, observations_[*seen.confirmed_at]));
      if (reaching_faintly.contains(seen.ends[1]) &&
          seen.own.discrepancy.scaled > (worst != nullptr ? worst->own.discrepancy.scaled : 0))
        worst = &seen;
    }
    if (trace.faults.empty() && worst != nullptr) trace.faults.push_back(FaultOf(*worst, *worst));
    return trace;
  }

 private:
  absl::Status Visit(NodeId id) {
    const auto inputs = b_.node(id).inputs;
    Corrected carried;
    Tensors arguments;
    bool is_corrected = false;
    for (const Endpoint input : inputs) {
      const Corrected& given = b_.IsConstant(input.node) ? Corrected{b_.value(input)}
                                                         : corrected_[input.node][input.port];
      carried.suspects.insert(given.suspects.begin(), given.suspects.end());
      carried.arrangement = std::max(carried.arrangement, given.arrangement);
      carried.is_stale = carried.is_stale || given.is_stale;
      is_corrected = is_corrected || given.value.bytes() != b_.value(input).bytes();
      arguments.push_back(given.value);
    }
    b_.Hold(id);
    GRAPHKIT_RETURN_IF_ERROR(b_.AdvanceTo(id));
    const Tensors& natural = b_.values(id);
    Tensors results = natural;
    if (is_corrected && !std::ranges::all_of(natural, &Tensor::is_null)) {
      const absl::StatusOr<Tensors> again =
          b_.CanRepeat(id) ? b_.stepper().Evaluate(id, RefsTo(arguments)) : Tensors();
      const bool worked =
          again.ok() && std::ranges::equal(*again, natural, {}, &Tensor::is_null, &Tensor::is_null);
      worked ? void(results = *again) : void(carried.is_stale = true);
    }
    for (int32_t port = 0; port < std::ssize(results); ++port) {
      corrected_[id].push_back(carried);
      corrected_[id].back().value = results[port];
      if (pairing_.partners.contains({id, port})) GRAPHKIT_RETURN_IF_ERROR(Observe({id, port}));
    }
    b_.Release(id);
    for (const Endpoint input : inputs) ForgetIfDead(input.node);
    ForgetIfDead(id);
    return absl::OkStatus();
  }

  void ForgetIfDead(NodeId id) {
    if (b_.values(id).empty()) corrected_[id].clear();
  }

  absl::Status Observe(Endpoint in_b) {
    const Endpoint in_a = pairing_.partners.at(in_b);
    GRAPHKIT_RETURN_IF_ERROR(a_.AdvanceTo(in_a.node));
    const Tensor reference = a_.value(in_a);
    a_.Release(in_a.node);
    const Tensor& natural = b_.value(in_b);
    Corrected& corrected = corrected_[in_b.node][in_b.port];
    if (reference.is_null() != natural.is_null()) corrected.is_stale = true;
    if (SizeOf(reference.dtype()) == 0 || SizeOf(natural.dtype()) == 0) return absl::OkStatus();

    Observation seen = {.ends = {in_a, in_b}, .is_float = IsFloat(natural.dtype())};
    const auto measure = [&](const Tensor& value) {
      return fetches_.contains(in_b)
                 ? MeasureOutputs(reference, value, tolerances_)
                 : MeasureInner(reference, value, corrected.arrangement, tolerances_);
    };
    GRAPHKIT_ASSIGN_OR_RETURN(seen.total, measure(natural));
    GRAPHKIT_ASSIGN_OR_RETURN(seen.own, corrected.value.bytes() == natural.bytes()
                                            ? seen.total
                                            : measure(corrected.value));
    const Measurement own = seen.own;
    const bool is_inherited =
        own.is_significant && (corrected.is_stale || !corrected.suspects.empty());
    if (is_inherited) seen.own.discrepancy = {};
    if (own.is_significant && !is_inherited) corrected.suspects = {observations_.size()};
    observations_.push_back(std::move(seen));

    const bool ends_stretch =
        !pairing_.is_altered[in_b.node] || !pairing_.has_altered_user[in_b.node];
    if (own.is_significant && !ends_stretch) return absl::OkStatus();
    for (const size_t suspect : own.is_significant ? corrected.suspects : std::set<size_t>()) {
      if (observations_[suspect].confirmed_at) continue;
      observations_[suspect].confirmed_at = observations_.size() - 1;
      ++observations_.back().confirmations;
    }
    if (!own.discrepancy.mismatch.empty()) return absl::OkStatus();
    links_[0][in_a] = links_[1][in_b] = {{in_a, in_b}, own.arrangement, corrected.value.spec()};
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value,
                              Rearranged(reference, own.arrangement, corrected.value.spec()));
    // While the two runs of B are alike, one of them can be skipped.
    corrected = {.value = AreIdentical(value, natural) ? natural : value,
                 .arrangement = own.arrangement};
    return absl::OkStatus();
  }

  // The tensors whose error gets to an output that differs, without passing one that agrees.
  absl::flat_hash_set<Endpoint> Reaching(const std::vector<bool>& differs,
                                         bool counts_rounding) const {
    absl::flat_hash_set<Endpoint> agreeing;
    for (const Observation& seen : observations_) {
      if (const Discrepancy& d = seen.total.discrepancy;
          d.agrees() && (counts_rounding ? d.absolute == 0 : !seen.total.is_significant))
        agreeing.insert(seen.ends[1]);
    }
    absl::flat_hash_set<Endpoint> reaching;
    std::vector<bool> is_reached(corrected_.size());
    const auto reach = [&](Endpoint endpoint) {
      if (agreeing.contains(endpoint)) return;
      reaching.insert(endpoint);
      is_reached[endpoint.node] = true;
    };
    for (size_t i = 0; i < differs.size(); ++i) {
      if (differs[i]) reach(b_.program().fetches[i]);
    }
    for (const NodeId id : std::views::reverse(b_.program().order)) {
      if (!is_reached[id]) continue;
      std::ranges::for_each(b_.node(id).inputs, reach);
      if (const Endpoint guard = b_.program().steps[id].guard; guard.node != kNoNode) reach(guard);
    }
    return reaching;
  }

  Fault FaultOf(const Observation& start, const Observation& end) const {
    // Where two errors meet, the end would show both.
    const bool is_shared = end.confirmations > 1;
    Fault fault = {.start = start.ends,
                   .discrepancy = start.own.discrepancy,
                   .end = is_shared ? start.ends : end.ends};
    std::map<Endpoint, const Link*> cuts;  // By B's tensor.
    for (const int side : {0, 1}) {
      const std::map<Endpoint, Link>& links = links_[side];
      std::set<NodeId> nodes = {fault.end[side].node};
      for (std::vector<NodeId> pending = {fault.end[side].node}; !pending.empty();) {
        const Node& node = (side == 0 ? a_ : b_).node(pending.back());
        pending.pop_back();
        for (const Endpoint input : node.inputs) {
          if (links.contains(input)) {
            cuts[links.at(input).ends[1]] = &links.at(input);
          } else if (nodes.insert(input.node).second) {
            pending.push_back(input.node);
          }
        }
      }
      fault.nodes[side].assign(nodes.begin(), nodes.end());
    }
    for (const auto& [in_b, link] : cuts) fault.inputs.push_back(*link);
    return fault;
  }

  TracedRun& a_;
  TracedRun& b_;
  const Pairing& pairing_;
  const Tolerances tolerances_;
  const absl::flat_hash_set<Endpoint> fetches_;    // B's.
  std::vector<std::vector<Corrected>> corrected_;  // By node and port.
  std::vector<Observation> observations_;
  Both<std::map<Endpoint, Link>> links_;  // Where A's tensor was put in.
};

}  // namespace

absl::StatusOr<Trace> TraceRuns(TracedRun& a, TracedRun& b, const Pairing& pairing,
                                const std::vector<bool>& differs, const Tolerances& tolerances) {
  Tracer tracer(a, b, pairing, tolerances);
  GRAPHKIT_RETURN_IF_ERROR(tracer.Run());
  return tracer.Conclude(differs);
}

}  // namespace graphkit::divergence
