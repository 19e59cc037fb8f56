// One Session, many callers. OpenMP stays at one thread, since ThreadSanitizer cannot see into it.
#include <thread>

#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

void OnEightThreads(const std::function<void(int thread)>& work) {
  std::array<std::jthread, 8> threads;
  for (int i = 0; std::jthread & thread : threads) thread = std::jthread(work, i++);
}

// The plans are made, evicted and run at the same time.
TEST(Threads, GetTheResultsOfOne) {
  for (const std::string folder : {"frozen/mobilenet/", "frozen/transformer/", "saved/lstm/"}) {
    const Model model =
        Must(Model::Load("testdata/" + folder + (folder[0] == 'f' ? "frozen.pb" : "")));
    const Signature interface = Must(FindInterface(*Must(model.MainGraph()), ""));
    const Tensor x = Must(LoadNpy("testdata/" + folder + "run0_in0.npy"));
    const auto run = [&](const Session& session, int variant) {
      return Must(session.Run(
          {{interface.inputs.begin()->second.name, x.Slice(0, 0, 1 + variant % x.dim(0))}},
          {interface.outputs.begin()->second.name}))[0];
    };
    for (const RunMode mode : {RunMode::kGraph, RunMode::kEager}) {
      const SessionOptions options = {.mode = mode, .threads = 1, .max_plans = 1};
      const Session alone = Must(Session::Create(model, options));
      // A loop that outgrows `max_plans` goes on with one plan for all shapes, which may round
      // otherwise. So a first run need not have the bits of a later one.
      const std::array expected = {std::array{run(alone, 0), run(alone, 0)},
                                   std::array{run(alone, 1), run(alone, 1)}};
      const Session shared = Must(Session::Create(model, options));
      OnEightThreads([&](int thread) {
        for (int i = 0; i < 6; ++i) {
          const int variant = (thread + i / 3) % 2;
          const auto& [first, later] = expected.at(variant);
          EXPECT_THAT(run(shared, variant), ::testing::AnyOf(TensorEq(first), TensorEq(later)))
              << folder;
        }
      });
    }
  }
}

TEST(Threads, LoseNoUpdateOfAVariable) {
  const AttrTexts type = {{"dtype", "type: DT_INT32"}};
  const Session session = Must(Session::Create(
      ModelOf(OpText("v", "VarHandleOp", {}, {{"dtype", "type: DT_INT32"}, {"shape", "shape {}"}}) +
              ConstText("one", Tensor::Scalar(1)) +
              OpText("set", "AssignVariableOp", {"v", "one"}, type) +
              OpText("add", "AssignAddVariableOp", {"v", "one"}, type) +
              OpText("get", "ReadVariableOp", {"v"}, type)),
      {.threads = 1}));
  Must(session.Run({}, {}, {.targets = {"set"}}));
  OnEightThreads([&](int /*thread*/) {
    for (int i = 0; i < 100; ++i) {
      Must(session.Run({}, {}, {.targets = {"add"}}));
      EXPECT_GT(Must(session.Run({}, {"get"}))[0].data<int32_t>()[0], i + 1);
    }
  });
  EXPECT_THAT(Must(session.Run({}, {"get"}))[0], TensorEq(Tensor::Scalar(801)));
}

}  // namespace
}  // namespace graphkit::test
