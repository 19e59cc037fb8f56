#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace graphkit {

// The checksum of checkpoints.
class Crc32c {
 public:
  Crc32c& Add(absl::string_view bytes);
  // As it is stored: rotated and offset, so that data can hold its own checksums.
  uint32_t Masked() const;

 private:
  uint32_t state_ = ~uint32_t{0};
};

}  // namespace graphkit
