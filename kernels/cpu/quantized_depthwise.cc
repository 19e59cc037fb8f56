// The input is read where it is. For each row of the output, a table says which pixel each tap of
// each window falls on, and all the channels share that table.
#include "graphkit/kernels/cpu/quantized_depthwise.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/onednn.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/quantized_depthwise.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "graphkit/kernels/cpu/requantize-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86

// How many windows are summed side by side. It divides the widths of most images.
constexpr int64_t kPixels = 7;

template <typename Byte, bool kHasVnni>
class Depthwise {
 public:
  static absl::StatusOr<Routine> Make(QuantizedLayer layer) {
    GRAPHKIT_ASSIGN_OR_RETURN(layer.filter, layer.filter.Contiguous());
    const auto run = [depthwise = std::make_shared<Depthwise>(layer)](
                         const Tensor& input, const Tensor& /*b*/, const Tensor& output,
                         Scratch& /*scratch*/) {
      depthwise->Run(input, output);
      return absl::OkStatus();
    };
    return Routine{.run = run, .implementation = "int8 depthwise"};
  }

  // The input keeps its zero point, whose share of the sums goes into the bias.
  explicit Depthwise(const QuantizedLayer& layer)
      : window_(layer.window),
        channels_(window_.out_channels),
        taps_(window_.axes[0].size * window_.axes[1].size),
        output_(layer.output),
        padding_(channels_, static_cast<Byte>(layer.input_zero)),
        weights_(RoundUp(channels_, kLanes) * taps_) {
    const auto* from = reinterpret_cast<const uint8_t*>(layer.filter.bytes());
    const int32_t sign_bit = SignBitOf(layer.filter.dtype());
    std::vector<int32_t> bias = layer.bias.empty() ? std::vector<int32_t>(channels_) : layer.bias;
    for (int64_t c = 0; c < channels_; ++c) {
      int64_t total = 0;
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const int32_t weight = (*from++ ^ sign_bit) - sign_bit - layer.filter_zero;
        weights_[(c / kLanes * taps_ + tap) * kLanes + c % kLanes] = weight & 0xffff;
        total += weight;
      }
      bias[c] = static_cast<int32_t>(bias[c] - layer.input_zero * total);
    }
    rescalers_ = RescalersOf(output_.factors, bias, channels_);
  }

 private:
  // By group of kPixels windows, then by tap, and then by window.
  using Table = std::vector<const Byte*>;

  void Fill(Table& table, const Byte* image, int64_t y) const {
    const WindowAxis down = window_.axes[0];
    const WindowAxis across = window_.axes[1];
    auto entry = table.begin();
    for (int64_t x = 0; x < across.output; x += kPixels) {
      for (int64_t i = 0; i < down.size; ++i) {
        const int64_t row = y * down.stride + i * down.dilation - down.pad_before;
        const uint64_t width = row >= 0 && row < down.input ? across.input : 0;
        for (int64_t j = 0; j < across.size; ++j) {
          int64_t column = x * across.stride + j * across.dilation - across.pad_before;
#pragma GCC unroll 7
          for (int64_t p = 0; p < kPixels; ++p, column += across.stride)
            *entry++ = static_cast<uint64_t>(column) < width
                           ? image + (row * across.input + column) * channels_
                           : padding_.data();
        }
      }
    }
  }

  // One vector of channels, from `c` on, for a whole row.
  template <typename Rescale, bool kIsWhole>
  void Convolve(const Table& table, int64_t c, uint8_t* out) const {
    const int64_t count = kIsWhole ? kLanes : channels_ - c;
    const int64_t pitch = channels_;
    const int64_t taps = taps_;
    const int32_t* weights = weights_.data() + c * taps;
    const Rescale rescale(rescalers_[c / kLanes]);
    const ByteWriter write(output_);
    const Byte* const* pixels = table.data();
    for (int64_t rest = window_.axes[1].output; rest > 0; rest -= kPixels) {
      std::array<Ints, kPixels> sums;
#pragma GCC unroll 7
      for (Ints& sum : sums) sum = hn::Zero(kInts);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const Ints weight = hn::LoadU(kInts, weights + tap * kLanes);
#pragma GCC unroll 7
        for (Ints& sum : sums)
          sum = AddPairs<kHasVnni>(sum, LoadBytes(*pixels++ + c, count), weight);
      }
#pragma GCC unroll 7
      for (int64_t p = 0; p < kPixels; ++p, out += pitch) {
        if (p < rest) write(rescale(sums[p]), out + c, count);
      }
    }
  }

  template <typename Rescale>
  void ConvolveRow(const Table& table, uint8_t* out) const {
    int64_t c = 0;
    for (; c + kLanes <= channels_; c += kLanes) Convolve<Rescale, true>(table, c, out);
    if (c < channels_) Convolve<Rescale, false>(table, c, out);
  }

  void Run(const Tensor& input, const Tensor& output) const {
    const int64_t height = window_.axes[0].output;
    const int64_t width = window_.axes[1].output;
    const auto* images = reinterpret_cast<const Byte*>(input.bytes());
    auto* out = reinterpret_cast<uint8_t*>(output.mutable_bytes());
    const auto convolve = is_positive_ ? &Depthwise::ConvolveRow<PositiveRescaling>
                                       : &Depthwise::ConvolveRow<Rescaling>;
    ParallelFor(window_.batch * height, 4 * width * channels_, [&](int64_t row, int64_t end) {
      Table table(RoundUp(width, kPixels) * taps_);
      for (; row < end; ++row) {
        Fill(table, images + row / height * (input.size() / window_.batch), row % height);
        (this->*convolve)(table, out + row * width * channels_);
      }
    });
  }

  const Window window_;
  const int64_t channels_, taps_;
  const Requantization output_;
  const bool is_positive_ = PositiveRescaling::Suits(output_);
  const std::vector<Byte> padding_;  // A pixel of zero points.
  std::vector<int32_t> weights_;     // Each is a pair of int16, of which the second is 0.
  std::vector<Rescaler> rescalers_;
};

absl::StatusOr<Routine> DepthwiseFor(const QuantizedLayer& layer, bool allows_vnni) {
  const bool has_vnni = allows_vnni && onednn::HasVnni(kLanes);
  if (layer.input_dtype == DType::kInt8)
    return has_vnni ? Depthwise<int8_t, true>::Make(layer) : Depthwise<int8_t, false>::Make(layer);
  return has_vnni ? Depthwise<uint8_t, true>::Make(layer) : Depthwise<uint8_t, false>::Make(layer);
}

#else

absl::StatusOr<Routine> DepthwiseFor(const QuantizedLayer& /*layer*/, bool /*allows_vnni*/) {
  return Unimplemented("it needs AVX2");
}

#endif

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(DepthwiseFor);

absl::StatusOr<Routine> QuantizedDepthwise(const QuantizedLayer& layer, bool allows_vnni) {
  return HWY_DYNAMIC_DISPATCH(DepthwiseFor)(layer, allows_vnni);
}

}  // namespace graphkit::cpu
#endif
