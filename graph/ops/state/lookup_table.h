#pragma once

#include <memory>

#include "graphkit/graph/ops/op.h"

namespace graphkit {

// Maps scalar keys to values of one shape. Tensors are contiguous and aligned. Thread-safe.
class LookupTable : public Object {
 public:
  LookupTable(DType key, Spec value) : key_(key), value_(std::move(value)) {}

  DType key_dtype() const { return key_; }
  const Spec& value_spec() const { return value_; }

  // `fallback` is one value, or one for each key.
  virtual absl::StatusOr<Tensor> Find(const Tensor& keys, const Tensor& fallback) = 0;
  virtual absl::Status Insert(const Tensor& keys, const Tensor& values) = 0;
  virtual absl::Status Remove(const Tensor& keys) = 0;
  // Replaces all entries by keys and values in the form that Export() gives.
  virtual absl::Status Import(const Tensor& keys, const Tensor& values) = 0;
  virtual absl::StatusOr<Tensors> Export() = 0;
  virtual int64_t size() = 0;

 protected:
  // An element of any dtype, as its bytes.
  static absl::string_view BytesOf(const Tensor& tensor, int64_t i);

  absl::Status CheckKeys(const Tensor& keys) const;
  absl::Status CheckEntries(const Tensor& keys, const Tensor& values) const;
  // What Find() gives if none of the keys is there.
  absl::StatusOr<Tensor> Fallbacks(const Tensor& keys, const Tensor& fallback) const;

 private:
  const DType key_;
  const Spec value_;
};

// It exports its entries in an order that depends on nothing else. A static one is unusable until
// its first Import().
std::shared_ptr<LookupTable> MakeHashTable(DType key, Spec value, bool is_static);

struct DenseTableOptions {
  // Scalars that mark free buckets, and so cannot be keys.
  Tensor empty_key;
  Tensor deleted_key;
  int64_t buckets;
  float max_load_factor;
};

// TensorFlow's DenseHashTable. It exports all its buckets, one to a row, with the free ones too.
absl::StatusOr<std::shared_ptr<LookupTable>> MakeDenseTable(const Spec& value,
                                                            const DenseTableOptions& options);

}  // namespace graphkit
