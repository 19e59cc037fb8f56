#include "graphkit/graph/ops/lookup_table.h"

#include <algorithm>
#include <cstring>

#include "graphkit/graph/ops/rules.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

absl::string_view BytesOf(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DType::kString)
    return reinterpret_cast<const std::string*>(tensor.bytes())[i];
  const int64_t width = SizeOf(tensor.dtype());
  return {reinterpret_cast<const char*>(tensor.bytes()) + i * width, static_cast<size_t>(width)};
}

void SetBytes(const Tensor& tensor, int64_t i, const std::string& bytes) {
  if (tensor.dtype() == DType::kString) {
    reinterpret_cast<std::string*>(tensor.mutable_bytes())[i] = bytes;
  } else {
    std::memcpy(tensor.mutable_bytes() + i * SizeOf(tensor.dtype()), bytes.data(), bytes.size());
  }
}

}  // namespace

LookupTable::LookupTable(DType key, Spec value, bool is_static, const Tensors& reserved)
    : key_(key), value_(std::move(value)), is_static_(is_static), is_ready_(!is_static) {
  for (const Tensor& marker : reserved) reserved_.emplace_back(BytesOf(marker, 0));
}

absl::Status LookupTable::CheckKeys(const Tensor& keys) const {
  GRAPHKIT_REQUIRE(keys.dtype() == key_, "the table's keys are ", key_, ", not ", keys.dtype());
  return absl::OkStatus();
}

absl::StatusOr<Tensor> LookupTable::Find(const Tensor& keys, const Tensor& fallback) {
  GRAPHKIT_RETURN_IF_ERROR(CheckKeys(keys));
  const Shape shape = JoinShapes(keys.shape(), value_.shape);
  GRAPHKIT_REQUIRE(fallback.dtype() == value_.dtype &&
                       (fallback.shape() == value_.shape || fallback.shape() == shape),
                   "the table's values are ", value_, ", but the default is ", fallback.spec());
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(value_.dtype, shape));
  Copy(fallback, values);
  const std::lock_guard lock(mutex_);
  if (!is_ready_) return absl::FailedPreconditionError("the table has not been initialised");
  for (int64_t i = 0; i < keys.size(); ++i) {
    const auto found = entries_.find(BytesOf(keys, i));
    if (found == entries_.end()) continue;
    for (int64_t at = i * std::ssize(found->second); const std::string& element : found->second)
      SetBytes(values, at++, element);
  }
  return values;
}

absl::Status LookupTable::Add(const Tensor& keys, const Tensor& values) {
  GRAPHKIT_RETURN_IF_ERROR(CheckKeys(keys));
  const int64_t run = value_.shape.num_elements();
  GRAPHKIT_REQUIRE(
      values.dtype() == value_.dtype && values.size() == MultiplySizes(keys.size(), run),
      "the table's values are ", value_, ", so ", values.spec(), " does not suit ", keys.spec());
  for (int64_t i = 0; i < keys.size(); ++i) {
    const absl::string_view key = BytesOf(keys, i);
    if (std::ranges::count(reserved_, key) > 0) continue;
    absl::InlinedVector<std::string, 1> value;
    for (int64_t k = 0; k < run; ++k) value.emplace_back(BytesOf(values, i * run + k));
    const auto [entry, is_new] = entries_.try_emplace(key, value);
    GRAPHKIT_REQUIRE(is_new || !is_static_ || entry->second == value, "the key ",
                     FormatElement(keys, i), " has two values");
    entry->second = std::move(value);
  }
  return absl::OkStatus();
}

absl::Status LookupTable::Insert(const Tensor& keys, const Tensor& values) {
  GRAPHKIT_REQUIRE(!is_static_, "the table is static");
  const std::lock_guard lock(mutex_);
  return Add(keys, values);
}

absl::Status LookupTable::Remove(const Tensor& keys) {
  GRAPHKIT_REQUIRE(!is_static_, "the table is static");
  GRAPHKIT_RETURN_IF_ERROR(CheckKeys(keys));
  const std::lock_guard lock(mutex_);
  for (int64_t i = 0; i < keys.size(); ++i) entries_.erase(BytesOf(keys, i));
  return absl::OkStatus();
}

absl::Status LookupTable::Import(const Tensor& keys, const Tensor& values) {
  const std::lock_guard lock(mutex_);
  entries_.clear();
  GRAPHKIT_RETURN_IF_ERROR(Add(keys, values));
  is_ready_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Tensors> LookupTable::Export() {
  const std::lock_guard lock(mutex_);
  std::vector<const decltype(entries_)::value_type*> sorted;
  sorted.reserve(entries_.size());
  for (const auto& entry : entries_) sorted.push_back(&entry);
  std::ranges::sort(sorted, [](auto* a, auto* b) { return a->first < b->first; });
  const Shape count = {std::ssize(sorted)};
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor keys, Tensor::Allocate(key_, count));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                            Tensor::Allocate(value_.dtype, JoinShapes(count, value_.shape)));
  for (int64_t i = 0, at = 0; i < count[0]; ++i) {
    SetBytes(keys, i, sorted[i]->first);
    for (const std::string& element : sorted[i]->second) SetBytes(values, at++, element);
  }
  return Tensors{keys, values};
}

int64_t LookupTable::size() {
  const std::lock_guard lock(mutex_);
  return std::ssize(entries_);
}

}  // namespace graphkit
