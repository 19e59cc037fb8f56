// Writes models with the builder, for built_models.py to load in TensorFlow. Each takes "x", a
// float32[?,8,8,3], and gives "y".
#include <iostream>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/tensor/random.h"

namespace {

using namespace graphkit;

Tensor Noise(const Shape& shape, uint64_t seed) {
  return RandomTensor({DType::kFloat32, shape}, seed).value();
}

// A convolution, a function, and a branch within a loop within a branch.
template <typename Weights>
Expr Network(const Expr& x, const Weights& filter, const Weights& matrix) {
  const TracedFunction dense("dense", [&](const Exprs& in) { return Tanh(MatMul(in[0], matrix)); });
  const Expr features = Mean(Relu(Conv2D(x, filter, {.strides = {2}, .padding = "SAME"})), {1, 2});
  const auto step = [&](const Exprs& v) {
    const Exprs next =
        Cond(v[0] % 2 == 0, [&] { return dense({v[1]}); }, [&] { return v[1] * 0.5 + features; });
    return Exprs{v[0] + 1, next[0]};
  };
  const auto loop = [&] {
    return While([](const Exprs& v) { return v[0] < 5; }, step, {0, features})[1];
  };
  return Identity(Cond(ShapeOf(x)[0] > 1, loop, [&] { return -features; })[0]).Named("y");
}

absl::Status Write(const std::filesystem::path& path, ControlFlow flow, ModelKind kind) {
  GraphBuilder graph({.control_flow = flow});
  const GraphScope scope(graph);
  const Expr x = Placeholder("x", DType::kFloat32, {-1, 8, 8, 3});
  const Tensor filter = Noise({3, 3, 3, 4}, 1);
  const Tensor matrix = Noise({4, 4}, 2);
  const Expr y = kind == ModelKind::kGraphDef ? Network(x, Constant(filter), Constant(matrix))
                                              : Network(x, Variable(filter, {.name = "filter"}),
                                                        Variable(matrix, {.name = "matrix"}));
  if (kind != ModelKind::kGraphDef)
    Variable(Tensor::Of<std::string>({2}, {"cat", "dog"}), {.name = "labels", .trainable = false});
  graph.AddSignature("serving_default", {{"x", x}}, {{"y", y}});
  return graph.Save(path, {.kind = kind});
}

}  // namespace

int main(int argc, char** argv) {
  absl::Status status =
      argc == 2 ? absl::OkStatus() : Invalid("usage: bench_built_models EMPTY_FOLDER");
  for (const auto& [name, flow] : {std::pair{"v1", ControlFlow::kV1}, {"v2", ControlFlow::kV2}}) {
    for (const auto& [suffix, kind] : {std::pair{".pb", ModelKind::kGraphDef},
                                       {".meta", ModelKind::kMetaGraph},
                                       {"_saved", ModelKind::kSavedModel}}) {
      if (status.ok())
        status = Write(std::filesystem::path(argv[1]) / Cat(name, suffix), flow, kind);
    }
  }
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
