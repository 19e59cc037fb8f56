#include <png.h>

#include "graphkit/kernels/image/image.h"

namespace graphkit::image {
namespace {

class PngReader {
 public:
  explicit PngReader(absl::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail,
                                    [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {
    GRAPHKIT_CHECK(info_ != nullptr);
    png_set_read_fn(png_, this, Supply);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  absl::StatusOr<Tensor> Decode(int channels, bool keeps_16_bits) {
    GRAPHKIT_RETURN_IF_ERROR(Guard([&] {
      // For text and other metadata, libpng takes as much memory as the chunk claims. So all are
      // skipped, but for the few of a fixed size that bear on the conversion to grey.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<png_const_bytep>("gAMA\0cHRM\0sRGB\0sBIT"), 4);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_read_info(png_, info_);
    }));
    if (channels == 0) channels = StoredChannels();
    const Shape shape = {png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                         channels};
    GRAPHKIT_RETURN_IF_ERROR(CheckImageShape(shape));
    // libpng clears two rows at once, and no deflated byte stands for over 1,032.
    GRAPHKIT_REQUIRE(png_get_rowbytes(png_, info_) * shape[0] / 1032 <= rest_.size(),
                     "the PNG is damaged: it is too short for a shape of ", shape);
    const bool is_wide = keeps_16_bits && png_get_bit_depth(png_, info_) == 16;
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor pixels,
                              Tensor::Allocate(is_wide ? DType::kUInt16 : DType::kUInt8, shape));
    const size_t stride = pixels.byte_size() / shape[0];
    auto* out = reinterpret_cast<png_bytep>(pixels.mutable_bytes());
    GRAPHKIT_RETURN_IF_ERROR(Guard([&] {
      Convert(channels, is_wide);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      if (png_get_rowbytes(png_, info_) != stride)
        png_error(png_, "its channels cannot be converted");
      for (int64_t row = 0; row < passes * shape[0]; ++row)
        png_read_row(png_, out + row % shape[0] * stride, nullptr);
      png_read_end(png_, nullptr);
    }));
    return pixels;
  }

 private:
  static void Fail(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  static void Supply(png_structp png, png_bytep buffer, size_t wanted) {
    absl::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (wanted > rest.size()) png_error(png, "it is cut off");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(buffer), wanted));
  }

  // An error jumps out of `work`, which must therefore own nothing.
  template <typename Work>
  absl::Status Guard(const Work& work) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): it is how libpng reports errors.
    if (setjmp(png_jmpbuf(png_)) != 0) return Invalid("the PNG is damaged: ", Printable(error_));
    work();
    return absl::OkStatus();
  }

  bool HasTransparentColor() const { return png_get_valid(png_, info_, PNG_INFO_tRNS) != 0; }
  bool HasPalette() const { return png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE; }

  int StoredChannels() const {
    return !HasPalette() ? png_get_channels(png_, info_) : HasTransparentColor() ? 4 : 3;
  }

  void Convert(int channels, bool is_wide) {
    const int type = png_get_color_type(png_, info_);
    const int bits = png_get_bit_depth(png_, info_);
    const bool has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
    const bool has_color = (type & PNG_COLOR_MASK_COLOR) != 0;
    if (HasPalette()) png_set_palette_to_rgb(png_);
    if (!has_color && bits < 8) png_set_expand_gray_1_2_4_to_8(png_);
    if (channels % 2 != 0) {
      png_set_strip_alpha(png_);
    } else if (HasTransparentColor()) {
      png_set_tRNS_to_alpha(png_);
    } else if (!has_alpha) {
      // With under 8 bits this is not opaque, but it is what TensorFlow gives.
      png_set_add_alpha(png_, (1U << bits) - 1, PNG_FILLER_AFTER);
    }
    if (has_color && channels < 3) png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    if (!has_color && channels >= 3) png_set_gray_to_rgb(png_);
    is_wide ? png_set_swap(png_) : png_set_strip_16(png_);
  }

  absl::string_view rest_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

absl::StatusOr<Tensor> DecodePng(absl::string_view bytes, int channels, bool keeps_16_bits) {
  return PngReader(bytes).Decode(channels, keeps_16_bits);
}

absl::StatusOr<std::string> EncodePng(const Tensor& pixels) {
  GRAPHKIT_RETURN_IF_ERROR(CheckImageShape(pixels.shape()));
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = static_cast<png_uint_32>(pixels.dim(1)),
                     .height = static_cast<png_uint_32>(pixels.dim(0)),
                     .format = pixels.dim(2) == 1   ? PNG_FORMAT_GRAY
                               : pixels.dim(2) == 3 ? PNG_FORMAT_RGB
                                                    : PNG_FORMAT_RGBA,
                     .flags = PNG_IMAGE_FLAG_FAST};
  std::string bytes(PNG_IMAGE_PNG_SIZE_MAX(image), '\0');
  png_alloc_size_t size = bytes.size();
  GRAPHKIT_REQUIRE(
      png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.bytes(), 0, nullptr),
      image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace graphkit::image
