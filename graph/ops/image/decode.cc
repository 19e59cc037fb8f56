// Ops that decode image files. Each takes most formats, whichever it is named after.
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/image/image.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

using image::Format;

// What an op is named after.
enum class Decoder : uint8_t { kAny, kBmp, kGif, kJpeg, kPng };

int ChannelsWanted(const Attrs& attrs) {
  return static_cast<int>(attrs.GetOr<int64_t>("channels", 0));
}

template <Decoder kDecoder>
absl::StatusOr<Shapes> DecodedShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 0, "the contents").status());
  const auto channels = c.attrs().GetOr<int64_t>("channels", 0);
  GRAPHKIT_REQUIRE(channels == 0 || channels == 1 || channels == 3 || channels == 4,
                   "channels must be 0, 1, 3 or 4, not ", channels);
  if (c.attrs().GetOr("expand_animations", false)) return Shapes{Shape::UnknownRank()};
  const Shape pixels = {kUnknownDim, kUnknownDim, channels > 0 ? channels : kUnknownDim};
  return Shapes{kDecoder == Decoder::kGif ? WithNewDim(pixels, 0, kUnknownDim) : pixels};
}

absl::StatusOr<image::JpegOptions> JpegOptionsOf(const Attrs& attrs) {
  const auto ratio = attrs.GetOr<int64_t>("ratio", 1);
  GRAPHKIT_REQUIRE(ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8,
                   "the ratio must be 1, 2, 4 or 8, not ", ratio);
  const auto method = attrs.GetOr<std::string>("dct_method", "");
  GRAPHKIT_REQUIRE(method.empty() || method == "INTEGER_FAST" || method == "INTEGER_ACCURATE",
                   Quote(method), " is not a dct_method");
  return image::JpegOptions{.channels = ChannelsWanted(attrs),
                            .ratio = static_cast<int>(ratio),
                            .fancy_upsampling = attrs.GetOr("fancy_upscaling", true),
                            .accurate_transform = method == "INTEGER_ACCURATE",
                            .recovers = attrs.GetOr("try_recover_truncated", false),
                            .least_share = attrs.GetOr("acceptable_fraction", 1.0F)};
}

absl::StatusOr<Tensor> DecodeFrames(Decoder decoder, absl::string_view bytes, const Attrs& attrs) {
  const int channels = ChannelsWanted(attrs);
  GRAPHKIT_REQUIRE(channels == 0 || channels == 3, "a GIF cannot give ",
                   Plural(channels, "channel"));
  const bool expands = attrs.GetOr("expand_animations", decoder == Decoder::kGif);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor frames,
                            image::DecodeGif(bytes, decoder == Decoder::kAny && !expands));
  if (expands) return frames;
  GRAPHKIT_REQUIRE(frames.dim(0) == 1, "the GIF has ", frames.dim(0),
                   " frames, and this op takes one");
  return frames.Reshape(SubShape(frames.shape(), 1));
}

absl::StatusOr<Tensor> DecodePixels(Decoder decoder, absl::string_view bytes, const Attrs& attrs) {
  const std::optional<Format> format = image::FormatOf(bytes);
  GRAPHKIT_REQUIRE(format, bytes.empty() ? "the image is empty"
                                         : "the image is not a JPEG, a PNG, a GIF or a BMP");
  GRAPHKIT_REQUIRE(
      decoder == Decoder::kAny || (decoder == Decoder::kBmp) == (format == Format::kBmp),
      format == Format::kBmp ? "this op does not take a BMP" : "the image is not a BMP");
  if (format == Format::kBmp) return image::DecodeBmp(bytes, ChannelsWanted(attrs));
  if (format == Format::kGif) return DecodeFrames(decoder, bytes, attrs);
  if (format == Format::kPng)
    return image::DecodePng(bytes, ChannelsWanted(attrs),
                            attrs.GetOr("dtype", DType::kUInt8) != DType::kUInt8);
  GRAPHKIT_ASSIGN_OR_RETURN(const image::JpegOptions options, JpegOptionsOf(attrs));
  return image::DecodeJpeg(bytes, options);
}

// White stays white: it is the largest integer, or 1. But TensorFlow widens the integers of any
// format other than PNG with a low byte of zero.
absl::StatusOr<Tensor> Rescaled(const Tensor& pixels, DType dtype, bool is_png) {
  if (pixels.dtype() == dtype) return pixels;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor wide, Cast(pixels, dtype));
  if (dtype == DType::kUInt16) {
    for (uint16_t& x : wide.mutable_data<uint16_t>()) x *= is_png ? 0x101 : 0x100;
  } else {
    const float unit = 1.0F / (pixels.dtype() == DType::kUInt8 ? UINT8_MAX : UINT16_MAX);
    for (float& x : wide.mutable_data<float>()) x *= unit;
  }
  return wide;
}

absl::StatusOr<Tensor> DecodeWindow(absl::string_view bytes, const EvaluateContext& c) {
  GRAPHKIT_REQUIRE(image::FormatOf(bytes) == Format::kJpeg, "the image is not a JPEG");
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims box, c.IntVector(1, "the crop window"));
  GRAPHKIT_REQUIRE(box.size() == 4, "the crop window must have 4 elements, not ", box.size());
  GRAPHKIT_ASSIGN_OR_RETURN(image::JpegOptions options, JpegOptionsOf(c.attrs()));
  options.window = {box[0], box[1], box[2], box[3]};
  return image::DecodeJpeg(bytes, options);
}

template <Decoder kDecoder>
absl::StatusOr<Tensors> DecodeImage(const EvaluateContext& c) {
  const std::string& bytes = c.input(0).data<std::string>()[0];
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor pixels, c.num_inputs() > 1
                                               ? DecodeWindow(bytes, c)
                                               : DecodePixels(kDecoder, bytes, c.attrs()));
  GRAPHKIT_ASSIGN_OR_RETURN(pixels, Rescaled(pixels, c.attrs().GetOr("dtype", DType::kUInt8),
                                             image::FormatOf(bytes) == Format::kPng));
  if (kDecoder == Decoder::kGif && pixels.rank() == 3)
    pixels = pixels.Reshape(WithNewDim(pixels.shape(), 0, 1));
  return Tensors{std::move(pixels)};
}

template <Decoder kDecoder>
Op Decoding(absl::string_view name) {
  return {.name = name,
          .shape = DecodedShape<kDecoder>,
          .evaluate = DecodeImage<kDecoder>,
          .traits = {.kind = OpKind::kDecodeImage}};
}

absl::StatusOr<Shapes> JpegShapeShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 0, "the contents").status());
  return Shapes{Shape{3}};
}

absl::Status JpegShapeCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, image::JpegShape(c.input(0).data<std::string>()[0]));
  Dims sizes = shape.dims();
  return CastInto(Tensor::Borrow(DType::kInt64, {3}, sizes.data()), c.output());
}

}  // namespace

std::vector<Op> DecodeOps() {
  return {
      Decoding<Decoder::kJpeg>("DecodeAndCropJpeg"),
      Decoding<Decoder::kBmp>("DecodeBmp"),
      Decoding<Decoder::kGif>("DecodeGif"),
      Decoding<Decoder::kAny>("DecodeImage"),
      Decoding<Decoder::kJpeg>("DecodeJpeg"),
      Decoding<Decoder::kPng>("DecodePng"),
      With({.name = "ExtractJpegShape", .shape = JpegShapeShape, .cpu = JpegShapeCpu},
           OpKind::kDecodeImage),
  };
}

}  // namespace graphkit
