// Resize and Upsample. Each axis in turn is a weighted sum of a few gathers.
#include <algorithm>
#include <cmath>

#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

struct ResizedAxis {
  int axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  float scale = 1;
  // The part of the input that is kept, from 0 to 1.
  float start = 0;
  float end = 1;
};

std::vector<ResizedAxis> AxesToResize(const Site& op) {
  const Value& x = op.input(0);
  const bool is_old = OpsetOf(op) < 11;
  const auto floats = [&](size_t input) {
    return op.optional(input) ? op.input(input).Floats() : std::vector<double>();
  };
  std::vector<double> scales = floats(is_old ? 1 : 2);
  if (op.Has("scales"))
    std::ranges::copy(op.Get<std::vector<float>>("scales"), std::back_inserter(scales));
  const Dims sizes = op.optional(3) ? op.input(3).Ints() : Dims();
  const Dims axes = op.Ints("axes", AxesUpTo(x.rank()));
  Ensure(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()),
         "there must be either a scale or a size for each of ", axes.size(), " axes");
  const bool crops = !is_old && op.String("coordinate_transformation_mode") == "tf_crop_and_resize";
  const std::vector<double> region = crops ? floats(1) : std::vector<double>();

  std::vector<ResizedAxis> all;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis =
        all.emplace_back(ResizedAxis{.axis = x.Axis(axes[i]), .input = x.dim(axes[i])});
    if (!region.empty()) {
      axis.start = static_cast<float>(region.at(i));
      axis.end = static_cast<float>(region.at(axes.size() + i));
    }
    axis.scale = sizes.empty() ? static_cast<float>(scales[i])
                 : sizes[i] == axis.input
                     ? 1
                     : static_cast<float>(sizes[i]) / static_cast<float>(axis.input);
    const float length = axis.scale * static_cast<float>(axis.input);
    Ensure(axis.scale > 0 && length < static_cast<float>(Shape::kMaxElements), "cannot scale ",
           axis.input, " by ", axis.scale);
    axis.output = sizes.empty() ? static_cast<int64_t>(length) : sizes[i];
  }
  const std::string policy =
      op.Has("keep_aspect_ratio_policy") ? op.String("keep_aspect_ratio_policy") : "stretch";
  if (policy == "stretch" || sizes.empty()) return all;
  const auto [least, most] = std::ranges::minmax(all, {}, &ResizedAxis::scale);
  for (ResizedAxis& axis : all) {
    axis.scale = policy == "not_larger" ? least.scale : most.scale;
    axis.output = std::llround(axis.scale * static_cast<float>(axis.input));
  }
  return all;
}

class Resizer {
 public:
  explicit Resizer(const Site& op)
      : op_(op),
        mode_(op.String("mode")),
        coordinates_(OpsetOf(op) < 11 ? "asymmetric"
                                      : op.String("coordinate_transformation_mode")) {
    if (mode_ == "bilinear") mode_ = "linear";
    Ensure(mode_ == "nearest" || mode_ == "linear" || mode_ == "cubic", "there is no mode ",
           Quote(mode_));
  }

  Value Run() const {
    const DType dtype = op_.input(0).dtype();
    const bool rounds = mode_ != "nearest" && !IsFloat(dtype);
    Value x = rounds ? Cast(op_.input(0), DType::kFloat32) : op_.input(0);
    std::vector<ResizedAxis> axes = AxesToResize(op_);
    std::erase_if(axes, [](const ResizedAxis& axis) {
      return axis.scale == 1 && axis.output == axis.input && axis.start == 0 && axis.end == 1;
    });
    for (const ResizedAxis& axis : axes)
      x = mode_ == "nearest" ? Nearest(x, axis) : Interpolate(x, axis);
    if (coordinates_ != "tf_crop_and_resize") return x;
    for (const ResizedAxis& axis : axes) {
      const Value is_outside = Tabulate<bool>({axis.output}, [&](int64_t i) {
        return Source(axis, i) < 0 || Source(axis, i) > static_cast<float>(axis.input - 1);
      });
      x = Where(AlongAxis(is_outside, axis.axis, x.rank()),
                Scalar(op_.Float("extrapolation_value"), x.dtype()), x);
    }
    return x;
  }

 private:
  // In float32, as ONNX Runtime has it, since the nearest pixel can depend on that.
  float Source(const ResizedAxis& axis, int64_t position) const {
    const auto i = static_cast<float>(position);
    const auto input = static_cast<float>(axis.input);
    const auto output = static_cast<float>(axis.output);
    const float centered = (i + 0.5F) / axis.scale - 0.5F;
    if (coordinates_ == "half_pixel") return centered;
    if (coordinates_ == "asymmetric") return i / axis.scale;
    if (coordinates_ == "align_corners") return output > 1 ? i * (input - 1) / (output - 1) : 0;
    if (coordinates_ == "pytorch_half_pixel") return output > 1 ? centered : 0;
    if (coordinates_ == "tf_half_pixel_for_nn") return (i + 0.5F) / axis.scale;
    if (coordinates_ == "half_pixel_symmetric")
      return input / 2 * (1 - output / (axis.scale * input)) + centered;
    Ensure(coordinates_ == "tf_crop_and_resize", "there is no coordinate transformation ",
           Quote(coordinates_));
    return output > 1
               ? axis.start * (input - 1) + i * (axis.end - axis.start) * (input - 1) / (output - 1)
               : (axis.start + axis.end) * (input - 1) / 2;
  }

  static double Inside(const ResizedAxis& axis, double place) {
    return place > 0 ? std::min(place, static_cast<double>(axis.input - 1)) : 0;
  }

  Value Nearest(const Value& x, const ResizedAxis& axis) const {
    const std::string rounding = OpsetOf(op_) >= 11 ? op_.String("nearest_mode")
                                 : axis.scale < 1   ? "ceil"
                                                    : "floor";
    const Value sources = Tabulate<int64_t>({axis.output}, [&](int64_t i) {
      const double source = Source(axis, i);
      if (rounding == "floor") return Inside(axis, std::floor(source));
      if (rounding == "ceil") return Inside(axis, std::ceil(source));
      if (rounding == "round_prefer_ceil") return Inside(axis, std::floor(source + 0.5));
      Ensure(rounding == "round_prefer_floor", "there is no nearest_mode ", Quote(rounding));
      return Inside(axis, std::ceil(source - 0.5));
    });
    return Gather(x, sources, axis.axis);
  }

  double Weight(double distance) const {
    const double d = std::abs(distance);
    if (mode_ == "linear") return std::max(1 - d, 0.0);
    const double a = op_.Float("cubic_coeff_a");
    return d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
  }

  // With antialias, the filter is stretched as much as the axis shrinks.
  Value Interpolate(const Value& x, const ResizedAxis& axis) const {
    if (axis.output == 0) return Slice(x, axis.axis, 0, 0);
    const double shrink = op_.Flag("antialias") ? std::min<double>(axis.scale, 1) : 1;
    const auto reach = static_cast<int64_t>(std::ceil((mode_ == "linear" ? 1 : 2) / shrink));
    const bool excludes_outside = op_.Flag("exclude_outside");
    const auto place = [&](int64_t tap, int64_t i) {
      return std::floor(Source(axis, i)) + static_cast<double>(tap - reach + 1);
    };
    const Value weights = Tabulate<double>({2 * reach, axis.output}, [&](int64_t entry) {
      const int64_t i = entry % axis.output;
      const double at = place(entry / axis.output, i);
      return excludes_outside && at != Inside(axis, at) ? 0
                                                        : Weight((at - Source(axis, i)) * shrink);
    });
    const Values shares =
        Unstack(Cast(Apply("DivNoNan", {weights, Reduce("Sum", weights, {0})}), x.dtype()), 0);
    Value sum;
    for (int64_t tap = 0; tap < 2 * reach; ++tap) {
      const Value sources =
          Tabulate<int64_t>({axis.output}, [&](int64_t i) { return Inside(axis, place(tap, i)); });
      const Value term =
          Gather(x, sources, axis.axis) * AlongAxis(shares[tap], axis.axis, x.rank());
      sum = sum ? sum + term : term;
    }
    return sum;
  }

  const Site& op_;
  std::string mode_;
  const std::string coordinates_;
};

Values Resize(const Site& op) { return {Resizer(op).Run()}; }

}  // namespace

std::vector<NativeOp> ResizeOps() { return {{"Resize", Resize}, {"Upsample", Resize}}; }

}  // namespace graphkit::lower::onnx
