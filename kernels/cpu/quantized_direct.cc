// The processor multiplies two words of 32 bits and adds up their parts: four bytes with VNNI, and
// else two int16. So the input is first copied into such words, with its padding, and the rest is
// the same for both.
#include "graphkit/kernels/cpu/quantized_direct.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/onednn.h"
#include "graphkit/kernels/cpu/window_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/quantized_direct.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "graphkit/kernels/cpu/requantize-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86

constexpr int64_t kPanelVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
constexpr int kTileRows = 6;
constexpr int64_t kChunkTiles = 16;

// Sums that have left the registers.
struct Tile {
  const int32_t* at(int64_t i, int64_t vector) const { return sums + (vector * rows + i) * kLanes; }

  const int32_t* sums;
  int64_t rows, vectors;
  int64_t row, height, column;  // Of the part of the output that it is for.
};

// `Part` is what a word of the input holds: uint8_t or int16_t.
template <typename Part>
class Direct {
 public:
  static absl::StatusOr<Routine> Make(const QuantizedLayer& layer) {
    const auto direct = std::make_shared<Direct>(layer);
    GRAPHKIT_RETURN_IF_ERROR(direct->PackWeights(layer));
    const auto run = [direct](const Tensor& input, const Tensor& /*b*/, const Tensor& output,
                              Scratch& scratch) { return direct->Run(input, output, scratch); };
    return Routine{.run = run, .implementation = kPerWord == 4 ? "int8 vnni" : "int8"};
  }

  explicit Direct(const QuantizedLayer& layer)
      : window_(layer.window),
        words_(InWords(layer.window)),
        windows_(words_),
        rows_(window_.output_shape().num_elements() / window_.out_channels),
        depth_(words_.filter_shape().num_elements() / window_.out_channels),
        sign_bit_(SignBitOf(layer.input_dtype)),
        zero_(layer.input_zero + sign_bit_),
        output_(layer.output),
        is_positive_(PositiveRescaling::Suits(output_)) {}

 private:
  static constexpr int64_t kPerWord = 4 / sizeof(Part);

  static Window InWords(const Window& window) {
    Window words = window.Prepadded();
    words.in_channels = DivideUp(window.in_channels, kPerWord);
    return words;
  }

  // In panels. The input keeps its zero point, whose share of the sums goes into the bias.
  absl::Status PackWeights(const QuantizedLayer& layer) {
    const int64_t columns = window_.out_channels;
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor filter, layer.filter.Contiguous());
    GRAPHKIT_ASSIGN_OR_RETURN(weights_,
                              Tensor::Zeros(DType::kInt32, {RoundUp(columns, kLanes), depth_}));
    std::vector<int32_t> bias = layer.bias.empty() ? std::vector<int32_t>(columns) : layer.bias;
    const int32_t sign_bit = SignBitOf(filter.dtype());
    ParallelFor(columns, depth_, [&](int64_t column, int64_t end) {
      for (; column < end; ++column) {
        const int64_t left = column / kPanelWidth * kPanelWidth;
        const int64_t pitch = std::min(kPanelWidth, weights_.dim(0) - left) * kPerWord;
        const auto* from =
            reinterpret_cast<const uint8_t*>(filter.bytes()) + column * (filter.size() / columns);
        auto* to = reinterpret_cast<std::make_signed_t<Part>*>(weights_.mutable_bytes()) +
                   (left * depth_ + column - left) * kPerWord;
        int64_t total = 0;
        for (int64_t word = 0; word < depth_; word += words_.in_channels) {
          for (int64_t c = 0; c < window_.in_channels; ++c) {
            const int32_t weight = (*from++ ^ sign_bit) - sign_bit - layer.filter_zero;
            to[(word + c / kPerWord) * pitch + c % kPerWord] = static_cast<Part>(weight);
            total += weight;
          }
        }
        bias[column] =
            static_cast<int32_t>(bias[column] - zero_ * total);  // It wraps as the sums do.
      }
    });
    rescalers_ = RescalersOf(output_.factors, bias, columns);
    return absl::OkStatus();
  }

  // Writes one row of the padded image.
  void WriteWords(const uint8_t* input, int64_t row, Part* __restrict to) const {
    const WindowAxis& down = window_.axes[0];
    const WindowAxis& across = window_.axes[1];
    const int64_t channels = window_.in_channels;
    const int64_t pixel = words_.in_channels * kPerWord;
    const int64_t y = row % words_.axes[0].input - down.pad_before;
    const bool is_inside = y >= 0 && y < down.input;
    if (!is_inside || pixel != channels || words_.axes[1].input != across.input)
      std::fill_n(to, words_.axes[1].input * pixel, zero_);
    if (!is_inside) return;
    const uint8_t* from =
        input + (row / words_.axes[0].input * down.input + y) * across.input * channels;
    to += across.pad_before * pixel;
    const auto sign_bit = static_cast<uint8_t>(sign_bit_);
    const int64_t pieces = pixel == channels ? 1 : across.input;
    const int64_t length = across.input * channels / pieces;
    if (length == 3) {  // The colours of an image.
      for (int64_t x = 0; x < pieces; ++x) {
        for (int64_t c = 0; c < 3; ++c) to[4 * x + c] = from[3 * x + c] ^ sign_bit;
      }
      return;
    }
    for (int64_t piece = 0; piece < pieces; ++piece, from += length, to += pixel) {
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) to[i] = from[i] ^ sign_bit;
    }
  }

  // The first `height` rows of the tile are wanted. The others repeat the last of them.
  template <int kRows, int kVectors>
  void MultiplyTile(const int32_t* words, int64_t row, int64_t height, int64_t column,
                    uint8_t* out) const {
    std::array<const int32_t*, kRows> x;
    std::array<std::array<Ints, kVectors>, kRows> sums;
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const int64_t own = row + std::min<int64_t>(i, height - 1);
      x[i] = words + (windows_.starts.empty() ? own * words_.in_channels : windows_.starts[own]);
#pragma GCC unroll 4
      for (Ints& sum : sums[i]) sum = hn::Zero(kInts);
    }
    const int32_t* b = reinterpret_cast<const int32_t*>(weights_.bytes()) + column * depth_;
    for (const cpu::Run run : windows_.runs) {
      for (int64_t k = run.offset, end = k + run.length; k < end; ++k, b += kVectors * kLanes) {
        std::array<Ints, kVectors> weights;
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) weights[v] = hn::LoadU(kInts, b + v * kLanes);
#pragma GCC unroll 6
        for (int i = 0; i < kRows; ++i) {
          const Ints word = hn::Set(kInts, x[i][k]);
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v)
            sums[i][v] = kPerWord == 4 ? AddQuads(sums[i][v], word, weights[v])
                                       : AddPairs<false>(sums[i][v], word, weights[v]);
        }
      }
    }
    std::array<int32_t, kLanes * kRows * kVectors> tile;
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      hn::StoreU(sums[i % kRows][i / kRows], kInts, &tile[i * kLanes]);
    const auto finish = output_.factors.empty() ? &Direct::WriteSums
                        : is_positive_          ? &Direct::Requantize<PositiveRescaling>
                                                : &Direct::Requantize<Rescaling>;
    (this->*finish)({tile.data(), kRows, kVectors, row, height, column}, out);
  }

  template <typename Rescale>
  void Requantize(Tile tile, uint8_t* out) const {
    const ByteWriter write(output_);
    const int64_t pitch = window_.out_channels;
    out += tile.row * pitch;
    for (int64_t v = 0, column = tile.column; v < tile.vectors; ++v, column += kLanes) {
      const Rescale rescale(rescalers_[column / kLanes]);
      for (int64_t i = 0; i < tile.height; ++i)
        write(rescale(hn::LoadU(kInts, tile.at(i, v))), out + i * pitch + column, pitch - column);
    }
  }

  void WriteSums(Tile tile, uint8_t* out) const {
    const int64_t pitch = window_.out_channels;
    auto* sums = reinterpret_cast<int32_t*>(out) + tile.row * pitch;
    for (int64_t v = 0, column = tile.column; v < tile.vectors; ++v, column += kLanes) {
      const Ints bias = hn::LoadU(kInts, rescalers_[column / kLanes].bias.data());
      for (int64_t i = 0; i < tile.height; ++i)
        hn::BlendedStore(hn::Add(hn::LoadU(kInts, tile.at(i, v)), bias),
                         hn::FirstN(kInts, std::min(kLanes, pitch - column)), kInts,
                         sums + i * pitch + column);
    }
  }

  // The tiles differ in height by at most one row.
  void Multiply(const int32_t* words, int64_t top, int64_t bottom, int64_t first_panel,
                int64_t end_panel, uint8_t* out) const {
    static constexpr auto kKernels = []<int... kLess>(std::integer_sequence<int, kLess...>) {
      return std::array{std::array{&Direct::MultiplyTile<kTileRows - 1, kLess + 1>,
                                   &Direct::MultiplyTile<kTileRows, kLess + 1>}...};
    }(std::make_integer_sequence<int, kPanelVectors>());
    const int64_t tiles = DivideUp(bottom - top, kTileRows);
    const int64_t least = (bottom - top) / tiles;
    const int64_t taller = (bottom - top) % tiles;
    for (int64_t first = 0; first < tiles; first += kChunkTiles) {
      for (int64_t panel = first_panel; panel < end_panel; ++panel) {
        const int64_t column = panel * kPanelWidth;
        const auto& kernels =
            kKernels[std::min(kPanelWidth, weights_.dim(0) - column) / kLanes - 1];
        for (int64_t tile = first; tile < std::min(first + kChunkTiles, tiles); ++tile) {
          const int64_t height = least + (tile < taller);
          (this->*kernels[height == kTileRows])(words, top + tile * least + std::min(tile, taller),
                                                height, column, out);
        }
      }
    }
  }

  absl::Status Run(const Tensor& input, const Tensor& output, Scratch& scratch) const {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor image,
                              scratch.Take(DType::kInt32, words_.input_shape()));
    int32_t* words = image.mutable_data<int32_t>().data();
    const int64_t row_size = image.dim(2) * image.dim(3);
    ParallelFor(image.size() / row_size, 4 * row_size, [&](int64_t row, int64_t end) {
      for (; row < end; ++row)
        WriteWords(reinterpret_cast<const uint8_t*>(input.bytes()), row,
                   reinterpret_cast<Part*>(words + row * row_size));
    });
    auto* out = reinterpret_cast<uint8_t*>(output.mutable_bytes());
    const int64_t panels = DivideUp(window_.out_channels, kPanelWidth);
    if (rows_ * (depth_ + window_.out_channels / kPerWord) >= depth_ * window_.out_channels ||
        panels < 2 * ThreadCount()) {
      ParallelFor(rows_, weights_.size(), [&](int64_t top, int64_t bottom) {
        Multiply(words, top, bottom, 0, panels, out);
      });
    } else {
      ParallelFor(panels, rows_ * depth_ * kPanelWidth,
                  [&](int64_t first, int64_t end) { Multiply(words, 0, rows_, first, end, out); });
    }
    return absl::OkStatus();
  }

  const Window window_;
  const Window words_;  // The same over the padded image, whose channels are words.
  const WindowRows windows_;
  const int64_t rows_, depth_;
  const int32_t sign_bit_, zero_;
  const Requantization output_;
  const bool is_positive_;
  Tensor weights_;
  std::vector<Rescaler> rescalers_;
};

absl::StatusOr<Routine> DirectFor(const QuantizedLayer& layer, bool allows_vnni) {
  const bool are_weights_bytes = layer.filter_zero + SignBitOf(layer.filter.dtype()) == 128;
  return allows_vnni && are_weights_bytes && onednn::HasVnni(kLanes) ? Direct<uint8_t>::Make(layer)
                                                                     : Direct<int16_t>::Make(layer);
}

#else

absl::StatusOr<Routine> DirectFor(const QuantizedLayer& /*layer*/, bool /*allows_vnni*/) {
  return Unimplemented("it needs AVX2");
}

#endif

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(DirectFor);

absl::StatusOr<Routine> QuantizedDirect(const QuantizedLayer& layer, bool allows_vnni) {
  return HWY_DYNAMIC_DISPATCH(DirectFor)(layer, allows_vnni);
}

}  // namespace graphkit::cpu
#endif
