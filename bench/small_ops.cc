// Times what is all overhead: an eager op on a tiny tensor, and a long chain of them in a Session.
// small_ops.py runs this in turns with the peers. It prints the two times in microseconds, and the
// last element of the chain's result.
#include <iostream>

#include "graphkit/graph/builder/builder.h"
#include "timing.h"

namespace {

using namespace graphkit;

constexpr int kChainLength = 10'000;

// Each op depends on the one before, and no optimiser can merge them.
Expr Chain(const Expr& x) {
  Expr y = x;
  for (int i = 0; i < kChainLength / 2; ++i) y = Tanh(y + x);
  return y.Named("y");
}

absl::Status Measure(const char* chain_file) {
  const Tensor four = Tensor::Of<float>({4}, {0.1, 0.2, 0.3, 0.4});
  const Expr x(four);
  Expr sum;
  const double eager = MedianMicroseconds(100'000, [&] { sum = x + x; });
  GRAPHKIT_RETURN_IF_ERROR(sum.status());

  GraphBuilder graph;
  const GraphScope scope(graph);
  Chain(Placeholder("x", DType::kFloat32, {4}));
  GRAPHKIT_RETURN_IF_ERROR(graph.Save(chain_file, {.kind = ModelKind::kGraphDef}));
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, graph.CreateSession());
  absl::StatusOr<std::vector<Tensor>> results;
  const double chain = MedianMicroseconds(5, [&] { results = session.Run({{"x", four}}, {"y"}); });
  GRAPHKIT_RETURN_IF_ERROR(results.status());
  std::cout << eager << " " << chain << " " << (*results)[0].data<float>()[3] << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Measure(argv[1]) : Invalid("usage: bench_small_ops CHAIN.pb");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
