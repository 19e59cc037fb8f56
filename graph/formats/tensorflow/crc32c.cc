#include "graphkit/graph/formats/tensorflow/crc32c.h"

#include <bit>

#include "isa-l/crc.h"

namespace graphkit {

Crc32c& Crc32c::Add(absl::string_view bytes) {
  constexpr size_t kMostPerCall = 1 << 30;  // The library counts in an int.
  for (size_t at = 0; at < bytes.size(); at += kMostPerCall) {
    const absl::string_view part = bytes.substr(at, kMostPerCall);
    state_ = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(part.data())),
                         static_cast<int>(part.size()), state_);
  }
  return *this;
}

uint32_t Crc32c::Masked() const { return std::rotr(~state_, 15) + 0xa282ead8; }

}  // namespace graphkit
