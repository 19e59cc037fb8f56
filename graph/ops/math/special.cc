// Special functions, which are rare and slow enough to be computed in double precision.
#include "graphkit/kernels/cpu/special.h"

#include <cmath>
#include <numbers>

#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

template <auto kFunction>
void SpecialRow(const Row& row) {
  for (int64_t i = 0; i < row.size; ++i) {
    const auto x = [&](int operand) { return row.at<double>(operand, i); };
    if constexpr (std::invocable<decltype(kFunction), double>) {
      row.at<double>(0, i) = kFunction(x(1));
    } else if constexpr (std::invocable<decltype(kFunction), double, double>) {
      row.at<double>(0, i) = kFunction(x(1), x(2));
    } else {
      row.at<double>(0, i) = kFunction(x(1), x(2), x(3));
    }
  }
}

absl::Status MapAsDoubles(RowFunction row, const KernelContext& c) {
  std::array<Tensor, Row::kMaxOperands> wide;
  absl::InlinedVector<const Tensor*, Row::kMaxOperands> operands = {wide.data()};
  GRAPHKIT_ASSIGN_OR_RETURN(wide[0], c.scratch().Take(DType::kFloat64, c.output().shape()));
  for (int i = 0; i < c.num_inputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(wide[i + 1], Cast(c.input(i), DType::kFloat64));
    operands.push_back(&wide[i + 1]);
  }
  ForEachRow(operands, row);
  return CastInto(wide[0], c.output());
}

template <auto kFunction>
Op Special(absl::string_view name) {
  return {.name = name,
          .shape = BroadcastShape,
          .cpu = [](const KernelContext& c) { return MapAsDoubles(SpecialRow<kFunction>, c); },
          .traits = {.layout = LayoutRule::kBroadcast}};
}

double InverseErf(double x) { return cpu::NormalQuantile((x + 1) / 2) / std::numbers::sqrt2; }
double BesselI0(double x) { return cpu::ScaledBesselI0(x) * std::exp(std::abs(x)); }
double BesselI1(double x) { return cpu::ScaledBesselI1(x) * std::exp(std::abs(x)); }

absl::Status NextAfterCpu(const KernelContext& c) {
  using Next = decltype([](auto from, auto to) { return std::nextafter(from, to); });
  return MapRows(RowFor<Next, 2>(c.dtype(0), FloatTypes{}),
                 {&c.output(), &c.input(0), &c.input(1)});
}

}  // namespace

std::vector<Op> SpecialOps() {
  return {
      Special<BesselI0>("BesselI0"),
      Special<cpu::ScaledBesselI0>("BesselI0e"),
      Special<BesselI1>("BesselI1"),
      Special<cpu::ScaledBesselI1>("BesselI1e"),
      Special<cpu::IncompleteBeta>("Betainc"),
      Special<cpu::Digamma>("Digamma"),
      Special<InverseErf>("Erfinv"),
      Special<cpu::LowerGamma>("Igamma"),
      Special<cpu::UpperGamma>("Igammac"),
      Special<cpu::LogGamma>("Lgamma"),
      Special<cpu::NormalQuantile>("Ndtri"),
      {.name = "NextAfter", .shape = BroadcastShape, .cpu = NextAfterCpu},
      Special<cpu::Polygamma>("Polygamma"),
      Special<cpu::Zeta>("Zeta"),
  };
}

}  // namespace graphkit
