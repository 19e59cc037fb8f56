#include "graphkit/kernels/cpu/quantized.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/depthwise_row.h"
#include "graphkit/kernels/cpu/quantized_direct.h"
#include "graphkit/kernels/cpu/window_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/quantized.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "graphkit/kernels/cpu/requantize-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86

const uint8_t* BytesOf(const Tensor& x) { return reinterpret_cast<const uint8_t*>(x.bytes()); }

void Center(const uint8_t* from, int64_t count, int32_t sign_bit, int32_t zero_point, float* to) {
  const Ints zero = hn::Set(kInts, zero_point + sign_bit);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Ints centered = hn::Sub(LoadUnsigned(from + i, count - i, sign_bit), zero);
    StoreSome(hn::ConvertTo(kFloats, centered), to + i, count - i);
  }
}

template <typename Rescale>
void Requantize(const float* sums, int64_t pixels, int64_t channels,
                absl::Span<const Rescaler> rescalers, const Requantization& to, uint8_t* out) {
  const ByteWriter write(to);
  for (int64_t c = 0; c < channels; c += kLanes) {
    const Rescale rescale(rescalers[c / kLanes]);
    for (int64_t at = c; at < pixels * channels; at += channels)
      write(rescale(hn::ConvertTo(kInts, LoadSome(sums + at, channels - c))), out + at,
            channels - c);
  }
}

// It is the kernel for floats, a row at a time. Sums of so few products are exact in float32.
absl::StatusOr<Routine> DepthwiseFor(const QuantizedLayer& layer) {
  const Window& window = layer.window;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor stored, layer.filter.Permute({1, 2, 3, 0}).Clone());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor filter, Tensor::Allocate(DType::kFloat32, stored.shape()));
  Center(BytesOf(stored), stored.size(), SignBitOf(stored.dtype()), layer.filter_zero,
         filter.mutable_data<float>().data());
  WeightCache cache;
  GRAPHKIT_ASSIGN_OR_RETURN(const DepthwiseRow convolve, DepthwiseRowOf(window, filter, {}, cache));
  const auto rescalers = RescalersOf(layer.output.factors, layer.bias, window.out_channels);
  const auto requantize = PositiveRescaling::Suits(layer.output) ? Requantize<PositiveRescaling>
                                                                 : Requantize<Rescaling>;
  const auto run = [=](const Tensor& input, const Tensor& /*b*/, const Tensor& output,
                       Scratch& scratch) {
    const int64_t in_row = window.axes[1].input * window.in_channels;
    const int64_t out_row = window.axes[1].output * window.out_channels;
    const auto read = [&](int64_t row, float* to) {
      Center(BytesOf(input) + row * in_row, in_row, SignBitOf(layer.input_dtype), layer.input_zero,
             to);
    };
    const auto write = [&](const float* ring, int64_t mask, int64_t row, float* spare) {
      convolve(ring, mask, row % window.axes[0].output, spare);
      requantize(spare, window.axes[1].output, window.out_channels, rescalers, layer.output,
                 reinterpret_cast<uint8_t*>(output.mutable_bytes()) + row * out_row);
    };
    return ThroughRings(window, scratch, read, write);
  };
  return Routine{.run = run, .implementation = "int8 depthwise"};
}

void AddRange(const Tensor& a, const Addend& of_a, const Tensor& b, const Addend& of_b,
              const Requantization& to, const Tensor& out, int64_t begin, int64_t end) {
  const auto for_all = [](Multiplier factor, int32_t bias) {
    Rescaler rescaler;
    for (int64_t lane = 0; lane < kLanes; ++lane) rescaler.Set(lane, factor, bias);
    return rescaler;
  };
  const int32_t sign_a = SignBitOf(a.dtype());
  const int32_t sign_b = SignBitOf(b.dtype());
  constexpr int32_t kUnit = 1 << Addend::kHeadroom;
  const Rescaling rescale_a(for_all(of_a.factor, -(of_a.zero_point + sign_a) * kUnit));
  const Rescaling rescale_b(for_all(of_b.factor, -(of_b.zero_point + sign_b) * kUnit));
  const Rescaling rescale(for_all(to.factors[0], 0));
  const ByteWriter write(to);
  const uint8_t* from_a = BytesOf(a);
  const uint8_t* from_b = BytesOf(b);
  auto* bytes = reinterpret_cast<uint8_t*>(out.mutable_bytes());
  for (int64_t i = begin; i < end; i += kLanes) {
    const Ints x = hn::ShiftLeft<Addend::kHeadroom>(LoadUnsigned(from_a + i, end - i, sign_a));
    const Ints y = hn::ShiftLeft<Addend::kHeadroom>(LoadUnsigned(from_b + i, end - i, sign_b));
    write(rescale(hn::Add(rescale_a(x), rescale_b(y))), bytes + i, end - i);
  }
}

void EncodeRange(const float* steps, const Requantization& to, uint8_t* out, int64_t size) {
  const ByteWriter write(to);
  // The conversion truncates, and the last number below a half cannot carry one that is as near.
  const V half = All(std::nextafter(0.5F, 0.0F));
  for (int64_t i = 0; i < size; i += kLanes) {
    const V x = Clamp(LoadSome(steps + i, size - i), All(-1e6), All(1e6));
    const V nudged = hn::IfThenZeroElse(hn::IsNaN(x), hn::Add(x, hn::CopySignToAbs(half, x)));
    write(hn::ConvertTo(kInts, nudged), out + i, size - i);
  }
}

#else

void EncodeRange(const float* /*steps*/, const Requantization& /*to*/, uint8_t* /*out*/,
                 int64_t /*size*/) {
  GRAPHKIT_CHECK(kIsWide);
}

absl::StatusOr<Routine> DepthwiseFor(const QuantizedLayer& /*layer*/) {
  return Unimplemented("it needs AVX2");
}

void AddRange(const Tensor& /*a*/, const Addend& /*of_a*/, const Tensor& /*b*/,
              const Addend& /*of_b*/, const Requantization& /*to*/, const Tensor& /*out*/,
              int64_t /*begin*/, int64_t /*end*/) {
  GRAPHKIT_CHECK(kIsWide);
}

#endif

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(AddRange);
HWY_EXPORT(DepthwiseFor);
HWY_EXPORT(EncodeRange);

bool SuitsQuantizedConvolution(const Window& window) {
  constexpr int64_t kMostExactTaps = (1 << 24) / (255 * 255);
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.pad_before >= 0 && axis.pad_after >= 0 && axis.output > 0;
  };
  if (GemmLanes() == 0 || !std::ranges::all_of(window.axes, is_plain)) return false;
  if (window.groups == 1) return CanWriteOutPadding(window);
  return SuitsDepthwiseRow(window, {}) &&
         window.axes[0].size * window.axes[1].size <= kMostExactTaps;
}

absl::StatusOr<Routine> QuantizedConvolution(const QuantizedLayer& layer, bool allows_vnni) {
  return layer.window.groups == 1 ? QuantizedDirect(layer, allows_vnni)
                                  : HWY_DYNAMIC_DISPATCH(DepthwiseFor)(layer);
}

void EncodeBytes(const Tensor& steps, const Requantization& to, const Tensor& out) {
  ParallelFor(out.size(), 1, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(EncodeRange)(steps.data<float>().data() + begin, to,
                                      reinterpret_cast<uint8_t*>(out.mutable_bytes()) + begin,
                                      end - begin);
  });
}

void AddQuantized(const Tensor& a, const Addend& of_a, const Tensor& b, const Addend& of_b,
                  const Requantization& to, const Tensor& out) {
  ParallelFor(out.size(), 2, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(AddRange)(a, of_a, b, of_b, to, out, begin, end);
  });
}

}  // namespace graphkit::cpu
#endif
