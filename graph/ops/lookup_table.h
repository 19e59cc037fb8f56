#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graphkit/graph/ops/op.h"

namespace graphkit {

// Maps scalar keys to values of one shape. Tensors are contiguous and aligned.
// Thread-safe.
class LookupTable : public Object {
 public:
  // `reserved` has keys that mark the free slots of a saved DenseHashTable, and are never entries.
  LookupTable(DType key, Spec value, bool is_static, const Tensors& reserved);

  DType key_dtype() const { return key_; }
  const Spec& value_spec() const { return value_; }

  // `fallback` is one value, or one for each key.
  absl::StatusOr<Tensor> Find(const Tensor& keys, const Tensor& fallback);
  absl::Status Insert(const Tensor& keys, const Tensor& values);
  absl::Status Remove(const Tensor& keys);
  // Replaces all entries. A static table is unusable until this is called.
  absl::Status Import(const Tensor& keys, const Tensor& values);
  // The keys and the values, in an order that depends on nothing else.
  absl::StatusOr<Tensors> Export();
  int64_t size();

 private:
  absl::Status CheckKeys(const Tensor& keys) const;
  absl::Status Add(const Tensor& keys, const Tensor& values);

  const DType key_;
  const Spec value_;
  const bool is_static_;
  std::vector<std::string> reserved_;
  std::mutex mutex_;
  bool is_ready_;
  // An element of any dtype is held as its bytes.
  absl::flat_hash_map<std::string, absl::InlinedVector<std::string, 1>> entries_;
};

}  // namespace graphkit
