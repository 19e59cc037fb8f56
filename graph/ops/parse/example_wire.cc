#include "graphkit/graph/ops/parse/example_wire.h"

#include <array>
#include <cstring>

#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"

namespace graphkit {
namespace {

// By the number of their field in a Feature, less one.
constexpr std::array kFeatureTypes = {DType::kString, DType::kFloat32, DType::kInt64};

constexpr uint64_t Tag(int number, WireField::Type type) { return number << 3 | type; }
constexpr uint64_t kFirstField = Tag(1, WireField::kDelimited);
constexpr uint64_t kSecondField = Tag(2, WireField::kDelimited);

// A message here is a few bytes long, so a WireReader would cost more to set up than to use. Each
// method returns false at damage.
class Cursor {
 public:
  explicit Cursor(absl::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  bool ReadVarint(uint64_t& value) {
    value = 0;
    for (int shift = 0; shift < 64 && !done(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_[0]);
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  // The payload of a varint is its bytes.
  [[gnu::always_inline]] bool ReadField(uint64_t& tag, absl::string_view& payload) {
    // Nearly every field has a tag and a length of one byte each.
    if (rest_.size() >= 2 && (rest_[0] & 0x87) == WireField::kDelimited && rest_[0] >= 8 &&
        (rest_[1] & 0x80) == 0) {
      tag = static_cast<uint8_t>(rest_[0]);
      const auto size = static_cast<uint8_t>(rest_[1]);
      rest_.remove_prefix(2);
      return Take(size, payload);
    }
    return ReadAnyField(tag, payload);
  }

 private:
  bool ReadAnyField(uint64_t& tag, absl::string_view& payload) {
    if (!ReadVarint(tag) || tag < 8) return false;
    const absl::string_view start = rest_;
    uint64_t size = 0;
    switch (tag % 8) {
      case WireField::kVarint:
        if (!ReadVarint(size)) return false;
        payload = start.substr(0, start.size() - rest_.size());
        return true;
      case WireField::kDelimited:
        return ReadVarint(size) && Take(size, payload);
      case WireField::kFixed32:
        return Take(4, payload);
      case WireField::kFixed64:
        return Take(8, payload);
      default:
        return false;
    }
  }

  bool Take(uint64_t size, absl::string_view& bytes) {
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes.size() == size;
  }

  absl::string_view rest_;
};

// Returns false at damage, or once visit(tag, payload) does.
template <typename Visit>
bool AllFields(absl::string_view message, Visit visit) {
  uint64_t tag = 0;
  absl::string_view payload;
  for (Cursor cursor(message); !cursor.done();) {
    if (!cursor.ReadField(tag, payload) || !visit(tag, payload)) return false;
  }
  return true;
}

std::string EncodeValues(const Tensor& values) {
  std::string list;
  if (values.dtype() == DType::kString) {
    for (const std::string& text : values.data<std::string>()) list += DelimitedField(1, text);
  } else if (values.dtype() == DType::kInt64) {
    for (const int64_t value : values.data<int64_t>()) list += Varint(value);
  } else {
    list.assign(reinterpret_cast<const char*>(values.bytes()), values.byte_size());
  }
  if (values.dtype() != DType::kString && !list.empty()) list = DelimitedField(1, list);
  const auto* kind = std::ranges::find(kFeatureTypes, values.dtype());
  return DelimitedField(static_cast<int>(kind - kFeatureTypes.begin()) + 1, list);
}

std::string EncodeEntry(int map, absl::string_view key, absl::string_view value) {
  return DelimitedField(map, DelimitedField(1, DelimitedField(1, key) + DelimitedField(2, value)));
}

}  // namespace

absl::Status ForEachFeature(
    absl::string_view example, bool is_sequence,
    absl::FunctionRef<void(bool, absl::string_view, absl::string_view)> visit) {
  const bool is_whole = AllFields(example, [&](uint64_t map_tag, absl::string_view map) {
    const bool is_list = is_sequence && map_tag == kSecondField;
    if (map_tag != kFirstField && !is_list) return true;
    return AllFields(map, [&](uint64_t entry_tag, absl::string_view entry) {
      std::array<absl::string_view, 2> parts;
      const auto keep = [&](uint64_t tag, absl::string_view part) {
        parts[tag == kSecondField] = part;
        return tag == kFirstField || tag == kSecondField;
      };
      if (entry_tag != kFirstField || !AllFields(entry, keep)) return false;
      visit(is_list, parts[0], parts[1]);
      return true;
    });
  });
  GRAPHKIT_REQUIRE(is_whole, "is not a ", is_sequence ? "tf.SequenceExample" : "tf.Example",
                   ", or is damaged: ", QuoteStart(example));
  return absl::OkStatus();
}

absl::Status ForEachStep(absl::string_view list,
                         absl::FunctionRef<absl::Status(absl::string_view)> visit) {
  absl::Status status;
  const bool is_whole = AllFields(list, [&](uint64_t tag, absl::string_view feature) {
    if (tag == kFirstField) status = visit(feature);
    return tag == kFirstField && status.ok();
  });
  return is_whole || !status.ok() ? status : Invalid("it is damaged");
}

absl::Status FeatureValues::Append(absl::string_view feature) {
  DType held = dtype_;
  const bool is_whole = AllFields(feature, [&](uint64_t tag, absl::string_view list) {
    if (tag % 8 != WireField::kDelimited || tag / 8 > kFeatureTypes.size()) return false;
    held = kFeatureTypes[tag / 8 - 1];
    return held == dtype_ && AppendList(list);
  });
  GRAPHKIT_REQUIRE(held == dtype_, "it holds ", held, ", not ", dtype_);
  GRAPHKIT_REQUIRE(is_whole, "it is damaged");
  return absl::OkStatus();
}

// Numbers may come packed, or one to a field.
bool FeatureValues::AppendList(absl::string_view list) {
  return AllFields(list, [&](uint64_t tag, absl::string_view payload) {
    if (dtype_ == DType::kString) {
      strings_.push_back(payload);
      return tag == kFirstField;
    }
    if (dtype_ == DType::kFloat32) {
      for (; payload.size() >= sizeof(float); payload.remove_prefix(sizeof(float)))
        std::memcpy(&floats_.emplace_back(), payload.data(), sizeof(float));
      return payload.empty() && (tag == kFirstField || tag == Tag(1, WireField::kFixed32));
    }
    uint64_t value = 0;
    for (Cursor cursor(payload); !cursor.done(); ints_.push_back(static_cast<int64_t>(value))) {
      if (!cursor.ReadVarint(value)) return false;
    }
    return tag == kFirstField || tag == Tag(1, WireField::kVarint);
  });
}

void FeatureValues::Extend(const FeatureValues& more) {
  strings_.insert(strings_.end(), more.strings_.begin(), more.strings_.end());
  floats_.insert(floats_.end(), more.floats_.begin(), more.floats_.end());
  ints_.insert(ints_.end(), more.ints_.begin(), more.ints_.end());
}

absl::StatusOr<Tensor> FeatureValues::ToVector() const {
  if (dtype_ == DType::kString) return CopyStrings(strings_);
  if (dtype_ == DType::kInt64) return IntVectorOf(ints_);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(dtype_, {size()}));
  std::ranges::copy(floats_, values.mutable_data<float>().begin());
  return values;
}

std::string EncodeFeature(absl::string_view key, const Tensor& values) {
  return EncodeEntry(1, key, EncodeValues(values));
}

std::string EncodeFeatureList(absl::string_view key, absl::Span<const Tensor> values) {
  std::string list;
  for (const Tensor& step : values) list += DelimitedField(1, EncodeValues(step));
  return EncodeEntry(2, key, list);
}

}  // namespace graphkit
