#include "graphkit/kernels/cuda/tuning.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "graphkit/kernels/cuda/context.h"
#include "graphkit/kernels/cuda/launches.h"

namespace graphkit::cuda {
namespace {

// Below this, any way takes about as long as its launch.
constexpr double kLeastFlopsToTime = 2e6;

// Made-up operands.
class Trial {
 public:
  Trial(const Contest& contest, gpu::Backend& memory) : contest_(contest), memory_(memory) {
    for (size_t k = 0; k < contest.operand_bytes.size(); ++k) {
      const int64_t bytes = contest.operand_bytes[k];
      if (bytes == 0) continue;
      at_[k] = blocks_.emplace_back(Allocate(bytes)).get();
      // An ordinary number in every dtype. Zeros run faster than real data does.
      Check(cudaMemsetAsync(at_[k], 0x3c, bytes, Stream()), "cudaMemsetAsync");
    }
    if (contest.rectifies) memory.Upload(at_[3], &kNan, sizeof(kNan));  // The first bias.
  }

  // Runs it once, and says whether it did all that it must.
  bool Passes(const gpu::Launch& launch) const {
    launch.enqueue(at_, Allocate(launch.workspace_bytes).get());
    float first = 0;
    if (contest_.rectifies) memory_.Download(&first, at_[0], sizeof(first));
    return !contest_.rectifies || std::isnan(first);
  }

  // As part of a CUDA Graph, since that is how it will run, and since the host can take longer to
  // launch a small kernel than the GPU takes to run it.
  float Microseconds(const gpu::Launch& launch) const {
    const int repeats = static_cast<int>(std::clamp(1e10 / contest_.flops, 1.0, 6.0));
    const std::shared_ptr<void> workspace = Allocate(launch.workspace_bytes);
    const gpu::Recording recording = Capture([&] {
      for (int i = 0; i < repeats; ++i) launch.enqueue(at_, workspace.get());
    });
    std::array<Event, 3> marks;
    for (Event& mark : marks) mark = MakeEvent(cudaEventDefault);
    for (const Event& mark : marks) {
      recording.replay();
      Check(cudaEventRecord(mark.get(), Stream()), "cudaEventRecord");
    }
    memory_.Synchronize();
    std::array<float, 2> milliseconds{};
    for (int i = 0; i < 2; ++i) {
      Check(cudaEventElapsedTime(&milliseconds[i], marks[i].get(), marks[i + 1].get()),
            "cudaEventElapsedTime");
    }
    return std::ranges::min(milliseconds) * 1000 / static_cast<float>(repeats);
  }

 private:
  static constexpr float kNan = NAN;

  std::shared_ptr<void> Allocate(int64_t bytes) const {
    if (bytes == 0) return nullptr;
    return {memory_.Allocate(bytes), [&memory = memory_](void* block) { memory.Free(block); }};
  }

  const Contest& contest_;
  gpu::Backend& memory_;
  std::vector<std::shared_ptr<void>> blocks_;
  gpu::Operands at_{};
};

void Report(const Contest& contest, const Contest::Entry& entry, const std::string& outcome) {
  static const bool is_wanted = std::getenv("GRAPHKIT_GPU_TUNING") != nullptr;
  if (!is_wanted) return;
  std::fprintf(stderr, "%s: %s%s: %s\n", contest.name.c_str(), entry.name.c_str(),
               entry.is_finished_apart ? ", finished apart" : "", outcome.c_str());
}

}  // namespace

std::string Sizes(std::initializer_list<int64_t> sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

std::optional<gpu::Launch> Winner(const Contest& contest, bool times, gpu::Backend& memory) {
  if (contest.entries.empty()) return std::nullopt;
  std::optional<Trial> trial;
  try {
    trial.emplace(contest, memory);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // The real operands may fit even so, and then an entry that needs no test will do.
  }
  times = times && trial && contest.flops >= kLeastFlopsToTime;
  std::optional<gpu::Launch> winner;
  float best = INFINITY;
  bool lacked_memory = !trial;
  for (const Contest::Entry& entry : contest.entries) {
    if (!trial && contest.rectifies && !entry.is_finished_apart) continue;
    try {
      const std::optional<gpu::Launch> launch = entry.make();
      if (!launch || (trial && !trial->Passes(*launch))) {
        Report(contest, entry, launch ? "loses NaN" : "refused");
        continue;
      }
      if (!winner) winner = launch;  // Whether or not it can be timed.
      if (!times) {
        Report(contest, entry, "taken");
        break;
      }
      const float time = trial->Microseconds(*launch);
      Report(contest, entry, std::to_string(time) + " us");
      // An earlier entry keeps its place against what may be noise.
      if (time < 0.98F * best) std::tie(winner, best) = std::pair(launch, time);
    } catch (const std::exception& error) {
      Report(contest, entry, error.what());
      lacked_memory = lacked_memory || dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
      memory.Synchronize();  // This throws if the device itself has failed.
    }
  }
  if (!winner && lacked_memory) throw std::bad_alloc();
  return winner;
}

gpu::Launch ThenFinish(gpu::Launch launch, const gpu::Finish& finish, int64_t count,
                       int64_t channels, int64_t inner) {
  const gpu::Launch second = OwnLaunch(gpu::EpilogueTask{
      .dtype = DType::kFloat32,
      .count = count,
      .channels = channels,
      .inner = inner,
      .activation = finish.rectifies ? ScalarFunction::kRelu : ScalarFunction::kIdentity});
  launch.enqueue = [first = launch.enqueue, second](const gpu::Operands& at, void* workspace) {
    first(at, workspace);
    second.enqueue({at[0], at[0], nullptr, at[3], at[4]}, nullptr);
  };
  return launch;
}

}  // namespace graphkit::cuda
