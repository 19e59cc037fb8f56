#include "graphkit/kernels/text/unicode.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "unicode/locid.h"
#include "unicode/uchar.h"
#include "unicode/ucnv.h"
#include "unicode/unistr.h"
#include "unicode/uscript.h"

namespace graphkit {
namespace {

bool IsAscii(absl::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

std::string ToUtf8(const icu::UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

}  // namespace

std::string ToLowerCase(const std::string& text) {
  if (IsAscii(text)) return absl::AsciiStrToLower(text);
  return ToUtf8(icu::UnicodeString::fromUTF8(text).toLower(icu::Locale::getRoot()));
}

std::string ToUpperCase(const std::string& text) {
  if (IsAscii(text)) return absl::AsciiStrToUpper(text);
  return ToUtf8(icu::UnicodeString::fromUTF8(text).toUpper(icu::Locale::getRoot()));
}

int32_t ScriptOf(int32_t code_point) {
  UErrorCode error = U_ZERO_ERROR;
  const UScriptCode script = uscript_getScript(code_point, &error);
  return U_SUCCESS(error) ? script : -1;
}

bool IsScalarValue(int32_t code_point) {
  return code_point >= 0 && code_point <= UCHAR_MAX_VALUE && !U_IS_SURROGATE(code_point);
}

std::string EncodeText(absl::Span<const int32_t> code_points, absl::string_view encoding) {
  std::string bytes;
  const auto append = [&](int32_t unit, int width) {
    while (width-- > 0) bytes += static_cast<char>(unit >> 8 * width);
  };
  if (encoding == "UTF-32-BE") {
    for (const int32_t code_point : code_points) append(code_point, 4);
    return bytes;
  }
  icu::UnicodeString text;
  for (const int32_t code_point : code_points) text.append(code_point);
  if (encoding == "UTF-8") return ToUtf8(text);
  for (int32_t i = 0; i < text.length(); ++i) append(text[i], 2);
  return bytes;
}

absl::StatusOr<TextDecoder> TextDecoder::For(const std::string& encoding) {
  UErrorCode error = U_ZERO_ERROR;
  TextDecoder decoder;
  // ICU would take a name that it does not list for that of a file.
  if (const char* listed = ucnv_getAlias(encoding.c_str(), 0, &error))
    decoder.converter_.reset(ucnv_open(listed, &error), ucnv_close);
  GRAPHKIT_REQUIRE(decoder.converter_ != nullptr && U_SUCCESS(error), Quote(encoding),
                   " is not an encoding");
  ucnv_setToUCallBack(decoder.converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &error);
  return decoder;
}

void TextDecoder::Decode(absl::string_view text, absl::FunctionRef<void(int32_t, int64_t)> visit) {
  ucnv_reset(converter_.get());
  for (const char* next = text.data(); next != text.end();) {
    const int64_t offset = next - text.data();
    UErrorCode error = U_ZERO_ERROR;
    const UChar32 code_point = ucnv_getNextUChar(converter_.get(), &next, text.end(), &error);
    // What was left, such as a byte order mark, held no character.
    if (error == U_INDEX_OUTOFBOUNDS_ERROR) return;
    visit(U_SUCCESS(error) ? code_point : kMalformed, offset);
    if (error == U_ILLEGAL_ARGUMENT_ERROR) return;  // The text is over 2 GiB.
  }
}

}  // namespace graphkit
