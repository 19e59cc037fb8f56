#include "graphkit/graph/formats/tflite/flat_table.h"

#include <algorithm>
#include <limits>

namespace graphkit::tflite {
namespace {

constexpr int64_t kMostReuse = 16;
constexpr int64_t kLeastBudget = int64_t{16} << 20;
constexpr size_t kBytesPerTable = 16;
constexpr int kMostSlots = 64;

}  // namespace

FlatFile::FlatFile(absl::string_view content)
    : content_(content),
      verifier_(start(), std::min<size_t>(content.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                /*max_depth=*/2, /*max_tables=*/std::numeric_limits<flatbuffers::uoffset_t>::max()),
      budget_(kLeastBudget + kMostReuse * std::ssize(content)) {
  Ensure(reinterpret_cast<uintptr_t>(start()) % alignof(uint32_t) == 0,
         "a TensorFlow Lite model in memory must start at a multiple of 4 bytes");
}

void FlatFile::Expect(bool is_sound, const void* place) const {
  if (is_sound) return;
  Reject("cut off or damaged: the data at byte ",
         FormatCount(static_cast<const uint8_t*>(place) - start()),
         " is malformed or leads outside the file, which has ",
         Plural(std::ssize(content_), "byte"));
}

const uint8_t* FlatFile::Follow(const uint8_t* place) const {
  const size_t offset = verifier_.VerifyOffset(place - start());
  Expect(offset != 0, place);
  return place + offset;
}

FlatTable FlatFile::Root() {
  return {*this, reinterpret_cast<const flatbuffers::Table*>(Follow(start()))};
}

absl::string_view FlatFile::Range(uint64_t offset, uint64_t size) const {
  Ensure(offset <= content_.size() && size <= content_.size() - offset, "cut off: ", size,
         " bytes at byte ", offset, " run past the end, at byte ", content_.size());
  return content_.substr(offset, size);
}

void FlatFile::Charge(size_t bytes) {
  budget_ -= static_cast<int64_t>(bytes);
  Ensure(budget_ >= 0, "its tables are reused more than ", kMostReuse, " times over");
}

FlatTable::FlatTable(FlatFile& file, const flatbuffers::Table* table)
    : file_(&file), table_(table) {
  if (!exists()) return;
  file.Expect(table->VerifyTableStart(file.verifier_) && file.verifier_.EndTable(), table);
  file.Charge(kBytesPerTable);
}

const uint8_t* FlatTable::Field(int slot, size_t size) {
  read_ |= uint64_t{1} << slot;
  if (!Has(slot)) return nullptr;
  const size_t position = reinterpret_cast<const uint8_t*>(table_) - file_->start() +
                          table_->GetOptionalFieldOffset(OffsetOf(slot));
  file_->Expect(file_->verifier_.Verify(position, size), table_);
  return file_->start() + position;
}

const uint8_t* FlatTable::Target(int slot) {
  const uint8_t* field = Field(slot, sizeof(flatbuffers::uoffset_t));
  return field != nullptr ? file_->Follow(field) : nullptr;
}

absl::string_view FlatTable::Vector(int slot, size_t width) {
  const uint8_t* vector = Target(slot);
  if (vector == nullptr) return {};
  file_->Expect(file_->verifier_.VerifyVectorOrString(vector, width), vector);
  return {reinterpret_cast<const char*>(vector) + sizeof(flatbuffers::uoffset_t),
          flatbuffers::ReadScalar<flatbuffers::uoffset_t>(vector) * width};
}

absl::string_view FlatTable::Copied(absl::string_view bytes) {
  file_->Charge(bytes.size());
  return bytes;
}

FlatTable FlatTable::Child(int slot) {
  return {*file_, reinterpret_cast<const flatbuffers::Table*>(Target(slot))};
}

std::vector<FlatTable> FlatTable::Children(int slot) {
  const absl::string_view offsets = Vector(slot, sizeof(flatbuffers::uoffset_t));
  std::vector<FlatTable> children;
  for (size_t at = 0; at < offsets.size(); at += sizeof(flatbuffers::uoffset_t)) {
    const uint8_t* child = file_->Follow(reinterpret_cast<const uint8_t*>(offsets.data()) + at);
    children.emplace_back(*file_, reinterpret_cast<const flatbuffers::Table*>(child));
  }
  return children;
}

void FlatTable::Finish(absl::string_view what) const {
  if (!exists()) return;
  const int slots = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table_->GetVTable()) / 2 - 2;
  for (int slot = 0; slot < slots; ++slot) {
    if (slot < kMostSlots && (!Has(slot) || (read_ >> slot & 1) != 0)) continue;
    return file_->NoteUnknown(Cat(what, " has a field that graphkit does not know, number ", slot));
  }
}

}  // namespace graphkit::tflite
