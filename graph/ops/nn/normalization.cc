// Batch norm, softmax and local response normalisation.
#include <cmath>
#include <numeric>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/cpu/reduce.h"
#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

enum BatchNormInput : uint8_t { kX, kScale, kOffset, kMean, kVariance };

int ChannelAxis(const ShapeContext& c) {
  return IsChannelsFirst(c.attrs()) ? 1 : c.shape(kX).rank() - 1;
}

// While training, the running statistics count only as far as the averaging factor leaves them.
bool ReadsStatistics(const ShapeContext& c) {
  return !c.attr<bool>("is_training") || c.attr<float>("exponential_avg_factor") != 1;
}

template <int kOutputs>
absl::StatusOr<Shapes> BatchNormShape(const ShapeContext& c) {
  const Shape& x = c.shape(kX);
  GRAPHKIT_REQUIRE(!x.has_rank() || x.rank() == 4 || x.rank() == 5,
                   "the input must have rank 4 or 5, not shape ", x);
  Shape channels = {x.has_rank() ? x[ChannelAxis(c)] : kUnknownDim};
  for (int i = kScale; i <= (ReadsStatistics(c) ? kVariance : kOffset); ++i) {
    const std::optional<Shape> merged = MergeShapes(c.shape(i), channels);
    GRAPHKIT_REQUIRE(merged, "input ", i, " must have shape ", channels, ", not ", c.shape(i));
    channels = *merged;
  }
  const Shape y = x.has_rank() ? WithDim(x, ChannelAxis(c), channels[0]) : x;
  Shapes shapes = {y, channels, channels, channels, channels, Shape{}};
  shapes.resize(kOutputs);
  return shapes;
}

// Puts the batch's own statistics in outputs 3 and 4, and the updated running ones in 1 and 2.
absl::Status MeasureBatch(const KernelContext& c, const Shape& per_channel) {
  const Tensor& x = c.input(kX);
  absl::InlinedVector<bool, 5> reduced(x.rank(), true);
  reduced[ChannelAxis(c)] = false;
  GRAPHKIT_RETURN_IF_ERROR(cpu::Reduce(Reduction::kMean, x, reduced, c.output(3), c.scratch()));
  cpu::Apply(ScalarFunction::kSquaredDifference, x, c.output(3).Reshape(per_channel), c.output());
  GRAPHKIT_RETURN_IF_ERROR(
      cpu::Reduce(Reduction::kMean, c.output(), reduced, c.output(4), c.scratch()));

  const int64_t channels = per_channel.num_elements();
  const float factor = c.attr<float>("exponential_avg_factor");
  const float count = static_cast<float>(x.size()) / static_cast<float>(channels);
  for (const int statistic : {kMean, kVariance}) {
    const float unbias = statistic == kVariance ? count / std::max(count - 1, 1.0F) : 1;
    for (int64_t i = 0; i < channels; ++i) {
      const float old = factor == 1 ? 0 : c.input(statistic).data<float>()[i];
      c.output(statistic - 2).mutable_data<float>()[i] =
          (1 - factor) * old + factor * unbias * c.output(statistic).data<float>()[i];
    }
  }
  return absl::OkStatus();
}

absl::Status BatchNormCpu(const KernelContext& c) {
  const int axis = ChannelAxis(c);
  const int64_t channels = c.shape(kX)[axis];
  const Shape per_channel = WithDim(Dims(c.shape(kX).rank(), 1), axis, channels);
  if (c.attr<bool>("is_training")) {
    GRAPHKIT_RETURN_IF_ERROR(MeasureBatch(c, per_channel));
  } else {
    for (int i = 1; i <= 4; ++i) Copy(c.input(i % 2 == 1 ? kMean : kVariance), c.output(i));
  }
  if (c.num_outputs() > 5) FillWithZeros(c.output(5));

  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor gain, c.scratch().Take(DType::kFloat32, per_channel));
  const float epsilon = c.attr<float>("epsilon");
  std::ranges::transform(
      c.input(kScale).data<float>(), c.output(4).data<float>(), gain.mutable_data<float>().begin(),
      [epsilon](float scale, float variance) { return scale / std::sqrt(variance + epsilon); });
  cpu::Apply(ScalarFunction::kSub, c.input(kX), c.output(3).Reshape(per_channel), c.output());
  cpu::Apply(ScalarFunction::kMul, c.output(), gain, c.output());
  cpu::Apply(ScalarFunction::kAdd, c.output(), c.input(kOffset).Reshape(per_channel), c.output());
  return absl::OkStatus();
}

absl::Status BatchNormGpu(const KernelContext& c) {
  using enum ScalarFunction;
  for (int i = 1; i <= 4; ++i) Copy(c.input(i % 2 == 1 ? kMean : kVariance), c.output(i));
  if (c.num_outputs() > 5) FillWithZeros(c.output(5));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor gain, c.scratch().Take(DType::kFloat32, c.shape(kMean)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor shift, c.scratch().Take(DType::kFloat32, c.shape(kMean)));
  gpu::EnqueueMap(kBatchNormGain, {&c.input(kScale), &c.input(kVariance)}, gain,
                  c.attr<float>("epsilon"));
  gpu::EnqueueMap(kMul, {&c.input(kMean), &gain}, shift);
  gpu::EnqueueMap(kSub, {&c.input(kOffset), &shift}, shift);
  const gpu::Lines lines = gpu::LinesOf(c.input(kX), ChannelAxis(c), ChannelAxis(c) + 1);
  gpu::Enqueue(gpu::EpilogueTask{.dtype = lines.dtype,
                                 .count = c.output().size(),
                                 .channels = lines.size,
                                 .inner = lines.inner,
                                 .activation = kIdentity},
               {&c.output(), &c.input(kX), &gain, &shift});
  return absl::OkStatus();
}

template <int kOutputs>
Op BatchNorm(absl::string_view name) {
  const auto on_gpu = [](const ShapeContext& c, const Tensors&,
                         const Target&) -> absl::StatusOr<Kernel> {
    if (c.attr<bool>("is_training")) return Unimplemented("the GPU kernel does not train");
    GRAPHKIT_RETURN_IF_ERROR(gpu::ExpectFloats(c.dtype(kX)));
    return Kernel{.run = BatchNormGpu};
  };
  return {.name = name,
          .shape = BatchNormShape<kOutputs>,
          .cpu = BatchNormCpu,
          .widens_half = true,
          .gpu = {.prepare = on_gpu},
          .traits = {.kind = OpKind::kBatchNorm, .layout = LayoutRule::kImage}};
}

absl::StatusOr<Shapes> SoftmaxShape(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(c.shape(0) != Shape{}, "the logits must not be a scalar");
  return SameShape(c);
}

// Calls visit(input row, output row) for each run along the last axis.
template <typename T, typename Visit>
void ForEachLastAxis(const KernelContext& c, Visit visit) {
  const absl::Span<const T> x = c.input(0).data<T>();
  const absl::Span<T> out = c.output().mutable_data<T>();
  const int64_t size = c.shape(0)[-1];
  for (int64_t at = 0; at < std::ssize(x); at += size)
    visit(x.subspan(at, size), out.subspan(at, size));
}

template <bool kLog>
absl::Status SoftmaxCpu(const KernelContext& c) {
  if (!kLog && c.dtype(0) == DType::kFloat32) {
    cpu::Softmax(c.input(0), c.output());
    return absl::OkStatus();
  }
  return Dispatch<FloatTypes>(c.dtype(0), [&]<typename T>() {
    ForEachLastAxis<T>(c, [](absl::Span<const T> x, absl::Span<T> out) {
      // The largest adds exactly 1, which would swallow a sum of small terms.
      const T& largest = *std::ranges::max_element(x);
      double rest = std::isfinite(largest) ? 0 : NAN;
      for (const T& logit : x) rest += &logit != &largest ? std::exp(logit - largest) : 0;
      const double sum = 1 + rest;
      const double log_sum = std::log1p(rest);
      std::ranges::transform(x, out.begin(), [&](T logit) {
        return static_cast<T>(kLog ? logit - largest - log_sum : std::exp(logit - largest) / sum);
      });
    });
  });
}

template <bool kLog>
Op Softmax(absl::string_view name) {
  const auto on_gpu = [](const ShapeContext& c, const Tensors&,
                         const Target&) -> absl::StatusOr<Kernel> {
    GRAPHKIT_RETURN_IF_ERROR(gpu::ExpectFloats(c.dtype(0)));
    const gpu::SoftmaxTask task = {.dtype = c.dtype(0),
                                   .rows = c.input(0).size() / c.shape(0)[-1],
                                   .size = c.shape(0)[-1],
                                   .takes_log = kLog};
    return Kernel{.run = [task](const KernelContext& k) {
      return gpu::Enqueue(task, {&k.output(), &k.input(0)}), absl::OkStatus();
    }};
  };
  return {.name = name,
          .shape = SoftmaxShape,
          .cpu = SoftmaxCpu<kLog>,
          .widens_half = true,
          .gpu = {.prepare = on_gpu},
          .traits = {.kind = kLog ? OpKind::kOther : OpKind::kSoftmax}};
}

absl::StatusOr<Shapes> LrnShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.WithRank(0, 4, "the input"));
  GRAPHKIT_REQUIRE(c.attr<int64_t>("depth_radius") >= 0, "depth_radius must not be negative");
  return Shapes{x};
}

absl::Status LrnCpu(const KernelContext& c) {
  const int64_t radius = std::min(c.attr<int64_t>("depth_radius"), c.shape(0)[-1]);
  const float bias = c.attr<float>("bias");
  const float alpha = c.attr<float>("alpha");
  const float beta = c.attr<float>("beta");
  ForEachLastAxis<float>(c, [&](absl::Span<const float> x, absl::Span<float> out) {
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t first = std::max<int64_t>(0, i - radius);
      const absl::Span<const float> near = x.subspan(first, i + radius + 1 - first);
      out[i] = x[i] * std::pow(bias + alpha * std::inner_product(near.begin(), near.end(),
                                                                 near.begin(), 0.0F),
                               -beta);
    }
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> NormalizationOps() {
  return {
      BatchNorm<5>("FusedBatchNorm"),
      BatchNorm<5>("FusedBatchNormV2"),
      BatchNorm<6>("FusedBatchNormV3"),
      {.name = "LRN", .shape = LrnShape, .cpu = LrnCpu, .widens_half = true},
      Softmax<true>("LogSoftmax"),
      Softmax<false>("Softmax"),
  };
}

}  // namespace graphkit
