// Arrays to tensors and back.
#pragma once

#include <nanobind/ndarray.h>

#include "graphkit/kernels/tensor/tensor.h"
#include "graphkit/python/core/calls.h"

namespace graphkit::python {

// Lends Python's arrays to the library, without a copy where it can.
class Lender {
 public:
  // A read-only view that lasts as long as this does. It does not own its memory, so whatever keeps
  // it for longer makes a copy, and later writes to the array cannot reach that.
  // Python's own integers, which have no dtype, get the one that is `wanted`.
  Tensor Lend(nb::handle value, absl::string_view name, DType wanted = DType::kInvalid);
  std::map<std::string, Tensor> Lend(const nb::dict& values);

 private:
  Busy busy_;
  std::vector<nb::ndarray<nb::ro>> lent_;
};

// A NumPy array that takes the memory over; or for a GPU's tensor, an object with __dlpack__.
// Strings become bytes objects, and bfloat16 becomes float32.
nb::object ArrayOf(Tensor tensor, absl::string_view name);

}  // namespace graphkit::python
