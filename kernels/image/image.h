// Image files, decoded to the very pixels that TensorFlow gives. Pixels are [height, width,
// channel], and the channels are grey or red, green and blue, and then perhaps alpha.
//
// The files may come from strangers. A damaged one is an error, and so is one that declares more
// than kMaxImageSamples, before any memory is taken for it.
#pragma once

#include <array>
#include <optional>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::image {

inline constexpr int64_t kMaxImageSamples = int64_t{1} << 29;

enum class Format : uint8_t { kBmp, kGif, kJpeg, kPng };

// By the first bytes of a file.
std::optional<Format> FormatOf(absl::string_view bytes);

// Below, `channels` is 1, 3 or 4, or 0 for those of the file.

struct JpegOptions {
  int channels = 0;
  int ratio = 1;  // Shrinks the image by 1, 2, 4 or 8.
  bool fancy_upsampling = true;
  bool accurate_transform = false;
  // For a file that is cut off: whether to decode it as if it ended there, and if not, what share
  // of its rows must be whole. The others are black.
  bool recovers = false;
  float least_share = 1;
  // The top, the left, the height and the width of the part to decode, after shrinking. Colours at
  // its edges may differ a little from those in the whole image.
  std::optional<std::array<int64_t, 4>> window;
};
absl::StatusOr<Tensor> DecodeJpeg(absl::string_view bytes, const JpegOptions& options = {});
// Reads only the header.
absl::StatusOr<Shape> JpegShape(absl::string_view bytes);

// The pixels are uint8, unless the file has 16 bits and they are to be kept.
absl::StatusOr<Tensor> DecodePng(absl::string_view bytes, int channels, bool keeps_16_bits);

// Has an axis of frames first, and three channels.
absl::StatusOr<Tensor> DecodeGif(absl::string_view bytes, bool first_frame_only);

// Uncompressed, with 8, 24 or 32 bits. As in TensorFlow, a palette is taken to be the greys in
// order.
absl::StatusOr<Tensor> DecodeBmp(absl::string_view bytes, int channels);

// For contiguous uint8 pixels with three channels. A JPEG or a PNG may also have one, and a PNG
// four.
absl::StatusOr<std::string> EncodeBmp(const Tensor& pixels);
absl::StatusOr<std::string> EncodeJpeg(const Tensor& pixels);
absl::StatusOr<std::string> EncodePng(const Tensor& pixels);

// For the decoders. Fails for a shape that is empty or too large.
absl::Status CheckImageShape(const Shape& shape);

}  // namespace graphkit::image
