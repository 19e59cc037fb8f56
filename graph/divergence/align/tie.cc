#include "graphkit/graph/divergence/align/tie.h"

#include <set>

#include "graphkit/graph/divergence/measure.h"
#include "graphkit/kernels/base/throwing.h"

namespace graphkit::divergence {

double NoiseOf(Precision precision) {
  return std::array{5e-6, 1e-3, 8e-3, 1e-2}[static_cast<size_t>(precision)];
}

bool IsTelling(const Sketch& sketch, double allowance) {
  constexpr double kFine = 1e-3;
  return sketch.size >= (allowance < kFine ? 3 : 12) &&
         sketch.deviation > std::min(3 * allowance, 0.1) * sketch.rms;
}

void MeasureTie(Replay& subject, Tie& tie) {
  Tensor expected = tie.Expected();
  Tensor actual = subject.Real(tie.tensor);
  Unmask(expected, actual);
  tie.error = RelativeError(expected, actual);
  tie.own = Take(MeasureOutputs(expected, actual, {.rtol = tie.allowance})).discrepancy;
}

void Correct(Replay& subject, const Tie& tie) {
  const DType dtype = subject.Value(tie.tensor).dtype();
  // Large integers would not survive their way through float32.
  if (tie.reference == nullptr || (tie.error == 0 && !IsFloat(dtype) && SizeOf(dtype) > 2)) return;
  subject.Replace(tie.tensor, [&subject, tie, dtype] {
    return subject.Stored(tie.tensor, tie.Expected(), dtype);
  });
}

Tie::Stretch StretchTo(const Replay& replay, Endpoint end,
                       absl::FunctionRef<bool(Endpoint)> is_tied) {
  std::set<int> places;
  std::set<Endpoint> sources;
  for (std::vector<Endpoint> pending = {end}; !pending.empty();) {
    const Endpoint tensor = pending.back();
    pending.pop_back();
    if (is_tied(tensor) || replay.step(tensor.node).kind == Step::Kind::kFeed) {
      sources.insert(tensor);
    } else if (places.insert(replay.place(tensor.node)).second) {
      std::ranges::copy(replay.SourcesOf(tensor.node), std::back_inserter(pending));
    }
  }
  Tie::Stretch stretch = {.sources = {sources.begin(), sources.end()}};
  for (const int place : places) stretch.nodes.push_back(replay.order()[place]);
  return stretch;
}

}  // namespace graphkit::divergence
