#include "graphkit/graph/formats/protobuf/strings.h"

#include "google/protobuf/io/coded_stream.h"
#include "graphkit/graph/formats/protobuf/serialize.h"

namespace graphkit {

absl::StatusOr<Tensor> DecodeStrings(absl::string_view content, int64_t count, size_t gap) {
  const auto damaged = [&] {
    return Invalid("the content does not hold ", Plural(count, "string"));
  };
  if (count > std::ssize(content)) return damaged();
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(content.data()),
      static_cast<int>(std::min<int64_t>(std::ssize(content), kMaxMessageBytes)));
  std::vector<int> lengths(count);
  for (int& length : lengths) {
    if (!stream.ReadVarintSizeAsInt(&length)) return damaged();
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(DType::kString, {count}));
  size_t offset = stream.CurrentPosition() + gap;
  for (int64_t i = 0; i < count; offset += lengths[i++]) {
    if (offset + lengths[i] > content.size()) return damaged();
    strings.mutable_data<std::string>()[i] = std::string(content.substr(offset, lengths[i]));
  }
  if (offset != content.size()) return damaged();
  return strings;
}

}  // namespace graphkit
