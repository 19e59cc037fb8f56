// How finely a model computes, and what its quantised tensors stand for.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "graphkit/graph/model/model.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// From the finest to the coarsest.
enum class Precision : uint8_t { kFull, kFloat16, kBFloat16, kQuantized };

// The real number is scale * (q - zero_point).
struct Quantizer {
  friend bool operator==(const Quantizer&, const Quantizer&) = default;

  // The least and the greatest real number that it can hold.
  std::pair<double, double> range() const;
  // These two give float32 and `dtype`. What is beyond the range is clipped.
  absl::StatusOr<Tensor> Decode(const Tensor& stored) const;
  absl::StatusOr<Tensor> Encode(const Tensor& real) const;

  DType dtype = DType::kInt8;
  float scale = 1;
  int64_t zero_point = 0;
};

struct Numerics {
  // Of a model that has not been lowered.
  static Numerics Of(const Model& model);

  // Null if there is none.
  const Quantizer* Find(const std::string& tensor) const {
    const auto found = quantizers.find(tensor);
    return found != quantizers.end() ? &found->second : nullptr;
  }

  ModelKind kind = ModelKind::kGraphDef;
  Precision precision = Precision::kFull;  // The coarsest of any layer.
  // By the names of the main graph's tensors. A float has one if it was just dequantised, or if it
  // is an input that is about to be quantised.
  absl::flat_hash_map<std::string, Quantizer> quantizers;
};

}  // namespace graphkit
