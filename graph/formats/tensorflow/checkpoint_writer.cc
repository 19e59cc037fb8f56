#include "graphkit/graph/formats/tensorflow/checkpoint_writer.h"

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/crc32c.h"
#include "graphkit/graph/formats/tensorflow/sorted_table.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/tensor/memory.h"
#include "graphkit/proto/checkpoint.pb.h"

namespace graphkit {
namespace {

// The lengths as varints, a checksum of them, then the bytes. Both checksums take the lengths as
// 32-bit words.
void AppendStrings(absl::Span<const std::string> strings, Crc32c& checksum, std::string& data) {
  for (const std::string& text : strings) {
    data += Varint(text.size());
    checksum.Add(Fixed32(static_cast<uint32_t>(text.size())));
  }
  const size_t start = data.size();
  data += Fixed32(checksum.Masked());
  for (const std::string& text : strings) data += text;
  checksum.Add(absl::string_view(data).substr(start));
}

proto::BundleEntryProto Append(const Tensor& tensor, std::string& data) {
  // So that a reader can use the numbers where they lie.
  data.resize(RoundUp(std::ssize(data), std::clamp<int64_t>(SizeOf(tensor.dtype()), 1, 8)));
  proto::BundleEntryProto entry;
  entry.set_dtype(static_cast<proto::DataType>(tensor.dtype()));
  WriteShape(tensor.shape(), *entry.mutable_shape());
  entry.set_offset(std::ssize(data));
  Crc32c checksum;
  if (tensor.dtype() == DType::kString) {
    AppendStrings(tensor.data<std::string>(), checksum, data);
  } else {
    data.append(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
    checksum.Add(absl::string_view(data).substr(entry.offset()));
  }
  entry.set_size(std::ssize(data) - entry.offset());
  entry.set_crc32c(checksum.Masked());
  return entry;
}

}  // namespace

absl::Status WriteCheckpoint(const std::map<std::string, Tensor>& tensors,
                             const std::filesystem::path& prefix) {
  proto::BundleHeaderProto header;
  header.set_num_shards(1);
  header.mutable_version()->set_producer(1);
  std::map<std::string, std::string> index = {{"", SerializeBinary(header)}};
  std::string data;
  for (const auto& [key, tensor] : tensors) {
    GRAPHKIT_REQUIRE(!key.empty() && SizeOf(tensor.dtype()) > 0 && tensor.has_data(),
                     "a checkpoint cannot hold the ", tensor.spec(), " ", Quote(key));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, tensor.ContiguousOn(nullptr));
    index[key] = SerializeBinary(Append(dense, data));
  }
  GRAPHKIT_RETURN_IF_ERROR(WriteFile(prefix.string() + ".data-00000-of-00001", data));
  return WriteFile(prefix.string() + ".index", EncodeSortedTable(index));
}

absl::Status WriteCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& prefix) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [key, spec] : checkpoint.tensors()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor stored, checkpoint.Read(key));
    GRAPHKIT_ASSIGN_OR_RETURN(tensors[key], stored.Expand(), "variable ", Quote(key));
  }
  return WriteCheckpoint(tensors, prefix);
}

}  // namespace graphkit
