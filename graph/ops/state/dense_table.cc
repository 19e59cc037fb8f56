// A table with open addressing. A graph and a checkpoint both see its buckets, so it hashes, probes
// and grows exactly as TensorFlow's does.
#include <bit>
#include <cstring>
#include <mutex>

#include "graphkit/graph/ops/state/lookup_table.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

// MurmurHash64A, with TensorFlow's seed.
uint64_t HashOfText(absl::string_view text) {
  constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t x) { return x ^ x >> 47; };
  uint64_t hash = 0xdecafcaffe ^ text.size() * kFactor;
  for (size_t at = 0; at < text.size(); at += 8) {
    const absl::string_view part = text.substr(at, 8);
    uint64_t word = 0;
    std::memcpy(&word, part.data(), part.size());
    hash = (hash ^ (part.size() == 8 ? fold(word * kFactor) * kFactor : word)) * kFactor;
  }
  return fold(fold(hash) * kFactor);
}

// An integer is its own hash.
uint64_t HashOf(const Tensor& keys, int64_t i) {
  if (keys.dtype() == DType::kString) return HashOfText(keys.data<std::string>()[i]);
  return keys.dtype() == DType::kInt32 ? keys.data<int32_t>()[i] : keys.data<int64_t>()[i];
}

absl::Status CheckBucketCount(int64_t count) {
  GRAPHKIT_REQUIRE(count >= 4 && std::has_single_bit(static_cast<uint64_t>(count)),
                   "the number of buckets must be a power of 2 and at least 4, not ", count);
  return absl::OkStatus();
}

class DenseTable : public LookupTable {
 public:
  DenseTable(const Spec& value, DenseTableOptions options)
      : LookupTable(options.empty_key.dtype(), value),
        options_(std::move(options)),
        width_(value.shape.num_elements()) {}

  absl::Status Start() {
    GRAPHKIT_REQUIRE(!IsEmpty(options_.deleted_key, 0),
                     "the empty key and the deleted key must differ");
    GRAPHKIT_RETURN_IF_ERROR(CheckBucketCount(options_.buckets));
    return Clear(options_.buckets);
  }

  absl::StatusOr<Tensor> Find(const Tensor& keys, const Tensor& fallback) override {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Fallbacks(keys, fallback));
    GRAPHKIT_RETURN_IF_ERROR(CheckNoMarker(keys));
    const std::lock_guard lock(mutex_);
    for (int64_t i = 0; i < keys.size(); ++i) {
      if (const std::optional<int64_t> bucket = BucketOf(keys, i))
        CopyRun(values_, *bucket * width_, values, i * width_, width_);
    }
    return values;
  }

  absl::Status Insert(const Tensor& keys, const Tensor& values) override {
    GRAPHKIT_RETURN_IF_ERROR(CheckEntries(keys, values));
    GRAPHKIT_RETURN_IF_ERROR(CheckNoMarker(keys));
    const std::lock_guard lock(mutex_);
    // Every key counts as a new one.
    int64_t buckets = keys_.size();
    while (static_cast<float>(size_ + keys.size()) >
               static_cast<float>(buckets) * options_.max_load_factor &&
           buckets <= Shape::kMaxElements)
      buckets *= 2;
    if (buckets > keys_.size()) {
      const Tensor old_keys = keys_;
      const Tensor old_values = values_;
      GRAPHKIT_RETURN_IF_ERROR(Clear(buckets));
      Add(old_keys, old_values);
    }
    Add(keys, values);
    return absl::OkStatus();
  }

  absl::Status Remove(const Tensor& keys) override {
    GRAPHKIT_RETURN_IF_ERROR(CheckKeys(keys));
    GRAPHKIT_RETURN_IF_ERROR(CheckNoMarker(keys));
    const std::lock_guard lock(mutex_);
    for (int64_t i = 0; i < keys.size(); ++i) {
      const std::optional<int64_t> bucket = BucketOf(keys, i);
      if (!bucket) continue;
      CopyRun(options_.deleted_key, 0, keys_, *bucket, 1);
      --size_;
    }
    return absl::OkStatus();
  }

  absl::Status Import(const Tensor& keys, const Tensor& values) override {
    GRAPHKIT_RETURN_IF_ERROR(CheckEntries(keys, values));
    GRAPHKIT_RETURN_IF_ERROR(CheckBucketCount(keys.size()));
    const std::lock_guard lock(mutex_);
    GRAPHKIT_RETURN_IF_ERROR(Clear(keys.size()));
    CopyRun(keys, 0, keys_, 0, keys.size());
    CopyRun(values, 0, values_, 0, values.size());
    for (int64_t i = 0; i < keys.size(); ++i) size_ += IsFree(keys, i) ? 0 : 1;
    return absl::OkStatus();
  }

  absl::StatusOr<Tensors> Export() override {
    const std::lock_guard lock(mutex_);
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor keys, keys_.Clone());
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, values_.Clone());
    return Tensors{keys, values};
  }

  int64_t size() override {
    const std::lock_guard lock(mutex_);
    return size_;
  }

 private:
  bool IsEmpty(const Tensor& keys, int64_t i) const {
    return BytesOf(keys, i) == BytesOf(options_.empty_key, 0);
  }
  bool IsFree(const Tensor& keys, int64_t i) const {
    return IsEmpty(keys, i) || BytesOf(keys, i) == BytesOf(options_.deleted_key, 0);
  }

  absl::Status CheckNoMarker(const Tensor& keys) const {
    for (int64_t i = 0; i < keys.size(); ++i) {
      GRAPHKIT_REQUIRE(!IsFree(keys, i), FormatElement(keys, i),
                       " marks the table's free buckets, so it cannot be a key");
    }
    return absl::OkStatus();
  }

  absl::Status Clear(int64_t buckets) {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor keys, Tensor::Allocate(key_dtype(), {buckets, 1}));
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Tensor::Zeros(value_spec().dtype, {buckets, width_}));
    Copy(options_.empty_key, keys);
    keys_ = std::move(keys);
    values_ = std::move(values);
    size_ = 0;
    return absl::OkStatus();
  }

  // The first bucket on the path of `hash` that `is_wanted`. Steps of 1, 2, 3 and so on reach every
  // bucket once.
  std::optional<int64_t> Probe(uint64_t hash, const auto& is_wanted) const {
    const int64_t buckets = keys_.size();
    for (int64_t step = 0; step < buckets; ++step) {
      hash = (hash + step) & (buckets - 1);
      if (is_wanted(hash)) return hash;
    }
    return std::nullopt;
  }

  std::optional<int64_t> BucketOf(const Tensor& keys, int64_t i) const {
    const std::optional<int64_t> bucket = Probe(HashOf(keys, i), [&](int64_t at) {
      return BytesOf(keys_, at) == BytesOf(keys, i) || IsEmpty(keys_, at);
    });
    return bucket && !IsEmpty(keys_, *bucket) ? bucket : std::nullopt;
  }

  // There must be room for them all.
  void Add(const Tensor& keys, const Tensor& values) {
    for (int64_t i = 0; i < keys.size(); ++i) {
      if (IsFree(keys, i)) continue;
      const std::optional<int64_t> bucket = Probe(HashOf(keys, i), [&](int64_t at) {
        return BytesOf(keys_, at) == BytesOf(keys, i) || IsFree(keys_, at);
      });
      GRAPHKIT_CHECK(bucket.has_value());
      size_ += IsFree(keys_, *bucket) ? 1 : 0;
      CopyRun(keys, i, keys_, *bucket, 1);
      CopyRun(values, i * width_, values_, *bucket * width_, width_);
    }
  }

  const DenseTableOptions options_;
  const int64_t width_;  // Of a value.
  std::mutex mutex_;
  Tensor keys_;
  Tensor values_;
  int64_t size_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<LookupTable>> MakeDenseTable(const Spec& value,
                                                            const DenseTableOptions& options) {
  const Spec& key = options.empty_key.spec();
  if (key.shape.rank() != 0 || options.deleted_key.rank() != 0)
    return Unimplemented("only scalar keys are supported");
  if (key.dtype != DType::kInt32 && key.dtype != DType::kInt64 && key.dtype != DType::kString)
    return Unimplemented("dense tables with ", key.dtype, " keys are not supported");
  GRAPHKIT_REQUIRE(options.max_load_factor > 0 && options.max_load_factor < 1,
                   "max_load_factor must be between 0 and 1, not ", options.max_load_factor);
  DenseTableOptions kept = options;
  GRAPHKIT_ASSIGN_OR_RETURN(kept.empty_key, options.empty_key.Clone());
  GRAPHKIT_ASSIGN_OR_RETURN(kept.deleted_key, options.deleted_key.Clone());
  auto table = std::make_shared<DenseTable>(value, std::move(kept));
  GRAPHKIT_RETURN_IF_ERROR(table->Start());
  return table;
}

}  // namespace graphkit
