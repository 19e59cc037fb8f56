// graphkit as one of the engines of peers.py, whose protocol it follows.
//
// Usage: bench_model FOLDER NAME THREADS SECONDS. It saves its result as NAME.npy. The kernels are
// oneDNN's if NAME says so, and are held to AVX2 if oneDNN's are.
#include <chrono>
#include <filesystem>
#include <iostream>

#include "absl/strings/match.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/kernels/tensor/npy.h"
#include "hwy/targets.h"

namespace {

using namespace graphkit;
using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

absl::Status Serve(absl::Span<char* const> args) {
  GRAPHKIT_REQUIRE(args.size() == 5, "usage: bench_model FOLDER NAME THREADS SECONDS");
  const std::filesystem::path folder = args[1];
  if (std::getenv("ONEDNN_MAX_CPU_ISA") != nullptr) hwy::DisableTargets(HWY_AVX2 - 1);
  Feeds inputs;
  for (const auto& file : std::filesystem::directory_iterator(folder / "inputs")) {
    GRAPHKIT_ASSIGN_OR_RETURN(inputs[file.path().stem()], LoadNpy(file.path()));
  }
  const Clock::time_point start = Clock::now();
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Model::Load(folder / "model"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session,
                            Session::Create(model, {.threads = std::stoi(args[3]),
                                                    .kernels = absl::StrContains(args[2], "oneDNN")
                                                                   ? CpuKernels::kOneDnn
                                                                   : CpuKernels::kAuto}));
  const auto run = [&] { return session.RunSignature("serving_default", inputs); };
  GRAPHKIT_ASSIGN_OR_RETURN(const Feeds outputs, run());
  const double first = SecondsSince(start);
  GRAPHKIT_RETURN_IF_ERROR(SaveNpy(outputs.begin()->second, folder / Cat(args[2], ".npy")));
  std::cout << first << "\n";

  for (std::string line; std::getline(std::cin, line);) {
    std::vector<double> times;
    const Clock::time_point round = Clock::now();
    while (times.size() < 2 || SecondsSince(round) < std::stod(args[4])) {
      const Clock::time_point before = Clock::now();
      GRAPHKIT_RETURN_IF_ERROR(run().status());
      times.push_back(SecondsSince(before));
    }
    std::ranges::sort(times);
    std::cout << 500 * (times[(times.size() - 1) / 2] + times[times.size() / 2]) << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Serve({argv, static_cast<size_t>(argc)});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
