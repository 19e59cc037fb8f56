#include "graphkit/graph/model/checkpoint.h"

#include "absl/strings/str_format.h"
#include "graphkit/graph/formats/foreign.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/strings.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/crc32c.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/formats/tensorflow/sorted_table.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/proto/checkpoint.pb.h"

namespace graphkit {
namespace {

using Entry = proto::BundleEntryProto;
using Extent = proto::TensorSliceProto::Extent;

Spec SpecOf(const Entry& entry) {
  return {static_cast<DType>(entry.dtype()), ToShape(entry.shape())};
}

// Slices have keys in an encoding that sorts as the values do.

// As many leading ones as there are bytes, a zero, and the number; all inverted if it is negative.
void AppendOrdered(int64_t number, std::string& key) {
  const uint64_t magnitude = number < 0 ? ~number : number;
  int size = 1;
  while (size < 10 && magnitude >> (7 * size - 1) != 0) ++size;
  for (int i = 0; i < size; ++i) {
    const int shift = 8 * (size - 1 - i);
    const int ones = std::clamp(size - 8 * i, 0, 8);
    key += static_cast<char>((number >> std::min(shift, 63)) ^ (0xff00 >> ones));
  }
}

std::string SliceKey(absl::string_view name, const proto::TensorSliceProto& slice) {
  std::string key(1, '\0');
  for (const char c : name) {
    key += c;
    if (c == '\0' || c == '\xff') key += static_cast<char>(~c);
  }
  key += {'\0', '\1'};
  key += slice.extent().empty() ? std::string(1, '\0')
                                : std::string{'\1', static_cast<char>(slice.extent_size())};
  for (const Extent& extent : slice.extent()) {
    AppendOrdered(extent.start(), key);
    AppendOrdered(extent.has_length_case() == Extent::kLength ? extent.length() : -1, key);
  }
  return key;
}

// The lengths as varints, a checksum of them, then the bytes. The entry's own checksum takes the
// lengths as 32-bit words.
absl::StatusOr<Tensor> ReadStrings(absl::string_view bytes, int64_t count, Crc32c& checksum) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor strings, DecodeStrings(bytes, count, /*gap=*/sizeof(uint32_t)));
  size_t after_lengths = sizeof(uint32_t);
  for (const std::string& text : strings.data<std::string>()) {
    checksum.Add(Fixed32(text.size()));
    after_lengths += text.size();
  }
  checksum.Add(bytes.substr(bytes.size() - after_lengths));
  return strings;
}

}  // namespace

class Checkpoint::Bundle {
 public:
  absl::Status Open(const std::filesystem::path& prefix) {
    const std::string index = prefix.string() + ".index";
    GRAPHKIT_ASSIGN_OR_RETURN(const Bytes bytes, ReadFile(index));
    name_ = DisplayName(index);
    GRAPHKIT_REQUIRE(IsSortedTable(bytes.view), name_, ": ",
                     DescribeForeign(bytes.view).value_or("not a checkpoint index, or cut off"));
    GRAPHKIT_ASSIGN_OR_RETURN(const auto table, ReadSortedTable(bytes.view), name_);
    proto::BundleHeaderProto header;
    GRAPHKIT_REQUIRE(
        table.contains("") && ParseBinary(table.at(""), header) && header.num_shards() > 0, name_,
        ": not a tensor bundle; the format of TensorFlow 0.x is not supported");
    GRAPHKIT_REQUIRE(header.endianness() == proto::BundleHeaderProto::LITTLE, name_,
                     ": big-endian checkpoints are not supported");

    for (const auto& [key, value] : table) {
      if (key.empty()) continue;
      Entry& entry = entries_[key];
      GRAPHKIT_REQUIRE(ParseBinary(value, entry) && SpecOf(entry).shape.Validate().ok(), name_,
                       ": the entry of ", Quote(key), " is damaged");
      if (key[0] != '\0') tensors_[key] = SpecOf(entry);
      if (!shards_.contains(entry.shard_id())) {
        shards_[entry.shard_id()] =
            ReadFile(prefix.string() +
                     absl::StrFormat(".data-%05d-of-%05d", entry.shard_id(), header.num_shards()));
      }
    }
    return absl::OkStatus();
  }

  void Hold(std::map<std::string, internal::LazyTensor> tensors) {
    name_ = "the checkpoint";
    for (const auto& [key, tensor] : tensors) tensors_[key] = tensor.spec;
    held_ = std::move(tensors);
  }

  const std::string& name() const { return name_; }
  const std::map<std::string, Spec>& tensors() const { return tensors_; }

  absl::StatusOr<StoredTensor> Read(const std::string& key) const {
    if (const auto held = held_.find(key); held != held_.end()) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, held->second.read());
      return StoredTensor{.spec = value.spec(), .stored = value.Reshape({value.size()})};
    }
    const auto found = entries_.find(key);
    if (found == entries_.end()) return NotFound("is not in the checkpoint");
    return found->second.slices().empty() ? ReadWhole(found->second) : Assemble(key, found->second);
  }

  uint32_t Checksum(const std::string& key) const {
    const auto found = entries_.find(key);
    if (found == entries_.end()) {
      const Tensor value = Read(key).value_or(StoredTensor()).stored;
      if (value.is_null()) return 0;
      const auto size = static_cast<size_t>(value.byte_size());
      return Crc32c().Add({reinterpret_cast<const char*>(value.bytes()), size}).Masked();
    }
    uint32_t checksum = found->second.crc32c();
    for (const proto::TensorSliceProto& slice : found->second.slices()) {
      const auto part = entries_.find(SliceKey(key, slice));
      if (part != entries_.end()) checksum = 31 * checksum + part->second.crc32c();
    }
    return checksum;
  }

 private:
  absl::StatusOr<StoredTensor> ReadWhole(const Entry& entry) const {
    GRAPHKIT_ASSIGN_OR_RETURN(Bytes bytes, shards_.at(entry.shard_id()));
    if (IsLfsPointer(bytes.view))
      return NotFound("shard ", entry.shard_id(), ": ", *DescribeForeign(bytes.view));
    const int64_t available = std::ssize(bytes.view);
    GRAPHKIT_REQUIRE(
        entry.offset() >= 0 && entry.size() >= 0 && entry.offset() <= available - entry.size(),
        "lies beyond the end of shard ", entry.shard_id(), ", which may be cut off");
    bytes.view = bytes.view.substr(entry.offset(), entry.size());

    StoredTensor value{.spec = SpecOf(entry)};
    const DType dtype = value.spec.dtype;
    const int64_t count = value.spec.shape.num_elements();
    Crc32c checksum;
    if (dtype == DType::kString) {
      GRAPHKIT_ASSIGN_OR_RETURN(value.stored, ReadStrings(bytes.view, count, checksum));
    } else if (SizeOf(dtype) == 0) {
      value.opaque = std::string(bytes.view);
      if (dtype == DType::kVariant) return value;  // Its checksum is over a decoded form.
      checksum.Add(bytes.view);
    } else {
      GRAPHKIT_ASSIGN_OR_RETURN(value.stored, ViewElements(value.spec, bytes));
      checksum.Add(bytes.view);
    }
    GRAPHKIT_REQUIRE(checksum.Masked() == entry.crc32c(), "has a wrong checksum: shard ",
                     entry.shard_id(), " is damaged, or belongs to another checkpoint");
    return value;
  }

  absl::StatusOr<StoredTensor> Assemble(const std::string& key, const Entry& entry) const {
    const Spec spec = SpecOf(entry);
    // Before any memory is taken, the slices must be there and add up.
    std::vector<Tensor> parts;
    int64_t covered = 0;
    for (const proto::TensorSliceProto& slice : entry.slices()) {
      const auto found = entries_.find(SliceKey(key, slice));
      GRAPHKIT_REQUIRE(found != entries_.end(), "one of its slices is missing");
      GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor part, ReadWhole(found->second));
      GRAPHKIT_ASSIGN_OR_RETURN(parts.emplace_back(), part.Expand());
      covered = AddSizes(covered, parts.back().size());
    }
    GRAPHKIT_REQUIRE(covered == spec.shape.num_elements(), "its slices do not cover it exactly");

    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor whole, Tensor::Zeros(spec.dtype, spec.shape));
    for (int i = 0; i < entry.slices_size(); ++i) {
      const Tensor& part = parts[i];
      const auto& extents = entry.slices(i).extent();
      GRAPHKIT_REQUIRE(part.dtype() == spec.dtype && part.rank() == whole.rank() &&
                           extents.size() == whole.rank(),
                       "a slice is damaged");
      Tensor place = whole;
      for (int axis = 0; axis < whole.rank(); ++axis) {
        const int64_t start = extents[axis].start();
        GRAPHKIT_REQUIRE(start >= 0 && start <= whole.dim(axis) - part.dim(axis),
                         "a slice lies outside it");
        place = place.Slice(axis, start, part.dim(axis));
      }
      Copy(part, place);
    }
    return StoredTensor{.spec = spec, .stored = whole.Reshape({whole.size()})};
  }

  std::string name_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, Spec> tensors_;
  std::map<int, absl::StatusOr<Bytes>> shards_;
  std::map<std::string, internal::LazyTensor> held_;  // In place of entries, if there are no files.
};

absl::StatusOr<Checkpoint> Checkpoint::Open(const std::filesystem::path& prefix) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::filesystem::path found, FindCheckpoint(prefix));
  const auto bundle = std::make_shared<Bundle>();
  GRAPHKIT_RETURN_IF_ERROR(bundle->Open(found));
  return Checkpoint(bundle);
}

Checkpoint internal::Storage::CheckpointOf(std::map<std::string, LazyTensor> tensors) {
  const auto bundle = std::make_shared<Checkpoint::Bundle>();
  bundle->Hold(std::move(tensors));
  return Checkpoint(bundle);
}

uint32_t internal::Storage::ChecksumOf(const Checkpoint& checkpoint, const std::string& key) {
  return checkpoint.bundle_->Checksum(key);
}

const std::map<std::string, Spec>& Checkpoint::tensors() const { return bundle_->tensors(); }

absl::StatusOr<StoredTensor> Checkpoint::Read(const std::string& key) const {
  GRAPHKIT_ASSIGN_OR_RETURN(StoredTensor value, bundle_->Read(key), bundle_->name(), ": variable ",
                            Quote(key));
  return value;
}

}  // namespace graphkit
