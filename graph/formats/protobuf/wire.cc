#include "graphkit/graph/formats/protobuf/wire.h"

#include <array>

#include "google/protobuf/wire_format_lite.h"

namespace graphkit {

using google::protobuf::internal::WireFormatLite;

WireReader::WireReader(absl::string_view message)
    : message_(message),
      stream_(reinterpret_cast<const uint8_t*>(message.data()), static_cast<int>(message.size())) {}

const WireField* WireReader::Next() {
  const size_t start = stream_.CurrentPosition();
  if (damaged_ || start == message_.size()) return nullptr;
  const uint32_t tag = stream_.ReadTag();
  field_ = {.number = static_cast<int>(tag >> 3), .type = static_cast<WireField::Type>(tag & 7)};
  damaged_ = field_.number == 0 || !ReadValue(tag);
  if (damaged_) return nullptr;
  field_.encoded = message_.substr(start, stream_.CurrentPosition() - start);
  return &field_;
}

bool WireReader::ReadValue(uint32_t tag) {
  if (field_.type != WireField::kDelimited) return WireFormatLite::SkipField(&stream_, tag);
  int size = 0;
  if (!stream_.ReadVarintSizeAsInt(&size)) {
    cut_off_ = message_.size() - stream_.CurrentPosition() < 5;
    return false;
  }
  field_.payload = message_.substr(stream_.CurrentPosition(), size);
  cut_off_ = !stream_.Skip(size);
  return !cut_off_;
}

absl::Status ForEachField(absl::Span<const absl::string_view> parts,
                          absl::FunctionRef<void(const WireField&)> visit) {
  for (const absl::string_view part : parts) {
    WireReader reader(part);
    size_t offset = 0;
    for (; const WireField* field = reader.Next(); offset += field->encoded.size()) visit(*field);
    GRAPHKIT_REQUIRE(!reader.is_cut_off(), "cut off: the field at byte ",
                     FormatCount(static_cast<int64_t>(offset)), " runs past the end, at byte ",
                     FormatCount(std::ssize(part)));
    GRAPHKIT_REQUIRE(reader.ok(), "damaged at byte ", FormatCount(static_cast<int64_t>(offset)));
  }
  return absl::OkStatus();
}

absl::StatusOr<SplitFields> SplitMessage(absl::Span<const absl::string_view> parts, int number) {
  SplitFields split;
  GRAPHKIT_RETURN_IF_ERROR(ForEachField(parts, [&](const WireField& field) {
    if (field.IsDelimited(number)) {
      split.payloads.push_back(field.payload);
    } else {
      split.rest.append(field.encoded.data(), field.encoded.size());
    }
  }));
  return split;
}

std::optional<absl::string_view> PeekField(absl::string_view message, int number) {
  WireReader reader(message);
  while (const WireField* field = reader.Next()) {
    if (field->IsDelimited(number)) return field->payload;
  }
  if (reader.is_cut_off() && reader.last().IsDelimited(number)) return reader.last().payload;
  return std::nullopt;
}

std::string DelimitedField(int number, absl::string_view payload) {
  return FieldHeader(number, payload.size()).append(payload.data(), payload.size());
}

std::string FieldHeader(int number, size_t size) {
  return Varint(number << 3 | WireField::kDelimited) + Varint(size);
}

std::string Varint(uint64_t number) {
  std::array<uint8_t, 10> bytes{};
  return {bytes.data(),
          google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, bytes.data())};
}

std::string Fixed32(uint32_t number) {
  std::array<uint8_t, 4> bytes{};
  return {bytes.data(), google::protobuf::io::CodedOutputStream::WriteLittleEndian32ToArray(
                            number, bytes.data())};
}

}  // namespace graphkit
