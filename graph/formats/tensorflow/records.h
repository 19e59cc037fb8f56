// TFRecord files: each record is its length, a checksum of that, its bytes and a checksum of those.
#pragma once

#include <vector>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

// Whether the file begins with a length and its checksum.
bool IsRecordFile(absl::string_view bytes);

// Views of `bytes`. Errors name the record.
absl::StatusOr<std::vector<absl::string_view>> ReadRecords(absl::string_view bytes);

std::string EncodeRecord(absl::string_view bytes);

}  // namespace graphkit
