// Ops that work along axes: totals, running totals, and the positions of extremes.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/reduce.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

using AxisMask = absl::InlinedVector<bool, 8>;

absl::StatusOr<AxisMask> ReducedAxes(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(c.shape(1).rank() <= 1, "the axes must be a scalar or a vector, not ",
                   c.shape(1));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims axes, c.Ints(1));
  AxisMask reduced(c.shape(0).rank(), false);
  for (const int64_t given : axes) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, c.shape(0).rank()));
    GRAPHKIT_REQUIRE(!std::exchange(reduced[axis], true), "axis ", axis, " is given twice");
  }
  return reduced;
}

absl::StatusOr<Shapes> ReduceShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  if (!c.has_value(1) && c.attr<bool>("keep_dims")) return Shapes{Shape::UnknownDims(x.rank())};
  GRAPHKIT_ASSIGN_OR_RETURN(const AxisMask reduced, ReducedAxes(c));
  Dims dims;
  for (int axis = 0; axis < c.shape(0).rank(); ++axis) {
    if (!reduced[axis] || c.attr<bool>("keep_dims"))
      dims.push_back(reduced[axis] ? 1 : c.shape(0)[axis]);
  }
  return Shapes{dims};
}

// For ops whose second input stays on the host.
template <absl::Status (*kKernel)(const KernelContext&), int kWidestElement = 8>
GpuSupport OnGpu() {
  const auto prepare = [](const ShapeContext& c, const Tensors& outputs,
                          const Target&) -> absl::StatusOr<Kernel> {
    for (const DType dtype : {c.dtype(0), outputs.back().dtype()}) {
      if (!gpu::Computes(dtype)) return gpu::ExpectFloats(dtype);
    }
    if (SizeOf(c.dtype(0)) > kWidestElement) return gpu::ExpectFloats(c.dtype(0));
    return Kernel{.run = kKernel};
  };
  return {.prepare = prepare, .host_inputs = 0b10};
}

template <Reduction kKind, auto kReduce>
absl::Status ReduceWith(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const AxisMask reduced, ReducedAxes(c));
  return kReduce(kKind, c.input(0), reduced, c.output(), c.scratch());
}

template <Reduction kKind>
Op Reduce(absl::string_view name) {
  return {.name = name,
          .shape = ReduceShape,
          .cpu = ReduceWith<kKind, cpu::Reduce>,
          .widens_half = true,
          .gpu = OnGpu<ReduceWith<kKind, gpu::Reduce>>(),
          .traits = {.layout = LayoutRule::kReduction}};
}

// One run of elements along an axis.
struct Line {
  int64_t number;
  int64_t start;
  int64_t step;
  int64_t size;
};

void ForEachLine(const Tensor& x, int64_t axis, absl::FunctionRef<void(const Line&)> visit) {
  if (x.size() == 0) return;
  const int64_t size = x.dim(axis);
  const int64_t inner = x.shape().num_elements(axis + 1, x.rank());
  ParallelFor(x.size() / size, size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      visit({.number = i,
             .start = i / inner * size * inner + i % inner,
             .step = inner,
             .size = size});
    }
  });
}

absl::StatusOr<Shapes> ArgExtremeShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  if (!c.has_value(1) && x.rank() > 0) return Shapes{Shape::UnknownDims(x.rank() - 1)};
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1, x.rank()));
  GRAPHKIT_REQUIRE(x[axis] != 0, "axis ", axis, " of ", x, " is empty");
  return Shapes{WithoutDim(x, axis)};
}

// Of equal extremes, the first. NaN is never one.
template <typename Better>
absl::Status ArgExtremeCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1, c.shape(0).rank()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor positions,
                            c.scratch().Take(DType::kInt64, c.output().shape()));
  int64_t* out = positions.mutable_data<int64_t>().data();
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<RealTypes::And<bool>>(c.dtype(0), [&]<typename T>() {
    const T* data = c.input(0).data<T>().data();
    ForEachLine(c.input(0), axis, [&](const Line& line) {
      const auto at = [&](int64_t i) { return data[line.start + i * line.step]; };
      int64_t best = 0;
      for (int64_t i = 1; i < line.size; ++i) {
        if (Better{}(at(i), at(best)) || (at(best) != at(best) && at(i) == at(i))) best = i;
      }
      out[line.number] = best;
    });
  }));
  return CastInto(positions, c.output());
}

template <bool kLargest>
absl::Status ArgExtremeGpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1, c.shape(0).rank()));
  return gpu::ArgExtreme(kLargest, c.input(0), axis, c.output(), c.scratch());
}

absl::StatusOr<Shapes> RunningShape(const ShapeContext& c) {
  if (c.shape(0).has_rank() && c.has_value(1))
    GRAPHKIT_RETURN_IF_ERROR(c.Axis(1, c.shape(0).rank()).status());
  return SameShape(c);
}

struct RunningSum {
  using List = NumberTypes;
  static constexpr double kStart = 0;
  static auto Next(auto total, auto x) { return total + x; }
};
struct RunningProduct {
  using List = NumberTypes;
  static constexpr double kStart = 1;
  static auto Next(auto total, auto x) { return total * x; }
};
struct RunningLogSumExp {
  using List = FloatTypes;
  static constexpr double kStart = -INFINITY;
  static auto Next(auto total, auto x) {
    if (std::isinf(x) && x == total) return x;
    return std::max(total, x) + std::log1p(std::exp(-std::abs(total - x)));
  }
};

template <typename Running>
absl::Status RunningCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1, c.shape(0).rank()));
  const bool exclusive = c.attr<bool>("exclusive");
  const bool reverse = c.attr<bool>("reverse");
  return Dispatch<typename Running::List>(c.dtype(0), [&]<typename T>() {
    const T* x = c.input(0).data<T>().data();
    T* out = c.output().mutable_data<T>().data();
    ForEachLine(c.input(0), axis, [&](const Line& line) {
      auto total = static_cast<T>(Running::kStart);
      for (int64_t i = 0; i < line.size; ++i) {
        const int64_t at = line.start + (reverse ? line.size - 1 - i : i) * line.step;
        const T before = total;
        total = static_cast<T>(Running::Next(total, x[at]));
        out[at] = exclusive ? before : total;
      }
    });
  });
}

template <typename Running>
Op Scanning(absl::string_view name) {
  return {.name = name, .shape = RunningShape, .cpu = RunningCpu<Running>, .widens_half = true};
}

absl::StatusOr<Shapes> TopKShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t k, c.SizeValue(1, "k"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_REQUIRE(x.rank() > 0 && Reaches(x[-1], k), "cannot take the top ", k, " of shape ", x);
  return Shapes(2, WithDim(x, x.rank() - 1, k));
}

// Always sorted. Ties go to the lower index, and NaN ranks highest. But for k = 1 it ranks lowest,
// since TensorFlow then looks for the maximum as ArgMax does.
absl::Status TopKCpu(const KernelContext& c) {
  const Tensor& x = c.input(0);
  const int64_t k = c.output().dim(-1);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor ranks, c.scratch().Take(DType::kInt64, x.shape()));
  int64_t* all_ranks = ranks.mutable_data<int64_t>().data();
  std::function<bool(int64_t, int64_t)> is_above;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<RealTypes>(x.dtype(), [&]<typename T>() {
    is_above = [data = x.data<T>().data(), k](int64_t i, int64_t j) {
      const bool is_nan = data[i] != data[i];
      if (is_nan != (data[j] != data[j])) return is_nan == (k > 1);
      return data[i] > data[j];
    };
  }));
  ForEachLine(x, x.rank() - 1, [&](const Line& line) {
    int64_t* order = all_ranks + line.start;
    std::iota(order, order + line.size, 0);
    std::partial_sort(order, order + k, order + line.size, [&](int64_t i, int64_t j) {
      return i < j ? !is_above(line.start + j, line.start + i)
                   : is_above(line.start + i, line.start + j);
    });
    for (int64_t i = 0; i < k; ++i)
      CopyRun(x, line.start + order[i], c.output(0), line.number * k + i, 1);
  });
  return CastInto(ranks.Slice(x.rank() - 1, 0, k), c.output(1));
}

absl::Status TopKGpu(const KernelContext& c) {
  return gpu::TopK(c.input(0), c.output(0), c.output(1), c.scratch());
}

absl::Status ExpandTopK(Expansion& e) {
  const Term k = e.Constant(Tensor::Scalar(e.attrs().Get<int64_t>("k")));
  const Term values = e.Add("TopKV2", {e.input(0), k});
  return e.Return({values, values.Output(1)});
}

// The last of the top n + 1, or of the top size - n.
absl::Status ExpandNthElement(Expansion& e) {
  const Term x = e.input(0);
  const Term size =
      e.Add("Gather", {e.Add("Shape", {x}), e.Add("Sub", {e.Add("Rank", {x}), e.Int(1)})});
  const Term k = e.attrs().Get<bool>("reverse") ? e.Add("AddV2", {e.input(1), e.Int(1)})
                                                : e.Add("Sub", {size, e.input(1)});
  const Term top = e.Add("TopKV2", {x, k});
  return e.Return({e.Add("GatherV2", {top, e.Add("Sub", {k, e.Int(1)}), e.Int(-1)})});
}

absl::Status ExpandEuclideanNorm(Expansion& e) {
  const DType dtype = e.dtype(e.input(0));
  const Term x = e.Cast(e.input(0), IsInteger(dtype)     ? DType::kFloat64
                                    : SizeOf(dtype) == 2 ? DType::kFloat32
                                                         : dtype);
  const Term squares = e.Add("Mul", {x, IsComplex(dtype) ? e.Add("Conj", {x}) : x});
  const Term sums =
      e.Add("Sum", {squares, e.input(1)}, {{"keep_dims", e.attrs().Get<bool>("keep_dims")}});
  return e.Return({e.Cast(e.Add("Sqrt", {sums}), dtype)});
}

}  // namespace

std::vector<Op> ReductionOps() {
  return {
      Reduce<Reduction::kMin>("All"),
      Reduce<Reduction::kMax>("Any"),
      {.name = "ArgMax",
       .shape = ArgExtremeShape,
       .cpu = ArgExtremeCpu<std::greater<>>,
       .widens_half = true,
       .gpu = OnGpu<ArgExtremeGpu<true>>()},
      {.name = "ArgMin",
       .shape = ArgExtremeShape,
       .cpu = ArgExtremeCpu<std::less<>>,
       .widens_half = true,
       .gpu = OnGpu<ArgExtremeGpu<false>>()},
      Scanning<RunningProduct>("Cumprod"),
      Scanning<RunningSum>("Cumsum"),
      Scanning<RunningLogSumExp>("CumulativeLogsumexp"),
      Composite<ExpandEuclideanNorm>("EuclideanNorm"),
      Reduce<Reduction::kMax>("Max"),
      With(Reduce<Reduction::kMean>("Mean"), OpKind::kMean),
      Reduce<Reduction::kMin>("Min"),
      Composite<ExpandNthElement>("NthElement"),
      Reduce<Reduction::kProduct>("Prod"),
      Reduce<Reduction::kSum>("Sum"),
      Composite<ExpandTopK>("TopK"),
      {.name = "TopKV2",
       .shape = TopKShape,
       .cpu = TopKCpu,
       .widens_half = true,
       .gpu = OnGpu<TopKGpu, 4>()},
  };
}

}  // namespace graphkit
