#include "graphkit/graph/report/terminal.h"

#include <array>

#include "absl/strings/str_split.h"

namespace graphkit {
namespace {

// How many bytes of the line fit. A character counts as its bytes, which is never less than its
// width, and a colour as nothing.
size_t BytesThatFit(absl::string_view line, size_t columns) {
  size_t end = 0;
  for (size_t used = 0; end < line.size() && (used < columns || line[end] == '\x1b'); ++end) {
    if (line[end] != '\x1b') {
      ++used;
      continue;
    }
    end = line.find('m', end);
    if (end == absl::string_view::npos) return line.size();
  }
  while (end > 1 && end < line.size() && (line[end] & 0xc0) == 0x80) --end;
  return end;
}

}  // namespace

std::string Painter::operator()(Style style, absl::string_view text) const {
  return has_color ? Cat("\x1b[", static_cast<int>(style), "m", text, "\x1b[0m")
                   : std::string(text);
}

std::string Painter::Marked(Change::Type type, absl::string_view text) const {
  using enum Style;
  constexpr auto kMarks =
      std::to_array<std::pair<Style, const char*>>({{kYellow, "~ "}, {kGreen, "+ "}, {kRed, "- "}});
  const auto [style, mark] = kMarks[static_cast<size_t>(type)];
  return (*this)(style, Cat(mark, text));
}

std::string Wrapped(absl::string_view text) {
  std::string wrapped;
  for (const char* separator = ""; absl::string_view line : absl::StrSplit(text, '\n')) {
    wrapped += std::exchange(separator, "\n");
    const std::string indent(std::min(line.find_first_not_of(' '), kColumns / 4) + 4, ' ');
    for (size_t room = kColumns, fit = 0; (fit = BytesThatFit(line, room)) < line.size();
         room = kColumns - indent.size()) {
      const size_t space = line.rfind(' ', fit);
      const bool at_space = space != absl::string_view::npos && space > fit / 4;
      const absl::string_view head = line.substr(0, at_space ? space : fit);
      wrapped += Cat(head.substr(0, head.find_last_not_of(' ') + 1), "\n", indent);
      line.remove_prefix(std::min(line.find_first_not_of(' ', head.size()), line.size()));
    }
    wrapped.append(line.data(), line.size());
  }
  return wrapped;
}

}  // namespace graphkit
