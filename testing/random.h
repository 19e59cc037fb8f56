// Random tensors that are the same in every run, in every mode and on every platform.
//
// Each test has a stream of its own. GRAPHKIT_SEED=123 in the environment picks other streams, and
// GRAPHKIT_SEED=random new ones each time. A test that fails prints its seed.
#pragma once

#include <cstdint>
#include <optional>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::test {

struct RandomDenseOptions {
  DType dtype = DType::kFloat32;
  // Values are uniform in [low, high), and rounded down for an integer dtype.
  double low = -1;
  double high = 1;
  // In place of the test's stream, to get one tensor twice.
  std::optional<uint64_t> seed;
};

Tensor Random(const Shape& shape, const RandomDenseOptions& options = {});

// The next number of the test's stream, for a generator of your own.
uint64_t RandomSeed();

namespace internal {

// How much of the stream has been used.
uint64_t& RandomPosition();

}  // namespace internal
}  // namespace graphkit::test
