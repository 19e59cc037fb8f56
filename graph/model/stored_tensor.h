#pragma once

#include <string>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// A tensor as a model stores it, whichever of TensorProto's encodings it uses. Decoding costs no
// more memory than the file does, however large the shape.
struct StoredTensor {
  // Raw content is viewed in place.
  static absl::StatusOr<StoredTensor> Decode(const Bytes& tensor_proto);
  // The same where the raw content is `elements`, unless that is empty. They share one owner.
  static absl::StatusOr<StoredTensor> Decode(const Bytes& tensor_proto, absl::string_view elements);

  // All the elements. Without a copy (and so perhaps unaligned) if all are stored.
  absl::StatusOr<Tensor> Expand() const;

  Spec spec;
  // A vector of the leading elements, whose last one repeats to the end. It is empty only if the
  // tensor is, and null if a Tensor cannot hold the dtype.
  Tensor stored;
  // What is not understood, still encoded: unknown fields, and the values if `stored` is null.
  std::string opaque;
};

// "float32[2,2] {1, 2, 3, 4}"
std::string ToString(const StoredTensor& constant);

}  // namespace graphkit
