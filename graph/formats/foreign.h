// Files that people mistake for models.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace graphkit {

// What `content` really is, and what to do about it. It goes by loose signs, so it is only for
// content that has already failed to load.
std::optional<std::string> DescribeForeign(absl::string_view content);

bool IsLfsPointer(absl::string_view content);

}  // namespace graphkit
