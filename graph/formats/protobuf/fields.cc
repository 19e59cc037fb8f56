#include "graphkit/graph/formats/protobuf/fields.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/kernels/base/throwing.h"

namespace graphkit {
namespace {

using google::protobuf::io::CodedInputStream;

CodedInputStream StreamOf(absl::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

absl::string_view AfterTag(const WireField& field) {
  CodedInputStream stream = StreamOf(field.encoded);
  stream.ReadTag();
  return field.encoded.substr(stream.CurrentPosition());
}

std::vector<int64_t> DecodeVarints(absl::Span<const absl::string_view> runs) {
  std::vector<int64_t> numbers;
  for (const absl::string_view run : runs) {
    for (CodedInputStream stream = StreamOf(run); stream.CurrentPosition() < std::ssize(run);) {
      uint64_t number = 0;
      Ensure(stream.ReadVarint64(&number), "a list of numbers is damaged");
      numbers.push_back(static_cast<int64_t>(number));
    }
  }
  return numbers;
}

}  // namespace

Fields::Fields(absl::Span<const absl::string_view> parts) {
  Take(ForEachField(parts, [&](const WireField& field) { entries_.push_back({field}); }));
}

std::vector<absl::string_view> Fields::Read(int number, WireField::Type type, bool may_be_packed) {
  std::vector<absl::string_view> payloads;
  for (auto& [field, is_read] : entries_) {
    if (field.number != number) continue;
    const bool is_delimited = field.type == WireField::kDelimited;
    if (field.type != type && !(may_be_packed && is_delimited)) continue;
    payloads.push_back(is_delimited ? field.payload : AfterTag(field));
    is_read = true;
  }
  return payloads;
}

bool Fields::Has(int number) const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return entry.field.number == number; });
}

int64_t Fields::Int(int number, int64_t fallback) {
  const std::vector<int64_t> all = DecodeVarints(Read(number, WireField::kVarint, false));
  return all.empty() ? fallback : all.back();
}

absl::string_view Fields::Text(int number) {
  const std::vector<absl::string_view> all = Texts(number);
  return all.empty() ? absl::string_view() : all.back();
}

std::vector<absl::string_view> Fields::Texts(int number) {
  return Read(number, WireField::kDelimited, false);
}

std::vector<int64_t> Fields::Ints(int number) {
  return DecodeVarints(Read(number, WireField::kVarint, true));
}

Bytes Fields::Fixed(int number, size_t width) {
  const std::vector<absl::string_view> runs =
      Read(number, width == 4 ? WireField::kFixed32 : WireField::kFixed64, true);
  for (const absl::string_view run : runs)
    Ensure(run.size() % width == 0, "a list of numbers is damaged");
  return runs.size() == 1 ? Bytes{.view = runs[0]} : Bytes::Own(absl::StrJoin(runs, ""));
}

void Fields::Skip(std::initializer_list<int> numbers) {
  for (auto& [field, is_read] : entries_) is_read |= std::ranges::count(numbers, field.number) > 0;
}

std::string Fields::Rest() const {
  std::string rest;
  for (const auto& [field, is_read] : entries_) {
    if (!is_read) rest.append(field.encoded.data(), field.encoded.size());
  }
  return rest;
}

}  // namespace graphkit
