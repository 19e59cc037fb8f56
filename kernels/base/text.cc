#include "graphkit/kernels/base/text.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace graphkit {
namespace {

bool IsHidden(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069) || (c >= 0xd800 && c <= 0xdfff) || c > 0x10ffff;
}

// The length of the visible UTF-8 character that `text` starts with, or 0.
size_t VisibleLength(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return IsHidden(lead) ? 0 : 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t c = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    c = c << 6 | (text[i] & 0x3f);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  return c < kSmallest[length] || IsHidden(c) ? 0 : length;
}

template <typename T>
std::string ShortestDigits(T value) {
  if (std::isnan(value)) return "nan";
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general).ptr};
}

}  // namespace

namespace internal {

Piece::Piece(const char* text) : text_(text) {}
Piece::Piece(absl::string_view text) : text_(text) {}
Piece::Piece(const std::string& text) : text_(text) {}  // NOLINT(modernize-pass-by-value)
Piece::Piece(double number) : text_(absl::StrFormat("%g", number)) {}

std::string Join(std::initializer_list<Piece> pieces) {
  std::string joined;
  for (const Piece& piece : pieces) joined += piece.text();
  return joined;
}

}  // namespace internal

std::string Printable(absl::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = VisibleLength(text);
    if (length > 0) {
      out.append(text.data(), length);
    } else if (text[0] == '\n') {
      out += "\\n";
    } else {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string Quote(absl::string_view text) {
  return Cat("\"", Printable(absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}})), "\"");
}

std::string FormatNumber(float value) { return ShortestDigits(value); }
std::string FormatNumber(double value) { return ShortestDigits(value); }

std::string FormatCount(int64_t count) {
  std::string digits = std::to_string(count);
  for (int64_t at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) {
    digits.insert(at, ",");
  }
  return digits;
}

std::string Plural(int64_t count, absl::string_view noun) {
  return Cat(FormatCount(count), " ", noun, count == 1 ? "" : "s");
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1000) return Cat(bytes, " B");
  constexpr absl::string_view kPrefixes = "kMGTPE";
  double scaled = static_cast<double>(bytes) / 1000;
  size_t prefix = 0;
  while (scaled >= 999.95) {
    scaled /= 1000;
    ++prefix;
  }
  return absl::StrFormat("%.1f %cB", scaled, kPrefixes[prefix]);
}

}  // namespace graphkit
