// The tables whose layout no graph can see.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/state/lookup_table.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

using Value = absl::InlinedVector<std::string, 1>;

// In the units of ParallelFor.
constexpr int64_t kLookupCost = 16;

void SetBytes(const Tensor& tensor, int64_t i, const std::string& bytes) {
  if (tensor.dtype() == DType::kString) {
    reinterpret_cast<std::string*>(tensor.mutable_bytes())[i] = bytes;
  } else if (bytes.size() ==
             sizeof(int64_t)) {  // The usual case, and far quicker for a known size.
    std::memcpy(tensor.mutable_bytes() + i * sizeof(int64_t), bytes.data(), sizeof(int64_t));
  } else {
    std::memcpy(tensor.mutable_bytes() + i * bytes.size(), bytes.data(), bytes.size());
  }
}

class HashTable : public LookupTable {
 public:
  HashTable(DType key, Spec value, bool is_static)
      : LookupTable(key, std::move(value)), is_static_(is_static), is_ready_(!is_static) {}

  absl::StatusOr<Tensor> Find(const Tensor& keys, const Tensor& fallback) override {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Fallbacks(keys, fallback));
    const std::lock_guard lock(mutex_);
    if (!is_ready_) return absl::FailedPreconditionError("the table has not been initialised");
    // Finding them all first lets the processor wait for several cache misses at once.
    std::vector<const Value*> found(keys.size());
    ParallelFor(keys.size(), kLookupCost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto entry = entries_.find(BytesOf(keys, i));
        found[i] = entry != entries_.end() ? &entry->second : nullptr;
      }
    });
    const int64_t run = value_spec().shape.num_elements();
    StringMeter meter;
    for (const Value* value : found) {
      for (int64_t k = 0; k < run && value != nullptr && values.dtype() == DType::kString; ++k)
        GRAPHKIT_RETURN_IF_ERROR(meter.Count(std::ssize((*value)[k])));
    }
    // Each thread has the entries that it found in its cache.
    ParallelFor(keys.size(), kLookupCost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        for (int64_t k = 0; k < run && found[i] != nullptr; ++k)
          SetBytes(values, i * run + k, (*found[i])[k]);
      }
    });
    return values;
  }

  absl::Status Insert(const Tensor& keys, const Tensor& values) override {
    GRAPHKIT_REQUIRE(!is_static_, "the table is static");
    const std::lock_guard lock(mutex_);
    return Add(keys, values);
  }

  absl::Status Remove(const Tensor& keys) override {
    GRAPHKIT_REQUIRE(!is_static_, "the table is static");
    GRAPHKIT_RETURN_IF_ERROR(CheckKeys(keys));
    const std::lock_guard lock(mutex_);
    for (int64_t i = 0; i < keys.size(); ++i) entries_.erase(BytesOf(keys, i));
    return absl::OkStatus();
  }

  absl::Status Import(const Tensor& keys, const Tensor& values) override {
    const std::lock_guard lock(mutex_);
    entries_.clear();
    GRAPHKIT_RETURN_IF_ERROR(Add(keys, values));
    is_ready_ = true;
    return absl::OkStatus();
  }

  absl::StatusOr<Tensors> Export() override {
    const std::lock_guard lock(mutex_);
    std::vector<const decltype(entries_)::value_type*> sorted;
    sorted.reserve(entries_.size());
    for (const auto& entry : entries_) sorted.push_back(&entry);
    std::ranges::sort(sorted, [](auto* a, auto* b) { return a->first < b->first; });
    const Shape count = {std::ssize(sorted)};
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor keys, Tensor::Allocate(key_dtype(), count));
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor values,
        Tensor::Allocate(value_spec().dtype, JoinShapes(count, value_spec().shape)));
    for (int64_t i = 0, at = 0; i < count[0]; ++i) {
      SetBytes(keys, i, sorted[i]->first);
      for (const std::string& element : sorted[i]->second) SetBytes(values, at++, element);
    }
    return Tensors{keys, values};
  }

  int64_t size() override {
    const std::lock_guard lock(mutex_);
    return std::ssize(entries_);
  }

 private:
  absl::Status Add(const Tensor& keys, const Tensor& values) {
    GRAPHKIT_RETURN_IF_ERROR(CheckEntries(keys, values));
    const int64_t run = value_spec().shape.num_elements();
    for (int64_t i = 0; i < keys.size(); ++i) {
      Value value;
      for (int64_t k = 0; k < run; ++k) value.emplace_back(BytesOf(values, i * run + k));
      const auto [entry, is_new] = entries_.try_emplace(BytesOf(keys, i), value);
      GRAPHKIT_REQUIRE(is_new || !is_static_ || entry->second == value, "the key ",
                       FormatElement(keys, i), " has two values");
      entry->second = std::move(value);
    }
    return absl::OkStatus();
  }

  const bool is_static_;
  std::mutex mutex_;
  bool is_ready_;
  absl::flat_hash_map<std::string, Value> entries_;
};

}  // namespace

std::shared_ptr<LookupTable> MakeHashTable(DType key, Spec value, bool is_static) {
  return std::make_shared<HashTable>(key, std::move(value), is_static);
}

}  // namespace graphkit
