// Building messages, and making untrusted text safe to print.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/strings/string_view.h"

namespace graphkit {
namespace internal {

// One argument of Cat. Keeps the variadic templates thin, and so the build quick.
class Piece {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's job.
  Piece(const char* text);
  Piece(absl::string_view text);
  Piece(const std::string& text);
  Piece(double number);
  template <std::integral T>
  Piece(T number) : text_(std::to_string(number)) {}
  template <typename T>
    requires requires(const T& value) { ToString(value); }
  Piece(const T& value) : text_(ToString(value)) {}
  // NOLINTEND(google-explicit-constructor)

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string Join(std::initializer_list<Piece> pieces);

}  // namespace internal

// Concatenates strings, numbers, and anything that has a ToString().
template <typename... Args>
std::string Cat(const Args&... args) {
  return internal::Join({args...});
}

// Escapes whatever could act on a terminal or hide from a reader: control codes, direction
// overrides and bytes that are not UTF-8. Other text, in any script, is left as it is.
std::string Printable(absl::string_view text);

// Printable(text) in double quotes, with quotes and backslashes escaped.
std::string Quote(absl::string_view text);

// The shortest digits that read back as the same value.
std::string FormatNumber(float value);
std::string FormatNumber(double value);

// "1,234"
std::string FormatCount(int64_t count);

// "1 node", "1,234 nodes"
std::string Plural(int64_t count, absl::string_view noun);

// "512 B", "102.4 MB"
std::string FormatBytes(int64_t bytes);

}  // namespace graphkit
