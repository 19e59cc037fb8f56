// Reading a FlatBuffer without generated code. Each access goes through the library's verifier, and
// damage is thrown.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "graphkit/kernels/base/throwing.h"

// The library's parser of numbers is not used, and this spares linking it.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include "flatbuffers/flatbuffers.h"

namespace graphkit::tflite {

class FlatFile;

// A table, or the absence of one, in which every field has its default. It notes which slots are
// asked for, and tells its file about any other that holds something, once it is finished.
class FlatTable {
 public:
  FlatTable(FlatFile& file, const flatbuffers::Table* table);

  bool exists() const { return table_ != nullptr; }
  bool Has(int slot) const { return exists() && table_->CheckField(OffsetOf(slot)); }

  template <typename T>
  T Number(int slot, T fallback = {}) {
    const uint8_t* field = Field(slot, sizeof(T));
    if (field != nullptr) std::memcpy(&fallback, field, sizeof(T));
    return fallback;
  }
  template <typename T>
  std::vector<T> Numbers(int slot) {
    const absl::string_view bytes = Copied(Vector(slot, sizeof(T)));
    std::vector<T> numbers(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char*>(numbers.data()), bytes.size());
    return numbers;
  }
  // A string or a vector of bytes that is to be looked at or copied.
  absl::string_view Text(int slot) { return Copied(Vector(slot, 1)); }
  // The bytes of a vector that is only pointed at.
  absl::string_view Vector(int slot, size_t width);
  FlatTable Child(int slot);
  std::vector<FlatTable> Children(int slot);

  void Skip(int slot) { Field(slot, 1); }
  // `what` names the table.
  void Finish(absl::string_view what) const;

 private:
  static flatbuffers::voffset_t OffsetOf(int slot) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot));
  }
  // These are null if the field is absent.
  const uint8_t* Field(int slot, size_t size);
  const uint8_t* Target(int slot);
  absl::string_view Copied(absl::string_view bytes);

  FlatFile* file_;
  const flatbuffers::Table* table_;
  uint64_t read_ = 0;  // A bit for each slot.
};

class FlatFile {
 public:
  explicit FlatFile(absl::string_view content);

  FlatTable Root();
  // For data that lies after the FlatBuffer, which cannot reach past 2 GiB.
  absl::string_view Range(uint64_t offset, uint64_t size) const;
  // Any part of a file can be used many times over, so the work that it causes has a limit.
  void Charge(size_t bytes);

  // Where the first thing is that is not understood; else empty.
  const std::string& unknown() const { return unknown_; }
  void NoteUnknown(std::string what) {
    if (unknown_.empty()) unknown_ = std::move(what);
  }

 private:
  friend class FlatTable;

  const uint8_t* start() const { return reinterpret_cast<const uint8_t*>(content_.data()); }
  void Expect(bool is_sound, const void* place) const;
  // Where the offset at `place` leads.
  const uint8_t* Follow(const uint8_t* place) const;

  absl::string_view content_;
  flatbuffers::Verifier verifier_;
  int64_t budget_;
  std::string unknown_;
};

}  // namespace graphkit::tflite
