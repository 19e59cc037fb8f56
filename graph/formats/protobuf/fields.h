#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/kernels/base/bytes.h"

namespace graphkit {

// The fields of one message by their numbers, as views. It notes which ones are asked for, so that
// none is lost unseen: Rest() has all the others. Damage is thrown (see throwing.h).
class Fields {
 public:
  // Protobuf lets a message come in several parts, which it merges.
  explicit Fields(absl::Span<const absl::string_view> parts);
  explicit Fields(absl::string_view message) : Fields(absl::MakeConstSpan(&message, 1)) {}

  bool Has(int number) const;

  // Of a field that is not repeated. The last value wins.
  int64_t Int(int number, int64_t fallback = 0);
  absl::string_view Text(int number);
  Fields Child(int number) { return Fields(Texts(number)); }

  // Of a repeated field: strings or messages, and numbers whether they are packed or not.
  std::vector<absl::string_view> Texts(int number);
  std::vector<int64_t> Ints(int number);
  // The bytes of numbers that take `width` each. It has no owner if it is a view of the message.
  Bytes Fixed(int number, size_t width);

  void Skip(std::initializer_list<int> numbers);
  // Encoded.
  std::string Rest() const;

 private:
  struct Entry {
    WireField field;
    bool is_read = false;
  };

  // The payloads of the fields that are delimited or of `type`.
  std::vector<absl::string_view> Read(int number, WireField::Type type, bool may_be_packed);

  std::vector<Entry> entries_;
};

}  // namespace graphkit
