// Builds a small convolutional network, saves it, loads it again and runs it:
//
//   build/release/build_cnn cnn/
#include <iostream>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/kernels/tensor/random.h"

using namespace graphkit;

static Expr Weights(const Shape& shape) {
  return Variable(TruncatedNormal(shape) * 0.1, {.name = "kernel"}).Read();
}

static Expr Block(const Expr& x, int64_t channels) {
  const NameScope scope("block");
  const Expr y = Conv2D(x, Weights({3, 3, x.shape()[3], channels}), {.padding = "SAME"});
  return MaxPool(Relu(y), {2}, {.strides = {2}});
}

static absl::Status BuildSaveAndRun(const char* folder) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr image = Placeholder("image", DType::kFloat32, {-1, 28, 28, 1});
  const Expr features = Reshape(Block(Block(image, 8), 16), {-1, 784});
  const Expr digits = Softmax(MatMul(features, Weights({784, 10})));
  graph.AddSignature("serving_default", {{"image", image}}, {{"digits", digits}});
  GRAPHKIT_RETURN_IF_ERROR(graph.Save(folder));

  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Model::Load(folder));
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor noise, RandomTensor({DType::kFloat32, {1, 28, 28, 1}}, 1));
  GRAPHKIT_ASSIGN_OR_RETURN(auto out, session.RunSignature("serving_default", {{"image", noise}}));
  std::cout << ToString(out["digits"]) << "\n";
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? BuildSaveAndRun(argv[1]) : Invalid("usage: build_cnn DIR");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
