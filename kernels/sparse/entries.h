// What the sparse routines share for working on entries.
#pragma once

#include <vector>

#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/sparse/sparse.h"

namespace graphkit::sparse {

// For a Tensor or a CooTensor each.
template <typename A, typename B>
absl::Status ExpectOneDevice(const A& a, const B& b) {
  GRAPHKIT_REQUIRE(a.device() == b.device(), "the operands are on ", DeviceName(a.device()),
                   " and on ", DeviceName(b.device()));
  return absl::OkStatus();
}
template <typename A, typename B>
absl::Status ExpectCompatible(const A& a, const B& b) {
  GRAPHKIT_REQUIRE(a.dtype() == b.dtype(), "the dtypes ", a.dtype(), " and ", b.dtype(), " differ");
  return ExpectOneDevice(a, b);
}
absl::Status ExpectSameShape(const Shape& a, const Shape& b);
absl::Status ExpectElements(const Tensor& x, const char* what);

// Gives body(x) on the device of `x`, for a body that needs it on the CPU.
template <typename X, typename Body>
auto ViaCpu(const X& x, Body body) -> decltype(body(x)) {
  GRAPHKIT_ASSIGN_OR_RETURN(const X here, x.To(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto result, body(here));
  return result.To(x.device());
}

// That of the values of `count` entries.
Shape ValuesShape(int64_t count, const Shape& shape, int sparse_dim);
// How many elements one entry has.
inline int64_t BlockSize(const CooTensor& x) {
  return x.values().shape().num_elements(1, x.values().rank());
}
inline CooTensor WithValues(const CooTensor& x, Tensor values) {
  return {x.indices(), std::move(values), x.shape(), x.is_coalesced()};
}
// The entries of all the parts in turn, which have blocks of one shape. On any device.
absl::StatusOr<CooTensor> Joined(const std::vector<CooTensor>& parts, const Shape& shape);

// The rest need tensors on the CPU.

inline absl::Span<const int64_t> Along(const CooTensor& x, int64_t axis) {
  return x.indices().data<int64_t>().subspan(axis * x.nnz(), x.nnz());
}
Dims IndexOf(const CooTensor& x, int64_t entry);
// The position of each entry's block in the dense tensor, whose shape must be valid.
std::vector<int64_t> BlockOffsets(const CooTensor& x);

// Some of the entries, in the order given. The result does not claim to be coalesced.
absl::StatusOr<CooTensor> Take(const CooTensor& x, absl::Span<const int64_t> entries);
// Blocks of a contiguous tensor as a tensor of `shape`, whose first axis counts them. A negative
// position gives zeros.
absl::StatusOr<Tensor> TakeBlocks(const Tensor& from, absl::Span<const int64_t> positions,
                                  const Shape& shape);
// With all axes sparse.
absl::StatusOr<CooTensor> Flattened(const CooTensor& x);

}  // namespace graphkit::sparse
