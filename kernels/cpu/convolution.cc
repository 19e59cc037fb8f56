#include "graphkit/kernels/cpu/convolution.h"

#include <mutex>

#include "absl/strings/match.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/depthwise_row.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/cpu/onednn.h"
#include "graphkit/kernels/cpu/strided_element.h"
#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/cpu/winograd_guard.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::cpu {
namespace {

using onednn::Layout;
using onednn::Primitive;

enum class Direction : uint8_t { kForward, kTransposed };

// Both directions walk the same taps, and differ only in which side they add to.
template <typename T>
void ConvolveInLoops(const Window& window, Direction direction, const Tensor& input,
                     const Tensor& filter, const Tensor& output) {
  const Tensor x = window.ByPosition(input);
  const Tensor y = window.ByPosition(output);
  const absl::Span<const T> weights = filter.data<T>();
  const int64_t group_in = window.in_channels / window.groups;
  const int64_t group_out = window.out_channels / window.groups;
  FillWithZeros(direction == Direction::kForward ? output : input);
  if (x.size() == 0 || y.size() == 0) return;
  ParallelFor(window.batch, y.size(), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin * y.dim(1); item < end * y.dim(1); ++item) {
      const int64_t n = item / y.dim(1);
      const int64_t to = item % y.dim(1);
      window.ForEachTap(to, [&](int64_t from, int64_t tap) {
        for (int64_t o = 0; o < window.out_channels; ++o) {
          for (int64_t i = 0; i < group_in; ++i) {
            const T weight = weights[(tap * group_in + i) * window.out_channels + o];
            T& in = At<T>(x, n, from, o / group_out * group_in + i);
            T& out = At<T>(y, n, to, o);
            direction == Direction::kForward ? out += weight* in : in += weight * out;
          }
        }
      });
    }
  });
}

Routine LoopRoutine(const Window& window, Direction direction) {
  const auto run = [=](const Tensor& from, const Tensor& filter, const Tensor& to, Scratch&) {
    const bool forward = direction == Direction::kForward;
    return Dispatch<Types<float, double, int32_t>>(from.dtype(), [&]<typename T>() {
      ConvolveInLoops<T>(window, direction, forward ? from : to, filter, forward ? to : from);
    });
  };
  return {.run = run, .implementation = "loops"};
}

// TensorFlow's filter, with its axes in oneDNN's order: [groups,] output, input, spatial.
Layout PlainFilterLayout(const Window& window) {
  const auto spatial = static_cast<int64_t>(window.axes.size());
  Dims dims = window.filter_shape().dims();
  Dims order = {spatial + 1, spatial};
  if (window.groups > 1) {
    dims.back() = window.groups;
    dims.push_back(window.out_channels / window.groups);
    order = {spatial + 1, spatial + 2, spatial};
  }
  for (int64_t axis = 0; axis < spatial; ++axis) order.push_back(axis);
  return onednn::LayoutOf(Tensor::Abstract({DType::kFloat32, dims}).Permute(order));
}

dnnl::primitive_attr AttributesFor(const Epilogue& epilogue) {
  dnnl::post_ops ops;
  if (epilogue.adds_residual) ops.append_sum();
  dnnl::primitive_attr attributes = onednn::Attributes();
  attributes.set_post_ops(ops);
  return attributes;
}

// The convolution itself, and the reorder that puts a filter in the layout that it prefers.
struct Primitives {
  absl::Status Pack(const Tensor& filter, const Tensor& packed, Scratch& scratch) const {
    return reorder.Run({{DNNL_ARG_FROM, filter.bytes()}, {DNNL_ARG_TO, packed.mutable_bytes()}},
                       scratch);
  }

  Primitive convolution;
  Primitive reorder;
  Shape packed_shape;
};

absl::StatusOr<Primitives> MakePrimitives(const Window& window, Direction direction,
                                          const Epilogue& epilogue) {
  if (!onednn::Suits(window)) return Unimplemented("the window does not suit oneDNN");
  Primitives made;
  GRAPHKIT_RETURN_IF_ERROR(onednn::Guard([&] {
    using Tag = dnnl::memory::format_tag;
    const onednn::Sliding s(window);
    const Layout input = onednn::InputLayout(window);
    const Layout output = onednn::OutputLayout(window);
    const Layout plain = PlainFilterLayout(window);
    const Layout filter(onednn::DimsOf(plain), onednn::kFloat, Tag::any);
    const Layout bias = epilogue.bias.is_null() ? Layout() : onednn::LayoutOf(epilogue.bias);
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const auto kind = direction == Direction::kForward ? dnnl::prop_kind::forward_inference
                                                       : dnnl::prop_kind::forward_training;
    const auto forward = onednn::Describe<dnnl::convolution_forward>(
        AttributesFor(epilogue), kind, kDirect, input, filter, bias, output, s.strides, s.gaps,
        s.before, s.after);
    made.convolution =
        direction == Direction::kForward
            ? Primitive(forward)
            : Primitive(onednn::DescribeTransposed(forward, kDirect, input, filter, output,
                                                   s.strides, s.gaps, s.before, s.after));
    const Layout packed = made.convolution.layout(DNNL_ARG_WEIGHTS);
    made.reorder = Primitive(dnnl::reorder::primitive_desc(
        onednn::Engine(), plain, onednn::Engine(), packed, onednn::Attributes()));
    made.packed_shape = {static_cast<int64_t>(packed.get_size())};
  }));
  return made;
}

absl::StatusOr<Routine> UnfusedRoutine(DType dtype, const Window& window, Direction direction) {
  if (dtype != DType::kFloat32) return LoopRoutine(window, direction);
  const absl::StatusOr<Primitives> made = MakePrimitives(window, direction, {});
  if (absl::IsUnimplemented(made.status())) return LoopRoutine(window, direction);
  GRAPHKIT_RETURN_IF_ERROR(made.status());
  const bool forward = direction == Direction::kForward;
  const auto run = [forward, p = *made](const Tensor& from, const Tensor& filter, const Tensor& to,
                                        Scratch& scratch) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor packed, scratch.Take(DType::kUInt8, p.packed_shape));
    GRAPHKIT_RETURN_IF_ERROR(p.Pack(filter, packed, scratch));
    return p.convolution.Run({{forward ? DNNL_ARG_SRC : DNNL_ARG_DIFF_DST, from.bytes()},
                              {DNNL_ARG_WEIGHTS, packed.bytes()},
                              {forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_SRC, to.mutable_bytes()}},
                             scratch);
  };
  return Routine{
      .run = run, .implementation = made->convolution.implementation(), .flops = window.flops()};
}

absl::StatusOr<Tensor> ScaleAndPack(const Primitives& primitives, const Tensor& filter,
                                    const Tensor& scale) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor scaled, filter.Clone());
  if (!scale.is_null()) Apply(ScalarFunction::kMul, scaled, scale, scaled);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor packed,
                            Tensor::Allocate(DType::kUInt8, primitives.packed_shape));
  Scratch scratch;
  GRAPHKIT_RETURN_IF_ERROR(primitives.Pack(scaled, packed, scratch));
  return packed;
}

absl::StatusOr<Routine> FusedByOneDnn(const Window& window, const Tensor& filter,
                                      const Epilogue& epilogue, WeightCache& cache) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Primitives made,
                            MakePrimitives(window, Direction::kForward, epilogue));
  const Primitive& convolution = made.convolution;
  if (absl::StartsWith(convolution.implementation(), "ref")) {
    return Unimplemented("oneDNN has only its reference kernel for this");
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor dense, filter.IsContiguous() ? filter : filter.Clone());
  dense = dense.Reshape(window.filter_shape());
  GRAPHKIT_ASSIGN_OR_RETURN(
      const WeightCache::Packed packed,
      cache.Get(Cat("oneDNN ", onednn::LayoutId(convolution.layout(DNNL_ARG_WEIGHTS))),
                {&dense, &epilogue.scale},
                [&] { return ScaleAndPack(made, dense, epilogue.scale); }));

  const auto run = [convolution, packed, epilogue](const Tensor& input, const Tensor& residual,
                                                   const Tensor& output, Scratch& scratch) {
    // oneDNN adds to what the output already holds.
    if (epilogue.adds_residual && residual.bytes() != output.bytes()) Copy(residual, output);
    GRAPHKIT_RETURN_IF_ERROR(convolution.Run({{DNNL_ARG_SRC, input.bytes()},
                                              {DNNL_ARG_WEIGHTS, packed->bytes()},
                                              {DNNL_ARG_BIAS, epilogue.bias.bytes()},
                                              {DNNL_ARG_DST, output.mutable_bytes()}},
                                             scratch));
    // oneDNN could do this within the convolution, but its activations turn NaN into a number.
    Activate(epilogue.activation, epilogue.alpha, output);
    return absl::OkStatus();
  };
  return Routine{.run = run, .implementation = convolution.implementation()};
}

// For the windows that no fused kernel takes: the convolution, and then a pass for each other part.
absl::StatusOr<Routine> FusedInPasses(const Window& window, const Tensor& filter,
                                      const Epilogue& epilogue) {
  GRAPHKIT_ASSIGN_OR_RETURN(Routine routine,
                            UnfusedRoutine(DType::kFloat32, window, Direction::kForward));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, filter.Contiguous());
  routine.run = [=, convolve = routine.run](const Tensor& input, const Tensor& residual,
                                            const Tensor& output,
                                            Scratch& scratch) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor sums,
                              scratch.Take(DType::kFloat32, window.output_shape()));
    GRAPHKIT_RETURN_IF_ERROR(convolve(input.Reshape(window.input_shape()),
                                      dense.Reshape(window.filter_shape()), sums, scratch));
    Dims per_channel(window.channels_first ? window.axes.size() + 1 : 1, 1);
    per_channel[0] = window.out_channels;
    if (!epilogue.scale.is_null())
      Apply(ScalarFunction::kMul, sums, epilogue.scale.Reshape(per_channel), sums);
    if (!epilogue.bias.is_null())
      Apply(ScalarFunction::kAdd, sums, epilogue.bias.Reshape(per_channel), sums);
    if (epilogue.adds_residual)
      Apply(ScalarFunction::kAdd, sums, residual.Reshape(sums.shape()), sums);
    Activate(epilogue.activation, epilogue.alpha, sums);
    Copy(sums, output.Reshape(sums.shape()));
    return absl::OkStatus();
  };
  return routine;
}

// As channels_last.h wants it.
absl::StatusOr<Tensor> DenseFilter(const Window& window, const Tensor& filter) {
  if (filter.IsContiguous()) return filter.Reshape(window.filter_shape());
  if (filter.rank() == 2 && filter.Permute({1, 0}).IsContiguous()) return filter;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor copy, filter.Clone());
  return copy.Reshape(window.filter_shape());
}

// Stands in for Winograd's method. oneDNN comes first, since it rounds as the unfused op does. Most
// layers never need a stand-in, so its weights are packed on first use.
class WinogradFallback {
 public:
  explicit WinogradFallback(ConvolutionLayer layer) : layer_(std::move(layer)) {}

  absl::StatusOr<const Routine*> Get() {
    const std::lock_guard lock(mutex_);
    if (routine_.run) return &routine_;
    const Window& window = layer_.window;
    const Epilogue& epilogue = layer_.epilogue;
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor filter, DenseFilter(window, layer_.filter));
    WeightCache cache;
    absl::StatusOr<Routine> made = FusedByOneDnn(window, filter, epilogue, cache);
    if (absl::IsUnimplemented(made.status()))
      made = DirectConvolution(window, filter, epilogue, cache);
    GRAPHKIT_ASSIGN_OR_RETURN(routine_, std::move(made));
    return &routine_;
  }

 private:
  const ConvolutionLayer layer_;
  std::mutex mutex_;
  Routine routine_;
};

// The stand-in keeps the layer's own filter, which is often a view of the file, and not the copy.
absl::StatusOr<Routine> GuardedWinograd(const ConvolutionLayer& layer, const Tensor& filter,
                                        WeightCache& cache) {
  const Window& window = layer.window;
  const Epilogue& epilogue = layer.epilogue;
  GRAPHKIT_ASSIGN_OR_RETURN(const Routine winograd,
                            WinogradConvolution(window, filter, epilogue, cache));
  GRAPHKIT_ASSIGN_OR_RETURN(const WinogradGuard guard,
                            WinogradGuard::Make(window, filter, epilogue.scale));
  const auto fallback = std::make_shared<WinogradFallback>(layer);
  const auto run = [winograd, guard, fallback](const Tensor& input, const Tensor& residual,
                                               const Tensor& output,
                                               Scratch& scratch) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const bool is_admitted, guard.Admits(input, scratch));
    if (is_admitted) return winograd.run(input, residual, output, scratch);
    GRAPHKIT_ASSIGN_OR_RETURN(const Routine* direct, fallback->Get());
    return direct->run(input, residual, output, scratch);
  };
  return Routine{.run = run, .implementation = winograd.implementation};
}

bool SuitsOurKernels(const Window& window) {
  return GemmLanes() > 0 && !window.channels_first && onednn::Suits(window);
}

}  // namespace

absl::StatusOr<Routine> Convolution(DType dtype, const Window& window) {
  return UnfusedRoutine(dtype, window, Direction::kForward);
}

absl::StatusOr<Routine> TransposedConvolution(DType dtype, const Window& window) {
  return UnfusedRoutine(dtype, window, Direction::kTransposed);
}

absl::StatusOr<Routine> FusedConvolution(const Window& window, const Tensor& filter,
                                         const Epilogue& epilogue, WeightCache& cache) {
  if (SuitsOurKernels(window)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, DenseFilter(window, filter));
    absl::StatusOr<Routine> routine = DepthwiseConvolution(window, dense, epilogue, cache);
    if (absl::IsUnimplemented(routine.status()))
      routine = GuardedWinograd({window, filter, epilogue}, dense, cache);
    if (absl::IsUnimplemented(routine.status()))
      routine = DirectConvolution(window, dense, epilogue, cache);
    if (!absl::IsUnimplemented(routine.status())) return routine;
  }
  return OneDnnFusedConvolution(window, filter, epilogue, cache);
}

absl::StatusOr<Routine> OneDnnFusedConvolution(const Window& window, const Tensor& filter,
                                               const Epilogue& epilogue, WeightCache& cache) {
  absl::StatusOr<Routine> routine = FusedByOneDnn(window, filter, epilogue, cache);
  return absl::IsUnimplemented(routine.status()) ? FusedInPasses(window, filter, epilogue)
                                                 : routine;
}

bool SuitsExpandedDepthwise(const ConvolutionLayer& first, const ConvolutionLayer& second) {
  const auto suits = [](const ConvolutionLayer& layer) {
    return SuitsOurKernels(layer.window) && layer.window.axes.size() == 2;
  };
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.input == axis.output;
  };
  const Shape between = first.window.output_shape();
  if (!suits(first) || !suits(second) || first.epilogue.adds_residual || first.window.groups != 1 ||
      !std::ranges::all_of(first.window.axes, is_pointwise) ||
      between != second.window.input_shape() || !SuitsDepthwiseRow(second.window, second.epilogue))
    return false;
  // Where two threads meet, both expand the same rows.
  constexpr int64_t kFitsTheCache = 1 << 17;
  return between.num_elements() > kFitsTheCache &&
         between[0] * between[1] >= 4 * (second.window.axes[0].size - 1) * ThreadCount();
}

absl::StatusOr<Routine> ExpandedDepthwise(const ConvolutionLayer& first,
                                          const ConvolutionLayer& second, WeightCache& cache) {
  Window row = first.window;
  row.batch = 1;
  row.axes[0] = {.input = 1, .output = 1};
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor expansion, DenseFilter(row, first.filter));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor taps, DenseFilter(second.window, second.filter));
  GRAPHKIT_ASSIGN_OR_RETURN(const Routine expand_row,
                            DirectConvolution(row, expansion, first.epilogue, cache));
  return DepthwiseAfter(expand_row, second.window, taps, second.epilogue, cache);
}

}  // namespace graphkit::cpu
