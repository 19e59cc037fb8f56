#include <gif_lib.h>

#include <cstring>

#include "graphkit/kernels/image/image.h"
#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit::image {
namespace {

// Each costs the decoder its tables, however few pixels it has.
constexpr size_t kMaxFrames = 100'000;

struct GifFrame {
  int64_t top = 0;
  int64_t left = 0;
  Tensor colors;  // As indices into the palette.
  std::vector<GifColorType> palette;
  int transparent = NO_TRANSPARENT_COLOR;
};

// Goes record by record, because DGifSlurp allocates whatever a file declares.
class GifReader {
 public:
  explicit GifReader(absl::string_view bytes)
      : rest_(bytes), file_(DGifOpen(this, Supply, &open_error_), Close) {}

  absl::StatusOr<Tensor> Decode(bool first_frame_only) {
    if (file_ == nullptr) return Damaged();
    // Later frames may enlarge the canvas of the first. That can do without them, though.
    const absl::Status status = ReadRecords();
    if (!first_frame_only || frames_.empty()) GRAPHKIT_RETURN_IF_ERROR(status);
    if (first_frame_only && !frames_.empty()) shape_ = WithDim(shape_, 0, 1);
    GRAPHKIT_RETURN_IF_ERROR(CheckImageShape(shape_));
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor pixels, Tensor::Zeros(DType::kUInt8, shape_));
    for (int64_t i = 0; i < pixels.dim(0); ++i) {
      if (i > 0) Copy(pixels.Slice(0, i - 1, 1), pixels.Slice(0, i, 1));
      GRAPHKIT_RETURN_IF_ERROR(Paint(frames_[i], pixels.Slice(0, i, 1)));
    }
    return pixels;
  }

 private:
  static int Supply(GifFileType* file, GifByteType* buffer, int wanted) {
    absl::string_view& rest = static_cast<GifReader*>(file->UserData)->rest_;
    const size_t count = rest.copy(reinterpret_cast<char*>(buffer), wanted);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }
  static int Close(GifFileType* file) { return DGifCloseFile(file, nullptr); }

  absl::Status Damaged() const {
    const char* cause = GifErrorString(file_ != nullptr ? file_->Error : open_error_);
    if (rest_.empty() || cause == nullptr) return Invalid("the GIF is damaged or cut off");
    return Invalid("the GIF is damaged: ", cause);
  }

  absl::Status ReadRecords() {
    for (GifRecordType type = UNDEFINED_RECORD_TYPE; type != TERMINATE_RECORD_TYPE;) {
      if (DGifGetRecordType(file_.get(), &type) != GIF_OK) return Damaged();
      if (type == EXTENSION_RECORD_TYPE) GRAPHKIT_RETURN_IF_ERROR(ReadExtension());
      if (type == IMAGE_DESC_RECORD_TYPE) GRAPHKIT_RETURN_IF_ERROR(ReadFrame());
    }
    return absl::OkStatus();
  }

  absl::Status ReadExtension() {
    int code = 0;
    GifByteType* block = nullptr;
    if (DGifGetExtension(file_.get(), &code, &block) != GIF_OK) return Damaged();
    if (GraphicsControlBlock control; code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
                                      DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
      transparent_ = control.TransparentColor;
    while (block != nullptr) {
      if (DGifGetExtensionNext(file_.get(), &block) != GIF_OK) return Damaged();
    }
    return absl::OkStatus();
  }

  // As in TensorFlow, the canvas is as large as the largest frame, whatever the file calls its
  // screen.
  absl::Status ReadFrame() {
    GRAPHKIT_REQUIRE(frames_.size() < kMaxFrames, "the GIF has over ", FormatCount(kMaxFrames),
                     " frames");
    if (DGifGetImageHeader(file_.get()) != GIF_OK) return Damaged();
    const GifImageDesc& place = file_->Image;
    GRAPHKIT_RETURN_IF_ERROR(CheckImageShape({place.Height, place.Width}));
    const Shape shape = {shape_[0] + 1, std::max<int64_t>(shape_[1], place.Height),
                         std::max<int64_t>(shape_[2], place.Width), 3};
    GRAPHKIT_RETURN_IF_ERROR(CheckImageShape(shape));
    GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(shape.num_elements()));
    const ColorMapObject* palette = place.ColorMap != nullptr ? place.ColorMap : file_->SColorMap;
    GRAPHKIT_REQUIRE(palette != nullptr, "frame ", frames_.size(), " of the GIF has no palette");
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor colors,
                              Tensor::Allocate(DType::kUInt8, {place.Height, place.Width}));

    using Passes = std::vector<std::pair<int64_t, int64_t>>;  // The first row, and the step.
    for (const auto& [first, step] :
         place.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int64_t y = first; y < place.Height; y += step) {
        if (DGifGetLine(file_.get(), &colors.mutable_data<uint8_t>()[y * place.Width],
                        place.Width) != GIF_OK)
          return Damaged();
      }
    }
    frames_.push_back({.top = place.Top,
                       .left = place.Left,
                       .colors = colors,
                       .palette = {palette->Colors, palette->Colors + palette->ColorCount},
                       .transparent = std::exchange(transparent_, NO_TRANSPARENT_COLOR)});
    shape_ = shape;
    return absl::OkStatus();
  }

  absl::Status Paint(const GifFrame& frame, const Tensor& canvas) const {
    const uint8_t* colors = frame.colors.data<uint8_t>().data();
    uint8_t* out = canvas.mutable_data<uint8_t>().data();
    for (int64_t y = 0; y < std::min(frame.colors.dim(0), shape_[1] - frame.top); ++y) {
      for (int64_t x = 0; x < std::min(frame.colors.dim(1), shape_[2] - frame.left); ++x) {
        const int color = colors[y * frame.colors.dim(1) + x];
        GRAPHKIT_REQUIRE(color < std::ssize(frame.palette), "the GIF uses colour ", color, " of ",
                         frame.palette.size());
        if (color != frame.transparent)
          std::memcpy(out + 3 * ((frame.top + y) * shape_[2] + frame.left + x),
                      &frame.palette[color], 3);
      }
    }
    return absl::OkStatus();
  }

  absl::string_view rest_;
  int open_error_ = 0;
  std::unique_ptr<GifFileType, decltype(&Close)> file_;
  std::vector<GifFrame> frames_;
  Shape shape_ = {0, 0, 0, 3};
  int transparent_ = NO_TRANSPARENT_COLOR;  // For the next frame.
};

}  // namespace

absl::StatusOr<Tensor> DecodeGif(absl::string_view bytes, bool first_frame_only) {
  return GifReader(bytes).Decode(first_frame_only);
}

}  // namespace graphkit::image
