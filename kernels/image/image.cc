#include "graphkit/kernels/image/image.h"

#include "absl/strings/match.h"

namespace graphkit::image {

std::optional<Format> FormatOf(absl::string_view bytes) {
  if (absl::StartsWith(bytes, "\xff\xd8\xff")) return Format::kJpeg;
  if (absl::StartsWith(bytes, "\x89PNG\r\n\x1a\n")) return Format::kPng;
  if (absl::StartsWith(bytes, "GIF8")) return Format::kGif;
  if (absl::StartsWith(bytes, "BM")) return Format::kBmp;
  return std::nullopt;
}

absl::Status CheckImageShape(const Shape& shape) {
  GRAPHKIT_REQUIRE(std::ranges::min(shape.dims()) > 0, "the image declares no pixels");
  GRAPHKIT_REQUIRE(shape.Validate().ok() && shape.num_elements() <= kMaxImageSamples,
                   "the image declares a shape of ", shape, ", which is over the limit of ",
                   FormatCount(kMaxImageSamples), " elements");
  return absl::OkStatus();
}

}  // namespace graphkit::image
