// Reading protobuf's wire format without copying it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "google/protobuf/io/coded_stream.h"
#include "graphkit/kernels/base/status.h"

namespace graphkit {

struct WireField {
  enum Type : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kGroup = 3, kFixed32 = 5 };

  // Protobuf treats a known number with another type as an unknown field, and so must callers.
  bool IsDelimited(int wanted) const { return number == wanted && type == kDelimited; }

  int number = 0;
  Type type = kVarint;
  absl::string_view payload;  // Of a delimited field: a string or a message.
  absl::string_view encoded;  // The whole field, with its tag.
};

// Steps through the fields of one message, which must be under 2 GiB.
//
//   WireReader reader(message);
//   while (const WireField* field = reader.Next()) ...
//   if (!reader.ok()) ...
class WireReader {
 public:
  explicit WireReader(absl::string_view message);

  // Null at the end of the message, or at damage.
  const WireField* Next();
  bool ok() const { return !damaged_; }
  // Whether the damage is a field that runs past the end. `last()` then holds what there is of it.
  bool is_cut_off() const { return cut_off_; }
  const WireField& last() const { return field_; }

 private:
  bool ReadValue(uint32_t tag);

  absl::string_view message_;
  google::protobuf::io::CodedInputStream stream_;
  WireField field_;
  bool damaged_ = false;
  bool cut_off_ = false;
};

// Visits the fields of a message. Protobuf lets one come in several parts, which it merges.
absl::Status ForEachField(absl::Span<const absl::string_view> parts,
                          absl::FunctionRef<void(const WireField&)> visit);

// Separates the delimited fields with one number, which are not copied, from the others.
struct SplitFields {
  std::vector<absl::string_view> payloads;
  std::string rest;
};
absl::StatusOr<SplitFields> SplitMessage(absl::Span<const absl::string_view> parts, int number);

// The payload of the first delimited field with this number, even if it is cut off.
std::optional<absl::string_view> PeekField(absl::string_view message, int number);

// The encoding of a delimited field.
std::string DelimitedField(int number, absl::string_view payload);
// The part of that before a payload of `size` bytes.
std::string FieldHeader(int number, size_t size);

std::string Varint(uint64_t number);
std::string Fixed32(uint32_t number);

}  // namespace graphkit
