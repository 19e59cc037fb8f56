#include "graphkit/kernels/cpu/quantized.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/quantized_depthwise.h"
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

Rescaler ForAll(Multiplier factor, int32_t bias) {
  Rescaler rescaler;
  for (int64_t lane = 0; lane < kLanes; ++lane) rescaler.Set(lane, factor, bias);
  return rescaler;
}

// Reads an operand of a sum.
class Term {
 public:
  HWY_INLINE Term(const Tensor& x, const Addend& addend)
      : bytes_(reinterpret_cast<const uint8_t*>(x.bytes())),
        sign_bit_(hn::Set(kInts, SignBitOf(x.dtype()))),
        zero_(hn::Set(kInts, addend.zero_point + SignBitOf(x.dtype()))),
        is_halved_(addend.factor.mantissa == 1 << 30 && addend.factor.shift == 0),
        rescale_(ForAll(addend.factor, 0)) {}

  HWY_INLINE Ints At(int64_t i, int64_t count) const {
    const Ints x = hn::Sub(hn::Xor(LoadBytes(bytes_ + i, count), sign_bit_), zero_);
    return is_halved_ ? hn::ShiftLeft<Addend::kHeadroom - 1>(x)
                      : rescale_(hn::ShiftLeft<Addend::kHeadroom>(x));
  }

 private:
  const uint8_t* bytes_;
  Ints sign_bit_, zero_;
  bool is_halved_;  // The one with the larger scale is.
  Rescaling rescale_;
};

template <typename Rescale>
void AddTerms(const Term a, const Term b, const Requantization& to, uint8_t* out, int64_t begin,
              int64_t end) {
  const Rescale rescale(ForAll(to.factors[0], 0));
  const ByteWriter write(to);
  for (int64_t i = begin; i < end; i += kLanes)
    write(rescale(hn::Add(a.At(i, end - i), b.At(i, end - i))), out + i, end - i);
}

void AddRange(const Tensor& a, const Addend& of_a, const Tensor& b, const Addend& of_b,
              const Requantization& to, const Tensor& out, int64_t begin, int64_t end) {
  const auto add = PositiveRescaling::Suits(to) ? AddTerms<PositiveRescaling> : AddTerms<Rescaling>;
  add({a, of_a}, {b, of_b}, to, reinterpret_cast<uint8_t*>(out.mutable_bytes()), begin, end);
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
HWY_EXPORT(EncodeRange);

bool SuitsQuantizedConvolution(const Window& window) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.pad_before >= 0 && axis.pad_after >= 0 && axis.output > 0;
  };
  if (GemmLanes() == 0 || !std::ranges::all_of(window.axes, is_plain)) return false;
  constexpr int64_t kMostTaps = 256;
  const bool is_depthwise = window.groups == window.in_channels &&
                            window.groups == window.out_channels &&
                            window.axes[0].size * window.axes[1].size <= kMostTaps;
  return (window.groups == 1 || is_depthwise) && CanWriteOutPadding(window);
}

absl::StatusOr<Routine> QuantizedConvolution(const QuantizedLayer& layer, bool allows_vnni) {
  return layer.window.groups == 1 ? QuantizedDirect(layer, allows_vnni)
                                  : QuantizedDepthwise(layer, allows_vnni);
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
