#include "graphkit/kernels/tensor/random.h"

#include <cmath>
#include <random>

#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {

absl::StatusOr<Tensor> RandomTensor(const Spec& spec, uint64_t seed, double low, double high) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor draws, Tensor::Allocate(DType::kFloat64, spec.shape));
  // The standard fixes this engine's output, but not that of its distributions.
  std::mt19937_64 engine(seed);
  for (double& x : draws.mutable_data<double>()) {
    const double unit = static_cast<double>(engine() >> 11) * 0x1p-53;
    x = spec.dtype == DType::kBool ? std::round(unit) : low + unit * (high - low);
    if (IsInteger(spec.dtype)) x = std::floor(x);
  }
  return Cast(draws, spec.dtype);
}

}  // namespace graphkit
