#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace graphkit {

// The end of a message about a name that does not exist: `; did you mean "a" or "b"?`, or nothing
// if no candidate is near. A candidate is near if a few edits make it, or if only a scope
// ("dense/") is missing or in excess.
std::string DidYouMean(absl::string_view name, absl::Span<const absl::string_view> candidates);

}  // namespace graphkit
