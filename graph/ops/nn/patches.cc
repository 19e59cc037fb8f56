// Ops that slide a window over an image, and are too rare to need a vector kernel.
#include <limits>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

// These ops have channels last, and call their dilations rates.
absl::StatusOr<Window> WindowOfSize(const ShapeContext& c, const Dims& sizes) {
  Attrs attrs = c.attrs();
  attrs.Add("data_format", "NHWC");
  if (const Dims* rates = c.attrs().Find<Dims>("rates")) attrs.Add("dilations", *rates);
  return SlideWindow(attrs, c.shape(0), sizes);
}

// Calls visit(offset of an input pixel, position in the window, offset of the output pixel).
void ForEachPair(const Window& window, const Tensor& in, const Tensor& out,
                 absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) {
  if (out.size() == 0) return;
  const int64_t pixels_in = window.ByPosition(in).dim(1);
  const int64_t pixels_out = out.size() / out.dim(0) / out.dim(-1);
  ParallelFor(out.dim(0) * pixels_out, 8 * out.dim(-1), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      window.ForEachTap(i % pixels_out, [&](int64_t pixel, int64_t tap) {
        visit((i / pixels_out * pixels_in + pixel) * in.dim(-1), tap, i * out.dim(-1));
      });
    }
  });
}

template <int kRank>
absl::StatusOr<Window> PatchWindow(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims sizes, SpatialEntries(c.attrs(), "ksizes", kRank));
  GRAPHKIT_ASSIGN_OR_RETURN(Window window, WindowOfSize(c, sizes));
  for (const int64_t size : sizes) window.out_channels = MultiplySizes(window.out_channels, size);
  return window;
}

template <int kRank>
absl::Status PatchesCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Window window, PatchWindow<kRank>(c));
  const int64_t channels = window.in_channels;
  FillWithZeros(c.output());
  ForEachPair(window, c.input(0), c.output(), [&](int64_t from, int64_t tap, int64_t to) {
    CopyRun(c.input(0), from, c.output(), to + tap * channels, channels);
  });
  return absl::OkStatus();
}

absl::StatusOr<Window> DilationWindow(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, 3, "the filter"));
  GRAPHKIT_ASSIGN_OR_RETURN(Window window, WindowOfSize(c, {filter[0], filter[1]}));
  GRAPHKIT_REQUIRE(Compatible(filter[2], window.in_channels), "a filter of shape ", filter,
                   " does not suit the channels of ", c.shape(0));
  return window;
}

// The largest sum of a pixel and its weight.
absl::Status DilationCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Window window, DilationWindow(c));
  const int64_t channels = window.in_channels;
  return Dispatch<RealTypes>(c.dtype(0), [&]<typename T>() {
    const T* in = c.input(0).data<T>().data();
    const T* filter = c.input(1).data<T>().data();
    const absl::Span<T> out = c.output().mutable_data<T>();
    std::ranges::fill(out, std::numeric_limits<T>::lowest());
    ForEachPair(window, c.input(0), c.output(), [&](int64_t from, int64_t tap, int64_t to) {
      for (int64_t k = 0; k < channels; ++k)
        out[to + k] = std::max<T>(out[to + k], in[from + k] + filter[tap * channels + k]);
    });
  });
}

absl::StatusOr<Window> ArgmaxWindow(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims sizes, SpatialEntries(c.attrs(), "ksize", 4));
  return WindowOfSize(c, sizes);
}

// The second output has the offset of each maximum: the first, of equal ones.
absl::Status PoolWithArgmaxCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Window window, ArgmaxWindow(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor offsets,
                            c.scratch().Take(DType::kInt64, c.output().shape()));
  const absl::Span<int64_t> best = offsets.mutable_data<int64_t>();
  std::ranges::fill(best, -1);
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<RealTypes>(c.dtype(0), [&]<typename T>() {
    const T* in = c.input(0).data<T>().data();
    T* out = c.output().mutable_data<T>().data();
    ForEachPair(window, c.input(0), c.output(), [&](int64_t from, int64_t /*tap*/, int64_t to) {
      for (int64_t k = 0; k < window.in_channels; ++k) {
        if (best[to + k] >= 0 && !(in[from + k] > out[to + k])) continue;
        best[to + k] = from + k;
        out[to + k] = in[from + k];
      }
    });
  }));
  if (!c.attr<bool>("include_batch_in_index")) {
    for (int64_t& offset : best) offset %= c.shape(0).num_elements(1, 4);
  }
  return CastInto(offsets, c.output(1));
}

template <absl::StatusOr<Window> (*kWindow)(const ShapeContext&), int kOutputs = 1>
Op Sliding(absl::string_view name, decltype(Op::cpu) cpu) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Window window, kWindow(c));
    return Shapes(kOutputs, window.output_shape());
  };
  return {.name = name, .shape = shape, .cpu = cpu, .widens_half = true};
}

}  // namespace

std::vector<Op> PatchOps() {
  return {
      Sliding<DilationWindow>("Dilation2D", DilationCpu),
      Sliding<PatchWindow<4>>("ExtractImagePatches", PatchesCpu<4>),
      Sliding<PatchWindow<5>>("ExtractVolumePatches", PatchesCpu<5>),
      Sliding<ArgmaxWindow, 2>("MaxPoolWithArgmax", PoolWithArgmaxCpu),
  };
}

}  // namespace graphkit
