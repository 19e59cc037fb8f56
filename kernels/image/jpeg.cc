#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#include "graphkit/kernels/image/image.h"
#include "graphkit/kernels/tensor/memory_budget.h"
#include "jpeglib.h"

namespace graphkit::image {
namespace {

// Each scan of a progressive file goes over the whole image, and may take only a few bytes.
constexpr int kMaxScans = 500;

// Turns libjpeg's errors into statuses, and drops its warnings.
class JpegErrors : public jpeg_error_mgr {
 public:
  JpegErrors() {
    jpeg_std_error(this);
    output_message = [](j_common_ptr) {};
    error_exit = [](j_common_ptr jpeg) {
      std::array<char, JMSG_LENGTH_MAX> message{};
      jpeg->err->format_message(jpeg, message.data());
      Fail(jpeg, message.data());
    };
  }

  [[noreturn]] static void Fail(j_common_ptr jpeg, const char* cause) {
    auto* errors = static_cast<JpegErrors*>(jpeg->err);
    errors->cause_ = cause;
    std::longjmp(errors->exit_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp): libjpeg is C.
  }

  // An error jumps out of `work`, which must therefore own nothing.
  template <typename Work>
  absl::Status Guard(const Work& work) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    if (setjmp(exit_) != 0) return Invalid("the JPEG is damaged: ", Printable(cause_));
    work();
    return absl::OkStatus();
  }

 private:
  std::jmp_buf exit_{};
  std::string cause_;
};

// With Adobe's marker, the inks are stored inverted.
void ConvertInks(const Tensor& inks, bool is_inverted, const Tensor& rgb) {
  const uint8_t* in = inks.data<uint8_t>().data();
  const auto light = [&](uint8_t ink) { return is_inverted ? ink : UINT8_MAX - ink; };
  for (int64_t i = 0; uint8_t& out : rgb.mutable_data<uint8_t>()) {
    const uint8_t* pixel = in + i / 3 * 4;
    out = light(pixel[3]) * light(pixel[i++ % 3]) / UINT8_MAX;
  }
}

class JpegReader {
 public:
  JpegReader(absl::string_view bytes, const JpegOptions& options) : options_(options) {
    jpeg_.err = &errors_;
    jpeg_.client_data = this;
    source_ = {.next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data()),
               .bytes_in_buffer = bytes.size(),
               .init_source = [](j_decompress_ptr) {},
               .fill_input_buffer = AtEnd,
               .skip_input_data = Skip,
               .resync_to_restart = jpeg_resync_to_restart,
               .term_source = [](j_decompress_ptr) {}};
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans)
        JpegErrors::Fail(jpeg, "it has too many scans");
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  // The shape as it is stored.
  absl::StatusOr<Shape> ReadHeader() {
    GRAPHKIT_RETURN_IF_ERROR(errors_.Guard([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.src = &source_;
      jpeg_.progress = &progress_;
      if (jpeg_read_header(&jpeg_, TRUE) != JPEG_HEADER_OK) CutOff();
    }));
    return Shape{jpeg_.image_height, jpeg_.image_width, jpeg_.num_components};
  }

  absl::StatusOr<Tensor> Decode() {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape stored, ReadHeader());
    GRAPHKIT_RETURN_IF_ERROR(CheckImageShape(stored));
    const int channels =
        options_.channels > 0 ? options_.channels : std::min(jpeg_.num_components, 3);
    GRAPHKIT_REQUIRE(channels == 1 || channels == 3, "a JPEG cannot give ", channels, " channels");
    const bool has_inks = channels == 3 && jpeg_.num_components == 4;
    jpeg_.out_color_space = channels == 1 ? JCS_GRAYSCALE : has_inks ? JCS_CMYK : JCS_RGB;
    jpeg_.scale_denom = options_.ratio;
    jpeg_.do_fancy_upsampling = options_.fancy_upsampling ? TRUE : FALSE;
    jpeg_.dct_method = options_.accurate_transform ? JDCT_ISLOW : JDCT_IFAST;
    // Such a file is first read whole, into coefficients of 16 bits.
    if (jpeg_has_multiple_scans(&jpeg_) != 0)
      GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(2 * stored.num_elements()));
    GRAPHKIT_RETURN_IF_ERROR(errors_.Guard([&] {
      if (jpeg_start_decompress(&jpeg_) == 0) CutOff();
    }));

    const std::array<int64_t, 4> all = {0, 0, jpeg_.output_height, jpeg_.output_width};
    const auto [top, left, height, width] = options_.window.value_or(all);
    GRAPHKIT_REQUIRE(std::min(top, left) >= 0 && std::min(height, width) > 0 &&
                         height <= all[2] - top && width <= all[3] - left,
                     "the crop window ", FormatDims({top, left, height, width}), " is not within ",
                     Shape{all[2], all[3]});
    // libjpeg moves this left, to the start of a block.
    auto first_column = static_cast<JDIMENSION>(left);
    if (options_.window) {
      GRAPHKIT_RETURN_IF_ERROR(errors_.Guard([&] {
        auto columns = static_cast<JDIMENSION>(width);
        jpeg_crop_scanline(&jpeg_, &first_column, &columns);
        is_skipping_ = true;
        jpeg_skip_scanlines(&jpeg_, top);
        is_skipping_ = false;
      }));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor pixels, ReadRows(height, has_inks));
    return pixels.Slice(1, left - first_column, width).Contiguous();
  }

 private:
  absl::StatusOr<Tensor> ReadRows(int64_t count, bool has_inks) {
    const Shape shape = {count, jpeg_.output_width, jpeg_.output_components};
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor pixels, Tensor::Allocate(DType::kUInt8, shape));
    uint8_t* first = pixels.mutable_data<uint8_t>().data();
    int64_t whole = 0;
    GRAPHKIT_RETURN_IF_ERROR(errors_.Guard([&] {
      for (; whole < count; ++whole) {
        JSAMPROW row = first + whole * shape[1] * shape[2];
        if (jpeg_read_scanlines(&jpeg_, &row, 1) == 0) break;
      }
      if (whole < count &&
          static_cast<double>(whole) < options_.least_share * static_cast<double>(count))
        CutOff();
    }));
    if (has_inks) {
      const Tensor inks = pixels;
      GRAPHKIT_ASSIGN_OR_RETURN(pixels, Tensor::Allocate(DType::kUInt8, WithDim(shape, 2, 3)));
      ConvertInks(inks, jpeg_.saw_Adobe_marker != 0, pixels.Slice(0, 0, whole));
    }
    FillWithZeros(pixels.Slice(0, whole, shape[0] - whole));
    return pixels;
  }

  // Supplies the marker that ends an image, or else suspends the decoder. libjpeg cannot be
  // suspended while it skips rows.
  static boolean AtEnd(j_decompress_ptr jpeg) {
    static constexpr std::array<JOCTET, 2> kEnd = {0xff, JPEG_EOI};
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    if (!reader->options_.recovers) {
      if (reader->is_skipping_) reader->CutOff();
      return FALSE;
    }
    jpeg->src->next_input_byte = kEnd.data();
    jpeg->src->bytes_in_buffer = kEnd.size();
    return TRUE;
  }

  static void Skip(j_decompress_ptr jpeg, long count) {  // NOLINT(google-runtime-int)
    const size_t skipped =
        std::min<size_t>(std::max<int64_t>(count, 0), jpeg->src->bytes_in_buffer);
    jpeg->src->next_input_byte += skipped;
    jpeg->src->bytes_in_buffer -= skipped;
  }

  void CutOff() { JpegErrors::Fail(reinterpret_cast<j_common_ptr>(&jpeg_), "it is cut off"); }

  const JpegOptions options_;
  bool is_skipping_ = false;
  JpegErrors errors_;
  jpeg_source_mgr source_{};
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct jpeg_{};
};

}  // namespace

absl::StatusOr<Tensor> DecodeJpeg(absl::string_view bytes, const JpegOptions& options) {
  return JpegReader(bytes, options).Decode();
}

absl::StatusOr<Shape> JpegShape(absl::string_view bytes) {
  return JpegReader(bytes, {}).ReadHeader();
}

absl::StatusOr<std::string> EncodeJpeg(const Tensor& pixels) {
  GRAPHKIT_RETURN_IF_ERROR(CheckImageShape(pixels.shape()));
  JpegErrors errors;
  jpeg_compress_struct jpeg = {.err = &errors};
  unsigned char* buffer = nullptr;
  unsigned long size = 0;  // NOLINT(google-runtime-int)
  const absl::Status status = errors.Guard([&] {
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &buffer, &size);
    jpeg.image_height = pixels.dim(0);
    jpeg.image_width = pixels.dim(1);
    jpeg.input_components = static_cast<int>(pixels.dim(2));
    jpeg.in_color_space = pixels.dim(2) == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int64_t y = 0; y < pixels.dim(0); ++y) {
      auto* row = const_cast<JSAMPROW>(&pixels.data<uint8_t>()[y * pixels.dim(1) * pixels.dim(2)]);
      jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
  });
  jpeg_destroy_compress(&jpeg);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owner(buffer, std::free);
  GRAPHKIT_RETURN_IF_ERROR(status);
  return std::string(buffer, buffer + size);
}

}  // namespace graphkit::image
