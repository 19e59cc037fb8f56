#include "graphkit/cli/string_files.h"

#include <glob.h>

#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/foreign.h"
#include "graphkit/graph/formats/tensorflow/records.h"
#include "graphkit/graph/formats/unwrap.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/image/image.h"
#include "graphkit/kernels/text/unicode.h"

namespace graphkit::cli {
namespace {

bool IsBinary(absl::string_view bytes) { return absl::StrContains(bytes, '\0'); }

// A line of text may begin with the same letters as these files do, but holds no zero.
bool IsMedia(absl::string_view bytes) {
  return (image::FormatOf(bytes) || absl::StartsWith(bytes, "RIFF")) && IsBinary(bytes);
}

absl::StatusOr<std::vector<absl::string_view>> LinesOf(absl::string_view text) {
  GRAPHKIT_REQUIRE(!IsBinary(text),
                   "is not an array, a TFRecord file, an image or text; "
                   "to feed its bytes as one string, put @ before its name");
  const bool has_newlines = absl::StrContains(text, '\n');
  std::vector<absl::string_view> lines = absl::StrSplit(text, has_newlines ? '\n' : '\r');
  if (lines.back().empty()) lines.pop_back();
  GRAPHKIT_ASSIGN_OR_RETURN(TextDecoder decoder, TextDecoder::For("UTF-8"));
  for (absl::string_view& line : lines) {
    absl::ConsumeSuffix(&line, "\r");
    bool is_valid = true;
    decoder.Decode(line, [&](int32_t code_point, int64_t) {
      is_valid &= code_point != TextDecoder::kMalformed;
    });
    GRAPHKIT_REQUIRE(is_valid, "line ", &line - lines.data() + 1,
                     " is not UTF-8; save the file as UTF-8");
  }
  return lines;
}

// Subfolders are left out. So are a folder's empty files, such as _SUCCESS, and whatever lies among
// its images and is not named like one. A damaged image stays, to be reported.
void DropStrays(bool is_folder, std::vector<std::string>& paths,
                std::vector<std::string>& skipped) {
  const auto is_named_media = [](const std::string& path) {
    return std::ranges::any_of(
        std::array{".bmp", ".gif", ".jpeg", ".jpg", ".png", ".wav"},
        [&](const char* end) { return absl::EndsWithIgnoreCase(path, end); });
  };
  const bool has_media = is_folder && std::ranges::any_of(paths, is_named_media);
  std::erase_if(paths, [&](const std::string& path) {
    std::error_code ignored;
    const bool is_stray =
        absl::EndsWith(path, "/") ||
        (has_media ? !is_named_media(path) : is_folder && std::filesystem::is_empty(path, ignored));
    if (is_stray) skipped.push_back(path);
    return is_stray;
  });
}

}  // namespace

bool IsArrayFile(const std::string& path, absl::string_view content) {
  return absl::EndsWithIgnoreCase(path, ".npy") || absl::EndsWithIgnoreCase(path, ".npz") ||
         absl::StartsWith(content, "\x93NUMPY") || absl::StartsWith(content, "PK\x03\x04") ||
         IsLfsPointer(content);
}

absl::StatusOr<Tensor> DecodeStrings(const Bytes& content) {
  const bool is_records = IsRecordFile(content.view);
  if (!is_records && IsMedia(content.view)) return Tensor::Scalar(std::string(content.view));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Bytes plain,
      is_records ? content : Unwrap(InflateZlib(content.view).value_or(content)));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const std::vector<absl::string_view> strings,
      IsRecordFile(plain.view) ? ReadRecords(plain.view) : LinesOf(plain.view));
  GRAPHKIT_REQUIRE(!strings.empty(), "the file is empty");
  return CopyStrings(strings);
}

absl::StatusOr<std::optional<std::vector<std::string>>> ExpandSource(
    const std::string& source, std::vector<std::string>& skipped) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(source, ignored);
  if (!is_folder &&
      (std::filesystem::exists(source, ignored) || source.find_first_of("*?[") == source.npos))
    return std::nullopt;
  GRAPHKIT_REQUIRE(is_folder || !absl::StrContains(source, "**"), DisplayName(source),
                   ": a pattern does not take **; give one for each depth, such as */*.jpg");
  std::string pattern;
  for (const char byte : source)
    pattern +=
        is_folder && absl::StrContains("*?[\\", byte) ? std::string{'\\', byte} : std::string{byte};
  glob_t found{};
  glob((is_folder ? pattern + "/*" : pattern).c_str(), GLOB_MARK | GLOB_NOSORT, nullptr,
       &found);  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  DropStrays(is_folder, paths, skipped);
  GRAPHKIT_REQUIRE(!paths.empty(), DisplayName(source),
                   is_folder ? ": the folder holds no file" : ": no file matches");
  return paths;
}

std::optional<Tensor> JoinStrings(absl::Span<const Tensor> parts) {
  std::vector<std::string> all;
  for (const Tensor& part : parts) {
    if (part.dtype() != DType::kString || part.rank() > 1) return std::nullopt;
    std::ranges::copy(part.data<std::string>(), std::back_inserter(all));
  }
  return Tensor::Of({std::ssize(all)}, all);
}

}  // namespace graphkit::cli
