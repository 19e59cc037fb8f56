#include "graphkit/graph/divergence/align/findings.h"

#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/divergence/align/hints.h"
#include "graphkit/graph/divergence/measure.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/report/wording.h"
#include "graphkit/kernels/base/throwing.h"

namespace graphkit::divergence {
namespace {

// The node that does the work, and not one that returns its result.
NodeId MainNodeOf(const Replay& replay, Endpoint end, const Tie::Stretch& stretch) {
  const auto found = std::find_if(stretch.nodes.rbegin(), stretch.nodes.rend(),
                                  [&](NodeId id) { return !replay.OnlyMoves(id); });
  return found != stretch.nodes.rend() && replay.step(end.node).call.op != nullptr &&
                 internal::ForwardsInputs(*replay.step(end.node).call.op)
             ? *found
             : end.node;
}

RunDiff::Cause CauseOf(Replay& subject, Replay* reference, const Tie& fault, bool with_hints) {
  const Diagnosis diagnosis =
      with_hints ? Diagnose(subject, reference, fault) : Diagnosis{.culprit = fault.tensor};
  const NodeId own = MainNodeOf(subject, diagnosis.culprit, fault.stretch);
  RunDiff::Cause cause = {.b = subject.run().SourceName(own),
                          .tensor_a = fault.partner_name,
                          .tensor_b = subject.NameOf(diagnosis.culprit),
                          .op = std::string(OpInFile(subject.node(own).op)),
                          .discrepancy = fault.own,
                          .steps_b = DescribeStretch(subject, fault.stretch),
                          .hints = diagnosis.hints};
  const std::string name = LayerName(subject, own);
  if (reference == nullptr) {
    cause.a = std::exchange(cause.b, fault.partner_name);
    std::swap(cause.tensor_a, cause.tensor_b);
    std::swap(cause.steps_a, cause.steps_b);
    cause.name = name == cause.b || cause.tensor_a == cause.b ? name : Cat(name, " / ", cause.b);
    return cause;
  }
  const NodeId other = MainNodeOf(*reference, fault.partner, fault.partner_stretch);
  const std::string other_name = LayerName(*reference, other);
  cause.a = reference->run().SourceName(other);
  cause.steps_a = DescribeStretch(*reference, fault.partner_stretch);
  cause.name = other_name == name ? name : Cat(other_name, " / ", name);
  return cause;
}

// The nodes whose results get to an output that differs, without passing a tensor that agrees.
absl::flat_hash_set<NodeId> Reaching(const Replay& subject, const std::vector<bool>& differs,
                                     const absl::flat_hash_set<Endpoint>& agreeing) {
  absl::flat_hash_set<NodeId> reaching;
  for (size_t i = 0; i < differs.size(); ++i) {
    if (differs[i]) reaching.insert(subject.run().program().fetches[i].node);
  }
  for (const NodeId id : std::views::reverse(subject.order())) {
    if (!reaching.contains(id)) continue;
    if (subject.step(id).guard.node != kNoNode) reaching.insert(subject.step(id).guard.node);
    for (const Endpoint input : subject.node(id).inputs) {
      if (!agreeing.contains(input)) reaching.insert(input.node);
    }
  }
  return reaching;
}

// One for each node, with the slight ones last. They may be no more than a function that is
// approximated another way.
std::vector<const Tie*> FaultsAmong(const std::vector<Tie>& ties, bool is_noisy) {
  std::vector<const Tie*> faults;
  double largest = 0;
  for (const Tie& tie : ties) {
    if (!tie.is_fault || (!faults.empty() && (faults.back()->tensor.node == tie.tensor.node ||
                                              (is_noisy && faults.back()->own.snr == tie.own.snr))))
      continue;
    faults.push_back(&tie);
    largest = std::max(largest, std::min(tie.error, 1.0));
  }
  std::ranges::stable_partition(
      faults, [&](const Tie* tie) { return tie->error >= largest / (is_noisy ? 3 : 50); });
  return faults;
}

}  // namespace

std::string LayerName(const Replay& replay, NodeId id) {
  const absl::string_view name = replay.node(id).name;
  if (name.empty()) return replay.NameOf({.node = id});
  return WithoutCalls(name.front() == ';' ? name : name.substr(0, name.find(';')));
}

Findings Findings::Of(Replay& subject, Replay* reference, const std::vector<Tie>& ties,
                      const std::vector<bool>& differs, bool is_noisy) {
  constexpr size_t kMostWithHints = 8;
  const std::vector<const Tie*> faults = FaultsAmong(ties, is_noisy);
  const bool any_differs = std::ranges::count(differs, true) > 0;
  std::vector<RunDiff::Cause> causes;
  causes.reserve(faults.size());
  for (const Tie* fault : faults)
    causes.push_back(CauseOf(subject, reference, *fault,
                             causes.size() < kMostWithHints && (any_differs || causes.empty())));

  Findings findings;
  subject.RestoreAll();
  absl::flat_hash_set<Endpoint> agreeing;
  for (const Tie& tie : ties) {
    if (tie.reference == nullptr) continue;
    Tensor expected = tie.Expected();
    Tensor actual = subject.Real(tie.tensor);
    if (actual.is_null() || actual.shape() != expected.shape()) continue;
    Unmask(expected, actual);
    if (!is_noisy && RelativeError(expected, actual) <= tie.allowance) agreeing.insert(tie.tensor);
    // A copy in another layout is no layer of its own.
    if (!tie.is_fault && subject.OnlyMoves(tie.tensor.node)) continue;
    const Discrepancy total = Take(MeasureOutputs(expected, actual, {})).discrepancy;
    const std::string name = LayerName(subject, tie.tensor.node);
    findings.points.push_back({name, total.scaled, tie.is_spoiled ? 0 : tie.own.scaled});
    if (!is_noisy || (!findings.layers.empty() && findings.layers.back().total_snr == total.snr))
      continue;
    findings.layers.push_back(
        {.name = name,
         .op = std::string(OpInFile(subject.node(tie.tensor.node).op)),
         .tensor_a = tie.partner_name,
         .tensor_b = subject.NameOf(tie.tensor),
         .own_snr = tie.is_spoiled ? std::nullopt : std::optional(tie.own.snr),
         .total_snr = total.snr,
         .clipped = tie.clipped});
  }
  for (RunDiff::Layer& layer : findings.layers) {
    if (reference == nullptr) std::swap(layer.tensor_a, layer.tensor_b);
  }

  const absl::flat_hash_set<NodeId> reaching = Reaching(subject, differs, agreeing);
  for (size_t i = 0; i < faults.size(); ++i) {
    if (!reaching.contains(faults[i]->tensor.node)) continue;
    findings.faults.push_back(faults[i]);
    findings.causes.push_back(causes[i]);
  }
  if (any_differs && findings.causes.empty()) {
    findings.warnings.emplace_back(
        "no layer adds more error than its rounding explains; the difference is the sum of those "
        "errors, or comes from optimisation or from state");
  } else if (!any_differs && !causes.empty() && (is_noisy || reference == nullptr)) {
    findings.warnings.push_back(Cat("the outputs agree, but ", Quote(causes[0].name), " ",
                                    OwnError(causes[0]),
                                    causes[0].hints.empty() ? "" : "; " + causes[0].hints[0]));
  }
  return findings;
}

}  // namespace graphkit::divergence
