// Fourier transforms, windows and mel filters. A complex number is a last axis of 2.
#include <cmath>
#include <numbers>

#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

Value ToComplex(const Value& x) {
  const Values parts = Unstack(Cast(x, DType::kFloat64), -1);
  Ensure(parts.size() == 1 || parts.size() == 2, "the last axis must have a size of 1 or 2, not ",
         parts.size());
  return Apply("Complex", {parts[0], parts.size() == 2 ? parts[1] : Apply("ZerosLike", parts)},
               {{"Tout", DType::kComplex128}});
}

Value FromComplex(const Value& z) {
  const Attrs as_doubles = {{"Tout", DType::kFloat64}};
  return Stack({Apply("Real", {z}, as_doubles), Apply("Imag", {z}, as_doubles)}, -1);
}

// Cut or padded with zeros, along the last axis but one.
Value WithLength(const Value& x, int64_t length) {
  Ensure(length > 0, "the length of a transform cannot be ", length);
  Dims after(x.rank(), 0);
  after[x.Axis(-2)] = length - x.dim(-2);
  return Pad(x, Dims(x.rank(), 0), after);
}

Value Transform(const Value& x, bool is_one_sided) {
  const Value spectrum = FromComplex(Apply("FFT", {ToComplex(x)}));
  return is_one_sided ? Slice(spectrum, -2, 0, x.dim(-2) / 2 + 1) : spectrum;
}

Values Dft(const Site& op) {
  const int axis = op.input(0).Axis(op.optional(2) ? op.input(2).Int() : op.Int("axis", -2));
  const Value x = MoveAxis(op.input(0), axis, -2);
  const bool gives_reals = op.Flag("inverse") && op.Flag("onesided");
  const int64_t length = op.optional(1) ? op.input(1).Int()
                         : gives_reals  ? 2 * x.dim(-2) - 2
                                        : x.dim(-2);
  const Value y =
      gives_reals
          ? WithAxis(
                Apply("IRFFT",
                      {ToComplex(WithLength(x, length / 2 + 1)), IntList({length}, DType::kInt32)},
                      {{"Treal", DType::kFloat64}}),
                -1)
      : op.Flag("inverse") ? FromComplex(Apply("IFFT", {ToComplex(WithLength(x, length))}))
                           : Transform(WithLength(x, length), op.Flag("onesided"));
  return {MoveAxis(y, -2, axis)};
}

Values Stft(const Site& op) {
  const Value signal =
      op.input(0).rank() == 2 ? WithAxis(op.input(0), 2) : op.input(0).OfRank(3, "the signal");
  const int64_t length = op.optional(3)   ? op.input(3).Int()
                         : op.optional(2) ? op.input(2).size()
                                          : signal.dim(1);
  const WindowAxis axis =
      Settled({.input = signal.dim(1), .size = length, .stride = op.input(1).Int()});
  const Value places = Tabulate<int64_t>(
      {axis.output, length}, [&](int64_t i) { return i / length * axis.stride + i % length; });
  const Value frames = Gather(signal, places, 1);
  return {
      Transform(op.optional(2) ? frames * WithAxis(op.input(2), 1) : frames, op.Flag("onesided"))};
}

Values CosineWindow(const Site& op, double a0, double a1, double a2) {
  const int64_t size = op.input(0).Int();
  const auto period = static_cast<double>(op.Flag("periodic") ? size : size - 1);
  return {Tabulate<double>({size}, [&](int64_t i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    return a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
  })};
}

Values HammingWindow(const Site& op) {
  constexpr double kOldAlpha = 25.0 / 46;
  return op.Has("alpha") ? CosineWindow(op, op.Float("alpha"), op.Float("beta"), 0)
                         : CosineWindow(op, kOldAlpha, 1 - kOldAlpha, 0);
}

// Triangles whose corners are whole bins, evenly spaced on the mel scale.
Values MelWeightMatrix(const Site& op) {
  const int64_t bands = op.input(0).Int();
  const double length = op.input(1).Float();
  const double rate = op.input(2).Float();
  const auto mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double low = mel(op.input(3).Float());
  const double step = (mel(op.input(4).Float()) - low) / (static_cast<double>(bands) + 2);
  const auto corner = [&](int64_t i) {
    return std::floor((length + 1) * 700 *
                      (std::pow(10, (low + static_cast<double>(i) * step) / 2595) - 1) / rate);
  };
  return {Tabulate<double>({op.input(1).Int() / 2 + 1, bands}, [&](int64_t entry) {
    const int64_t band = entry % bands;
    const int64_t row = entry / bands;
    const auto bin = static_cast<double>(row);
    const double peak = corner(band + 1);
    const double foot = corner(bin < peak ? band : band + 2);
    return bin == peak ? 1 : foot == peak ? 0 : std::max((bin - foot) / (peak - foot), 0.0);
  })};
}

}  // namespace

std::vector<NativeOp> SignalOps() {
  constexpr DTypeRule kAsAsked = FromAttr<"output_datatype">;
  return {
      {"BlackmanWindow", [](const Site& op) { return CosineWindow(op, 0.42, 0.5, 0.08); },
       kAsAsked},
      {"DFT", Dft},
      {"HammingWindow", HammingWindow, kAsAsked},
      {"HannWindow", [](const Site& op) { return CosineWindow(op, 0.5, 0.5, 0); }, kAsAsked},
      {"MelWeightMatrix", MelWeightMatrix, kAsAsked},
      {"STFT", Stft},
  };
}

}  // namespace graphkit::lower::onnx
