#include "graphkit/graph/formats/tensorflow/sorted_table.h"

#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "google/protobuf/io/coded_stream.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/crc32c.h"
#include "snappy.h"

namespace graphkit {
namespace {

using google::protobuf::io::CodedInputStream;

constexpr absl::string_view kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr size_t kFooterSize = 48;
// A compression byte, then a checksum of the block and that byte.
constexpr size_t kTrailerSize = 5;
// Prefix sharing and Snappy could each make a small file stand for any amount.
constexpr size_t kMaxExpansion = 256;

CodedInputStream StreamOf(absl::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

uint32_t LittleEndian32(const char* bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

class TableReader {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const std::string& key, const std::string& value)>;

  explicit TableReader(absl::string_view file)
      : file_(file), allowance_(file.size() * kMaxExpansion) {}

  // Reads the offset and size of a block from `handle`, and visits that block's entries.
  absl::Status ReadBlock(CodedInputStream& handle, Visitor visit) {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string block, BlockContent(handle));
    // The entries are followed by offsets for binary search, and then by the number of those.
    const size_t words = block.size() / 4;
    const size_t restarts = words == 0 ? 0 : LittleEndian32(block.data() + block.size() - 4);
    GRAPHKIT_REQUIRE(restarts < words, "a block is damaged");
    const absl::string_view entries(block.data(), block.size() - 4 * (restarts + 1));

    CodedInputStream stream = StreamOf(entries);
    std::string key;
    std::string suffix;
    std::string value;
    while (stream.CurrentPosition() < std::ssize(entries)) {
      int shared = 0;
      int suffix_size = 0;
      int value_size = 0;
      GRAPHKIT_REQUIRE(
          stream.ReadVarintSizeAsInt(&shared) && stream.ReadVarintSizeAsInt(&suffix_size) &&
              stream.ReadVarintSizeAsInt(&value_size) && shared <= std::ssize(key) &&
              stream.ReadString(&suffix, suffix_size) && stream.ReadString(&value, value_size),
          "a block is damaged");
      key.resize(shared);
      key += suffix;
      GRAPHKIT_RETURN_IF_ERROR(Spend(shared));
      GRAPHKIT_RETURN_IF_ERROR(visit(key, value));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Spend(size_t bytes) {
    GRAPHKIT_REQUIRE(bytes <= allowance_, "it expands to over ", kMaxExpansion, " times its size");
    allowance_ -= bytes;
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> BlockContent(CodedInputStream& handle) {
    uint64_t offset = 0;
    uint64_t size = 0;
    GRAPHKIT_REQUIRE(handle.ReadVarint64(&offset) && handle.ReadVarint64(&size) &&
                         offset <= file_.size() && size <= file_.size() - offset &&
                         kTrailerSize <= file_.size() - offset - size,
                     "a block lies outside the file");
    const absl::string_view stored = file_.substr(offset, size);
    GRAPHKIT_REQUIRE(
        Crc32c().Add(file_.substr(offset, size + 1)).Masked() == LittleEndian32(stored.end() + 1),
        "the block at byte ", offset, " has a wrong checksum");
    const char compression = file_[offset + size];
    size_t length = size;
    GRAPHKIT_REQUIRE(compression == 0 || (compression == 1 && snappy::GetUncompressedLength(
                                                                  stored.data(), size, &length)),
                     "a block is compressed in an unknown way");
    GRAPHKIT_RETURN_IF_ERROR(Spend(length));
    std::string content(stored);
    GRAPHKIT_REQUIRE(length <= kMaxMessageBytes &&
                         (compression == 0 || snappy::Uncompress(stored.data(), size, &content)),
                     "a compressed block is damaged");
    return content;
  }

  absl::string_view file_;
  size_t allowance_;
};

// Returns the block's handle. No key shares a prefix, so each is a place for a search to start.
std::string AppendBlock(const std::map<std::string, std::string>& entries, std::string& file) {
  const size_t start = file.size();
  std::string restarts = entries.empty() ? Fixed32(0) : "";
  for (const auto& [key, value] : entries) {
    restarts += Fixed32(file.size() - start);
    file += Cat(Varint(0), Varint(key.size()), Varint(value.size()), key, value);
  }
  file += restarts + Fixed32(restarts.size() / 4);
  std::string handle = Varint(start) + Varint(file.size() - start);
  file += '\0';
  file += Fixed32(Crc32c().Add(absl::string_view(file).substr(start)).Masked());
  return handle;
}

}  // namespace

std::string EncodeSortedTable(const std::map<std::string, std::string>& table) {
  std::string file;
  const std::string entries = AppendBlock(table, file);
  std::string footer = AppendBlock({}, file);
  footer += AppendBlock({{table.rbegin()->first, entries}}, file);
  footer.resize(kFooterSize - kMagic.size());
  return Cat(file, footer, kMagic);
}

bool IsSortedTable(absl::string_view file) {
  return file.size() >= kFooterSize && absl::EndsWith(file, kMagic);
}

absl::StatusOr<std::map<std::string, std::string>> ReadSortedTable(absl::string_view file) {
  GRAPHKIT_REQUIRE(IsSortedTable(file), "not a checkpoint index, or cut off");
  CodedInputStream footer = StreamOf(file.substr(file.size() - kFooterSize));
  uint64_t unused = 0;  // The handle of the meta index comes first.
  GRAPHKIT_REQUIRE(footer.ReadVarint64(&unused) && footer.ReadVarint64(&unused),
                   "the footer is damaged");

  std::map<std::string, std::string> table;
  TableReader reader(file);
  GRAPHKIT_RETURN_IF_ERROR(
      reader.ReadBlock(footer, [&](const std::string&, const std::string& handle) {
        CodedInputStream stream = StreamOf(handle);
        return reader.ReadBlock(stream, [&](const std::string& key, const std::string& value) {
          return table.try_emplace(key, value).second
                     ? absl::OkStatus()
                     : Invalid("the key ", Quote(key), " is there twice");
        });
      }));
  return table;
}

}  // namespace graphkit
