// The front end of TensorFlow's speech models: from a WAV file to cepstral coefficients.
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/cpu/fourier.h"

namespace graphkit {
namespace {

struct Wav {
  int64_t channels = 0;
  int32_t rate = 0;
  absl::string_view samples;  // Interleaved, 16 bits each.
};

template <typename T>
T ReadAt(absl::string_view bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

absl::StatusOr<Wav> ParseWav(absl::string_view file) {
  GRAPHKIT_REQUIRE(file.size() >= 12 && file.substr(0, 4) == "RIFF" && file.substr(8, 4) == "WAVE",
                   "the content is not a WAV file");
  Wav wav;
  for (size_t at = 12; at + 8 <= file.size();) {
    const absl::string_view id = file.substr(at, 4);
    const size_t size = ReadAt<uint32_t>(file, at + 4);
    const absl::string_view chunk = file.substr(at + 8, size);
    GRAPHKIT_REQUIRE(chunk.size() == size, "the WAV file is cut off in its ", Quote(id), " chunk");
    if (id == "fmt ") {
      GRAPHKIT_REQUIRE(
          size >= 16 && ReadAt<uint16_t>(chunk, 0) == 1 && ReadAt<uint16_t>(chunk, 14) == 16,
          "the WAV file does not hold 16-bit PCM");
      wav.channels = ReadAt<uint16_t>(chunk, 2);
      wav.rate = ReadAt<int32_t>(chunk, 4);
    } else if (id == "data") {
      GRAPHKIT_REQUIRE(wav.channels > 0, "the WAV file has no channels");
      wav.samples = chunk;
      return wav;
    }
    at += 8 + size + size % 2;
  }
  return Invalid("the WAV file has no data");
}

absl::StatusOr<Shapes> DecodeWavShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 0, "the content").status());
  Dims dims = {c.attr<int64_t>("desired_samples"), c.attr<int64_t>("desired_channels")};
  if (c.has_value(0)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Wav wav, ParseWav(c.input(0).data<std::string>()[0]));
    if (dims[0] == -1) dims[0] = std::ssize(wav.samples) / (2 * wav.channels);
    if (dims[1] == -1) dims[1] = wav.channels;
  }
  return Shapes{dims, Shape{}};
}

// Missing samples are silence, and missing channels repeat the last.
absl::Status DecodeWavCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Wav wav, ParseWav(c.input(0).data<std::string>()[0]));
  const int64_t channels = c.output().dim(1);
  const int64_t available = std::ssize(wav.samples) / (2 * wav.channels);
  for (int64_t i = 0; float& value : c.output().mutable_data<float>()) {
    const int64_t sample = i / channels;
    const int64_t at = sample * wav.channels + std::min(i++ % channels, wav.channels - 1);
    value =
        sample < available ? static_cast<float>(ReadAt<int16_t>(wav.samples, 2 * at)) / 0x1p15F : 0;
  }
  c.output(1).mutable_data<int32_t>()[0] = wav.rate;
  return absl::OkStatus();
}

int64_t TransformLength(int64_t window) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window)));
}

absl::StatusOr<Shapes> SpectrogramShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape audio, c.WithRank(0, 2, "the audio"));
  const int64_t window = c.attr<int64_t>("window_size");
  const int64_t stride = c.attr<int64_t>("stride");
  GRAPHKIT_REQUIRE(window >= 2 && window <= 1 << 30 && stride >= 1, "a window of ", window,
                   " with a stride of ", stride, " is out of range");
  const int64_t frames = audio[0] == kUnknownDim ? kUnknownDim
                         : audio[0] < window     ? 0
                                                 : 1 + (audio[0] - window) / stride;
  return Shapes{Shape{audio[1], frames, TransformLength(window) / 2 + 1}};
}

absl::Status SpectrogramCpu(const KernelContext& c) {
  const Tensor& out = c.output();
  if (out.size() == 0) return absl::OkStatus();
  const int64_t window = c.attr<int64_t>("window_size");
  const int64_t stride = c.attr<int64_t>("stride");
  const int64_t length = TransformLength(window);
  const int64_t channels = out.dim(0);
  const int64_t frames = out.dim(1);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor work,
                            c.scratch().Take(DType::kComplex128, {channels * frames, length}));
  FillWithZeros(work);
  const absl::Span<Complex128> signals = work.mutable_data<Complex128>();
  const absl::Span<const float> audio = c.input(0).data<float>();
  for (int64_t i = 0; i < window; ++i) {
    const double hann = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) /
                                             static_cast<double>(window));
    for (int64_t row = 0; row < channels * frames; ++row)
      signals[row * length + i] =
          hann * audio[(row % frames * stride + i) * channels + row / frames];
  }
  cpu::FourierTransform(cpu::FourierDirection::kForward, work);

  const bool squared = c.attr<bool>("magnitude_squared");
  const int64_t bins = out.dim(2);
  for (int64_t i = 0; float& value : out.mutable_data<float>()) {
    const double power = std::norm(signals[i / bins * length + i % bins]);
    value = static_cast<float>(squared ? power : std::sqrt(power));
    ++i;
  }
  return absl::OkStatus();
}

// Triangular filters, evenly spaced on the mel scale, each reaching to its neighbours' peaks.
class MelFilters {
 public:
  static absl::StatusOr<MelFilters> Make(const Attrs& attrs, int64_t bins, double rate) {
    const double low = attrs.Get<float>("lower_frequency_limit");
    const double high = attrs.Get<float>("upper_frequency_limit");
    const double hertz_per_bin = rate / 2 / static_cast<double>(bins - 1);
    GRAPHKIT_REQUIRE(bins >= 2 && rate > 0 && low >= 0 && low < high &&
                         high / hertz_per_bin < static_cast<double>(bins),
                     Plural(bins, "bin"), " at a rate of ", rate, " do not cover ", low, " to ",
                     high, " Hz");
    MelFilters filters;
    filters.count_ = attrs.Get<int64_t>("filterbank_channel_count");
    const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
    const double spacing = (mel(high) - mel(low)) / static_cast<double>(filters.count_ + 1);
    filters.first_bin_ = static_cast<int64_t>(1.5 + low / hertz_per_bin);
    for (int64_t bin = filters.first_bin_; bin <= static_cast<int64_t>(high / hertz_per_bin); ++bin)
      filters.positions_.push_back((mel(static_cast<double>(bin) * hertz_per_bin) - mel(low)) /
                                   spacing);
    return filters;
  }

  // From squared magnitudes.
  std::vector<double> LogEnergies(const float* powers) const {
    std::vector<double> energies(count_ + 3, 0);  // With room for what falls off either end.
    for (int64_t bin = first_bin_; const double position : positions_) {
      const double magnitude = std::sqrt(static_cast<double>(powers[bin++]));
      const auto below = static_cast<int64_t>(position);
      const double share = position - static_cast<double>(below);
      energies[below] += magnitude * (1 - share);
      energies[below + 1] += magnitude * share;
    }
    constexpr double kFloor = 1e-12;
    for (double& energy : energies) energy = std::log(std::max(energy, kFloor));
    return {energies.begin() + 1, energies.end() - 2};
  }

 private:
  int64_t count_ = 0;
  int64_t first_bin_ = 0;
  std::vector<double> positions_;  // Of each bin, where filter i peaks at i + 1.
};

absl::StatusOr<Shapes> MfccShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape spectrogram, c.WithRank(0, 3, "the spectrogram"));
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 0, "the sample rate").status());
  const int64_t coefficients = c.attr<int64_t>("dct_coefficient_count");
  const int64_t filters = c.attr<int64_t>("filterbank_channel_count");
  GRAPHKIT_REQUIRE(coefficients >= 1 && coefficients <= filters && filters <= 1 << 12,
                   "cannot take ", Plural(coefficients, "coefficient"), " from ",
                   Plural(filters, "filter"));
  return Shapes{WithDim(spectrogram, 2, coefficients)};
}

absl::Status MfccCpu(const KernelContext& c) {
  const int64_t bins = c.shape(0)[2];
  GRAPHKIT_ASSIGN_OR_RETURN(const MelFilters mel,
                            MelFilters::Make(c.attrs(), bins, c.input(1).data<int32_t>()[0]));
  const int64_t coefficients = c.output().dim(2);
  const int64_t filters = c.attr<int64_t>("filterbank_channel_count");
  const auto n = static_cast<double>(filters);
  std::vector<double> cosines;
  for (int64_t k = 0; k < coefficients; ++k) {
    for (int64_t i = 0; i < filters; ++i)
      cosines.push_back(
          std::sqrt(2 / n) *
          std::cos(std::numbers::pi * static_cast<double>(k * (2 * i + 1)) / (2 * n)));
  }
  float* out = c.output().mutable_data<float>().data();
  for (int64_t at = 0; at < c.input(0).size(); at += bins) {
    const std::vector<double> energies = mel.LogEnergies(&c.input(0).data<float>()[at]);
    for (int64_t k = 0; k < coefficients; ++k)
      *out++ = static_cast<float>(
          std::inner_product(energies.begin(), energies.end(), &cosines[k * filters], 0.0));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> AudioOps() {
  return {
      {.name = "AudioSpectrogram", .shape = SpectrogramShape, .cpu = SpectrogramCpu},
      With({.name = "DecodeWav", .shape = DecodeWavShape, .cpu = DecodeWavCpu}, OpKind::kDecodeWav),
      {.name = "Mfcc", .shape = MfccShape, .cpu = MfccCpu},
  };
}

}  // namespace graphkit
