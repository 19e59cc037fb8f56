#include <cstring>

#include "graphkit/kernels/image/image.h"
#include "graphkit/kernels/tensor/memory.h"

namespace graphkit::image {
namespace {

// The file's header, and the start of the image's. Rows are padded to 4 bytes, and run from the
// bottom unless the height is negative. Pixels have blue first.
struct [[gnu::packed]] BmpHeader {
  std::array<char, 2> magic = {'B', 'M'};
  uint32_t file_size = 0;
  uint32_t reserved = 0;
  uint32_t pixel_offset = 0;
  uint32_t info_size = 40;
  int32_t width = 0;
  int32_t height = 0;
  uint16_t planes = 1;
  uint16_t bits = 24;
  uint32_t compression = 0;
  std::array<uint8_t, 20> unused{};
};

void ConvertPixel(const uint8_t* in, int stored, uint8_t* out, int channels) {
  for (int k = 0; k < std::min(channels, 3); ++k) out[k] = in[stored == 1 ? 0 : 2 - k];
  if (channels == 4) out[3] = stored == 4 ? in[3] : UINT8_MAX;
}

}  // namespace

absl::StatusOr<Tensor> DecodeBmp(absl::string_view bytes, int channels) {
  BmpHeader header;
  GRAPHKIT_REQUIRE(bytes.size() >= sizeof(header), "the BMP is cut off in its header");
  std::memcpy(&header, bytes.data(), sizeof(header));
  const int stored = header.bits / 8;
  constexpr uint32_t kBitFields = 3;
  GRAPHKIT_REQUIRE((header.bits == 8 || header.bits == 24 || header.bits == 32) &&
                       (header.compression == 0 || header.compression == kBitFields),
                   "a BMP must be uncompressed, and have 8, 24 or 32 bits for each pixel");
  GRAPHKIT_REQUIRE(channels != 1, "a BMP cannot be asked for 1 channel");
  if (channels == 0) channels = stored;
  const int64_t width = header.width;
  const int64_t height = std::abs(int64_t{header.height});
  GRAPHKIT_RETURN_IF_ERROR(CheckImageShape({height, width, channels}));
  const int64_t stride = RoundUp(width * stored, 4);
  GRAPHKIT_REQUIRE(
      header.pixel_offset + (height - 1) * stride + width * stored <= std::ssize(bytes),
      "the BMP is cut off");

  GRAPHKIT_ASSIGN_OR_RETURN(Tensor pixels,
                            Tensor::Allocate(DType::kUInt8, {height, width, channels}));
  uint8_t* out = pixels.mutable_data<uint8_t>().data();
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data()) + header.pixel_offset;
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* row = first + (header.height < 0 ? y : height - 1 - y) * stride;
    for (int64_t x = 0; x < width; ++x, out += channels)
      ConvertPixel(row + x * stored, stored, out, channels);
  }
  return pixels;
}

absl::StatusOr<std::string> EncodeBmp(const Tensor& pixels) {
  GRAPHKIT_RETURN_IF_ERROR(CheckImageShape(pixels.shape()));
  const int64_t stride = RoundUp(3 * pixels.dim(1), 4);
  std::string bytes(sizeof(BmpHeader) + pixels.dim(0) * stride, '\0');
  const BmpHeader header = {.file_size = static_cast<uint32_t>(bytes.size()),
                            .pixel_offset = sizeof(BmpHeader),
                            .width = static_cast<int32_t>(pixels.dim(1)),
                            .height = static_cast<int32_t>(-pixels.dim(0))};
  std::memcpy(bytes.data(), &header, sizeof(header));
  Copy(pixels.Slice(2, 2, 3, -1), Tensor::Borrow(DType::kUInt8, {}, &bytes[sizeof(header)])
                                      .Restride(pixels.shape(), {stride, 3, 1}));
  return bytes;
}

}  // namespace graphkit::image
