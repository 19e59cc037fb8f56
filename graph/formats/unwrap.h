// The wrappings that files pick up on their way to us.
#pragma once

#include <optional>

#include "graphkit/kernels/base/bytes.h"
#include "graphkit/kernels/base/status.h"

namespace graphkit {

// Takes off gzip and a byte order mark, and turns UTF-16 into UTF-8. Other content is not copied.
absl::StatusOr<Bytes> Unwrap(Bytes content);

// Nothing unless it is a whole zlib stream. Such a stream has no mark that text could not begin
// with.
std::optional<Bytes> InflateZlib(absl::string_view content);

}  // namespace graphkit
