#pragma once

#include <map>
#include <string>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

// Reads all of a table in LevelDB's file format, which a checkpoint's index uses. Blocks may be
// compressed with Snappy. Checksums are verified.
absl::StatusOr<std::map<std::string, std::string>> ReadSortedTable(absl::string_view file);

// The file for a table that is not empty, uncompressed.
std::string EncodeSortedTable(const std::map<std::string, std::string>& table);

// Whether a file ends as such a table does.
bool IsSortedTable(absl::string_view file);

}  // namespace graphkit
