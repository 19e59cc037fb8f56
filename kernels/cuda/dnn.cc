// Convolutions, by cuDNN's graph API.
#include <algorithm>
#include <mutex>

#include "graphkit/kernels/cuda/context.h"
#include "graphkit/kernels/cuda/descriptors.h"
#include "graphkit/kernels/cuda/launches.h"

namespace graphkit::cuda {
namespace {

using gpu::ConvolutionTask;

constexpr int64_t kMostWorkspaceBytes = int64_t{512} << 20;
constexpr int64_t kMostSuggestions = 64;
constexpr size_t kMostEngines = 8;

struct Engine {
  Descriptor configuration;
  int64_t number;
};

// The likeliest first, and none if cuDNN cannot do the task.
std::vector<Descriptor> Suggestions(const ConvolutionTask& task, cudnnBackendHeurMode_t mode) {
  try {
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, OperationsOf(task))
        .Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, Context::Current().dnn())
        .Finalize();
    return Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        .Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
        .Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
        .Finalize()
        .Get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostSuggestions);
  } catch (const Unsupported&) {
    return {};
  }
}

// Those that are compiled on demand take seconds each, and are left out.
std::vector<Engine> EnginesFor(const ConvolutionTask& task, const Arithmetic& arithmetic) {
  std::vector<Engine> engines;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : Suggestions(task, mode)) {
      const Descriptor engine =
          configuration.Get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
      const auto numerics = engine.Get<cudnnBackendNumericalNote_t>(
          CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
          CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
      const auto behavior = engine.Get<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                                   CUDNN_TYPE_BEHAVIOR_NOTE,
                                                                   CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
      if (!IsPreciseEnough(numerics, task.sliding.dtype, arithmetic) ||
          std::ranges::count(behavior, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0)
        continue;
      engines.push_back(
          {configuration,
           engine.Get<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64).at(0)});
      if (engines.size() == kMostEngines) return engines;
    }
  }
  return engines;
}

std::optional<gpu::Launch> LaunchOf(const ConvolutionTask& task, const Descriptor& configuration) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, Context::Current().dnn())
      .Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configuration})
      .Finalize();
  const int64_t bytes =
      plan.Get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64).at(0);
  if (bytes > kMostWorkspaceBytes) return std::nullopt;
  const int count = task.finish.adds_residual ? 5 : task.finish.adds_bias ? 4 : 3;
  std::vector<int64_t> ids;
  while (std::ssize(ids) < count) ids.push_back(IdOf(static_cast<int>(ids.size())));
  // Not every engine lets two threads execute one plan at once.
  const auto enqueue = [plan, ids, mutex = std::make_shared<std::mutex>()](const gpu::Operands& at,
                                                                           void* workspace) {
    Descriptor operands(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    operands.Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
        .Set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
             std::vector(at.begin(), at.begin() + std::ssize(ids)))
        .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .Finalize();
    const std::lock_guard lock(*mutex);
    Check(cudnnBackendExecute(Context::Current().dnn(), plan.get(), operands.get()),
          "cudnnBackendExecute");
  };
  return gpu::Launch{.enqueue = enqueue, .implementation = "cuDNN", .workspace_bytes = bytes};
}

}  // namespace

Contest DnnContest(const ConvolutionTask& task, const Arithmetic& arithmetic) {
  const gpu::Sliding& s = task.sliding;
  if (!SuitsDnn(s)) return {};
  const int64_t width = s.dtype == DType::kFloat32 ? 4 : s.dtype == DType::kInt8 ? 1 : 2;
  const int64_t taps = int64_t{s.in_channels / task.groups} * s.size[0] * s.size[1] * s.size[2];
  const int64_t count = s.OutputCount();
  Contest contest = {
      .name = "convolution " + Sizes({s.batch, s.input[0], s.input[1], s.input[2], s.in_channels}) +
              " by " + Sizes({s.size[0], s.size[1], s.size[2], s.out_channels}) + ", stride " +
              std::to_string(s.stride[2]),
      .operand_bytes = {count * width, s.InputCount() * width, taps * s.out_channels * width,
                        task.finish.adds_bias ? s.out_channels * width : 0,
                        task.finish.adds_residual ? count * width : 0},
      .flops = 2 * static_cast<double>(count) * static_cast<double>(taps),
      .rectifies = task.finish.rectifies};
  if (task.is_transposed) std::swap(contest.operand_bytes[0], contest.operand_bytes[1]);

  const auto name = [](const Engine& engine) { return "engine " + std::to_string(engine.number); };
  for (const Engine& engine : EnginesFor(task, arithmetic))
    contest.entries.push_back({name(engine), [=] { return LaunchOf(task, engine.configuration); }});
  if (!task.finish.adds_bias) return contest;
  ConvolutionTask bare = task;
  bare.finish = {};
  const int64_t inner = s.channels_first ? count / s.batch / s.out_channels : 1;
  for (const Engine& engine : EnginesFor(bare, arithmetic)) {
    const auto make = [=] {
      std::optional<gpu::Launch> sums = LaunchOf(bare, engine.configuration);
      return sums ? ThenFinish(*sums, task.finish, count, s.out_channels, inner) : sums;
    };
    contest.entries.push_back({name(engine), make, true});
  }
  return contest;
}

}  // namespace graphkit::cuda
