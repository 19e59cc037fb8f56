#include "graphkit/graph/formats/tensorflow/records.h"

#include <cstring>

#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/crc32c.h"

namespace graphkit {
namespace {

// Removes `size` bytes and the checksum that follows them.
absl::StatusOr<absl::string_view> ConsumeChecked(absl::string_view& rest, uint64_t size) {
  constexpr size_t kChecksum = sizeof(uint32_t);
  GRAPHKIT_REQUIRE(rest.size() >= kChecksum && size <= rest.size() - kChecksum, "it is cut off");
  const absl::string_view bytes = rest.substr(0, size);
  GRAPHKIT_REQUIRE(rest.substr(size, kChecksum) == Fixed32(Crc32c().Add(bytes).Masked()),
                   "its checksum is wrong");
  rest.remove_prefix(size + kChecksum);
  return bytes;
}

}  // namespace

bool IsRecordFile(absl::string_view bytes) { return ConsumeChecked(bytes, sizeof(uint64_t)).ok(); }

absl::StatusOr<std::vector<absl::string_view>> ReadRecords(absl::string_view bytes) {
  std::vector<absl::string_view> records;
  while (!bytes.empty()) {
    uint64_t size = 0;
    GRAPHKIT_ASSIGN_OR_RETURN(const absl::string_view length, ConsumeChecked(bytes, sizeof(size)),
                              "record ", records.size());
    std::memcpy(&size, length.data(), sizeof(size));
    GRAPHKIT_ASSIGN_OR_RETURN(records.emplace_back(), ConsumeChecked(bytes, size), "record ",
                              records.size());
  }
  return records;
}

std::string EncodeRecord(absl::string_view bytes) {
  const auto checked = [](absl::string_view part) {
    return Cat(part, Fixed32(Crc32c().Add(part).Masked()));
  };
  return checked(Fixed32(bytes.size()) + Fixed32(uint64_t{bytes.size()} >> 32)) + checked(bytes);
}

}  // namespace graphkit
