// Runs a text model once at each length from 8 to 47 tokens, in a shuffled order, and each time
// once more. Prints the milliseconds of the first runs, and of the repeats, summed.
#include <chrono>
#include <iostream>
#include <numeric>
#include <random>

#include "graphkit/graph/exec/session.h"
#include "graphkit/kernels/tensor/npy.h"

namespace {

using namespace graphkit;

absl::Status TimeLengths(absl::Span<char* const> args) {
  GRAPHKIT_REQUIRE(args.size() == 4, "usage: bench_lengths MODEL TOKENS.npy THREADS");
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Model::Load(args[1]));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor tokens, LoadNpy(args[2]));
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session,
                            Session::Create(model, {.threads = std::stoi(args[3])}));
  absl::Status status;
  const auto milliseconds = [&](int64_t length) {
    const auto start = std::chrono::steady_clock::now();
    status.Update(
        session.RunSignature("serving_default", {{"x", tokens.Slice(1, 0, length)}}).status());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  };
  milliseconds(48);  // This loads and packs the weights.
  std::vector<int64_t> lengths(40);
  std::iota(lengths.begin(), lengths.end(), 8);
  std::ranges::shuffle(lengths, std::mt19937(0));
  double fresh = 0;
  double repeated = 0;
  for (const int64_t length : lengths) {
    fresh += milliseconds(length);
    repeated += milliseconds(length);
  }
  std::cout << fresh << " " << repeated << "\n";
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = TimeLengths({argv, static_cast<size_t>(argc)});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
