// Colours and line breaks for text reports.
#pragma once

#include <string>

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

inline constexpr size_t kColumns = 120;

enum class Style : uint8_t { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33 };

struct Painter {
  std::string operator()(Style style, absl::string_view text) const;
  // "+ text", "- text" or "~ text", in its colour.
  std::string Marked(Change::Type type, absl::string_view text) const;

  bool has_color = false;
};

// Breaks the lines that are wider than kColumns, at a space if there is one near.
std::string Wrapped(absl::string_view text);

}  // namespace graphkit
