// Builds a model, checks it against the CPU, and times it on a GPU; or times a change of layout.
// Prints numbers for gpu.py, with times in milliseconds.
#include <chrono>
#include <iostream>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/layout/layout.h"
#include "graphkit/testing/internal/networks.h"
#include "timing.h"

namespace {

using namespace graphkit;

using test::Noise;

constexpr int kRepeats = 20;

// The time from input to output on the host, the largest error over the largest value, the number
// of launches, and the time to the first result.
absl::Status TimeModel(const std::function<Expr(const Expr&)>& network, const Tensor& x,
                       bool allow_tf32) {
  GraphBuilder graph;
  {
    const GraphScope scope(graph);
    Identity(network(Placeholder("x", x.dtype(), x.shape()))).Named("y");
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Session cpu, graph.CreateSession());
  GRAPHKIT_ASSIGN_OR_RETURN(const auto expected, cpu.Run({{"x", x}}, {"y"}));
  GRAPHKIT_ASSIGN_OR_RETURN(const Device* device, FindDevice("gpu"));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Session gpu,
      graph.CreateSession({.device = "gpu", .cpu_fallback = false, .allow_tf32 = allow_tf32}));
  const auto start = std::chrono::steady_clock::now();
  GRAPHKIT_ASSIGN_OR_RETURN(auto actual, gpu.Run({{"x", x}}, {"y"}));
  const std::chrono::duration<double, std::milli> first = std::chrono::steady_clock::now() - start;
  const auto run = [&] { actual = gpu.Run({{"x", x}}, {"y"}).value(); };
  const double time = MedianMicroseconds(kRepeats, run);
  const int64_t before = device->counts().launches;
  run();
  GRAPHKIT_RETURN_IF_ERROR(device->LastRecordingFailure());
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor error, (Max(Abs(Sub(actual[0], expected[0]))) / Max(Abs(expected[0]))).value());
  std::cout << time / 1e3 << " " << error.data<float>()[0] << " "
            << device->counts().launches - before << " " << first.count() << "\n";
  return absl::OkStatus();
}

// For each dtype: the rates of NHWC to NCHW, of the way back, and of a copy, in GB/s read and
// written.
absl::Status TimeLayouts() {
  GRAPHKIT_ASSIGN_OR_RETURN(Device * gpu, FindDevice("gpu"));
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kInt8}) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor image, Noise({1, 56, 56, 64}, -99, 99, dtype).To(gpu));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, image.BroadcastTo({1024, 56, 56, 64}).Clone());
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor turned, NHWCToNCHW(x));
    absl::Status status;
    const auto print_rate = [&](const std::function<absl::Status()>& move) {
      const double time = MedianMicroseconds(kRepeats, [&] { status.Update(move()); });
      std::cout << 2e-3 * static_cast<double>(x.byte_size()) / time << " ";
    };
    print_rate([&] { return NHWCToNCHW(x, turned); });
    print_rate([&] { return NCHWToNHWC(turned, x); });
    print_rate([&] { return Copy(x, turned.Reshape(x.shape())), Await(x); });
    GRAPHKIT_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::Status Run(const std::vector<std::string>& args) {
  GRAPHKIT_REQUIRE(args.size() == 2, "usage: bench_gpu resnet50|bert|layouts float32|tf32");
  GRAPHKIT_RETURN_IF_ERROR(FindDevice("gpu").status());
  const bool tf32 = args[1] == "tf32";
  if (args[0] == "layouts") return TimeLayouts();
  if (args[0] == "bert") {
    return TimeModel([](const Expr& x) { return test::BertBase(x); },
                     Noise({128}, 0, test::kBertWords, DType::kInt32), tf32);
  }
  return TimeModel([](const Expr& x) { return test::ResNet50(x); }, Noise({1, 224, 224, 3}, -1, 1),
                   tf32);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
