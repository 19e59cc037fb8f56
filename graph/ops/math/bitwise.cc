// Ops on the bits of integers.
#include <bit>

#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// A shift that is negative counts as none, and one that is too long as the longest.
template <typename T>
T ShiftWithin(T count) {
  return std::clamp<T>(count, 0, 8 * sizeof(T) - 1);
}

using ShiftLeft = decltype([]<typename T>(T x, T count) {
  return static_cast<T>(static_cast<uint64_t>(x) << ShiftWithin(count));
});
using ShiftRight =
    decltype([]<typename T>(T x, T count) { return static_cast<T>(x >> ShiftWithin(count)); });
using CountOnes = decltype([]<typename T>(T x) {
  return std::popcount(static_cast<std::make_unsigned_t<T>>(x));
});

template <typename Function>
absl::Status BitwiseCpu(const KernelContext& c) {
  return MapRows(RowFor<Function, 2>(c.dtype(0), IntegerTypes{}),
                 {&c.output(), &c.input(0), &c.input(1)});
}

absl::Status InvertCpu(const KernelContext& c) {
  return MapElements<IntegerTypes, std::bit_not<>>(c.output(), c.input(0));
}

absl::Status PopulationCountCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor counts, c.scratch().Take(c.dtype(0), c.shape(0)));
  GRAPHKIT_RETURN_IF_ERROR((MapElements<IntegerTypes, CountOnes>(counts, c.input(0))));
  return CastInto(counts, c.output());
}

Op OnBits(absl::string_view name, decltype(Op::cpu) cpu) {
  return {.name = name,
          .shape = BroadcastShape,
          .cpu = cpu,
          .elementwise = true,
          .traits = {.layout = LayoutRule::kBroadcast}};
}

}  // namespace

std::vector<Op> BitwiseOps() {
  return {
      OnBits("BitwiseAnd", BitwiseCpu<std::bit_and<>>),
      OnBits("BitwiseOr", BitwiseCpu<std::bit_or<>>),
      OnBits("BitwiseXor", BitwiseCpu<std::bit_xor<>>),
      OnBits("Invert", InvertCpu),
      OnBits("LeftShift", BitwiseCpu<ShiftLeft>),
      OnBits("PopulationCount", PopulationCountCpu),
      OnBits("RightShift", BitwiseCpu<ShiftRight>),
  };
}

}  // namespace graphkit
