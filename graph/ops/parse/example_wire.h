// The wire format of tf.Example and tf.SequenceExample, read without making messages of them:
//
//   Example         { 1: Features }
//   SequenceExample { 1: Features, 2: FeatureLists }
//   Features        { repeated 1: { 1: key, 2: Feature } }
//   FeatureLists    { repeated 1: { 1: key, 2: { repeated 1: Feature } } }
//   Feature         { one of 1: BytesList, 2: FloatList, 3: Int64List, each { repeated 1: value } }
//
// All that is read is a view of the bytes that are given.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Calls visit(whether it is a list, key, encoded feature or list), in order. Lists are skipped
// unless the example is a sequence.
absl::Status ForEachFeature(
    absl::string_view example, bool is_sequence,
    absl::FunctionRef<void(bool, absl::string_view, absl::string_view)> visit);

// Calls visit(encoded feature), and stops at an error.
absl::Status ForEachStep(absl::string_view list,
                         absl::FunctionRef<absl::Status(absl::string_view)> visit);

// The values of many features of one dtype, which is string, float32 or int64.
class FeatureValues {
 public:
  explicit FeatureValues(DType dtype) : dtype_(dtype) {}

  int64_t size() const { return std::ssize(strings_) + std::ssize(floats_) + std::ssize(ints_); }
  // Fails for a feature of another dtype. One that is empty has none.
  absl::Status Append(absl::string_view feature);
  void Extend(const FeatureValues& more);
  absl::StatusOr<Tensor> ToVector() const;

 private:
  bool AppendList(absl::string_view list);

  DType dtype_;
  std::vector<absl::string_view> strings_;
  std::vector<float> floats_;
  std::vector<int64_t> ints_;
};

// The part of an example that holds one feature, or one list of them. Parts can be joined in any
// order. Each of `values` is a contiguous vector of one of those dtypes.
std::string EncodeFeature(absl::string_view key, const Tensor& values);
std::string EncodeFeatureList(absl::string_view key, absl::Span<const Tensor> values);

}  // namespace graphkit
