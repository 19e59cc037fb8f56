// The parts of tensor.h that move elements from one device to another.
#include <numeric>

#include "graphkit/kernels/device/backend.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {
namespace {

// Between contiguous tensors on different devices.
absl::Status TransferBytes(const Tensor& from, const Tensor& to) {
  if (to.device() == nullptr) {
    from.device()->Download(to.mutable_bytes(), from.bytes(), to.byte_size());
    return from.device()->TakeError();
  }
  if (from.device() == nullptr) {
    to.device()->Upload(to.mutable_bytes(), from.bytes(), to.byte_size());
    return to.device()->TakeError();
  }
  // The two devices' streams know nothing of each other.
  GRAPHKIT_RETURN_IF_ERROR(Await(from));
  to.device()->Do([&](gpu::Backend& backend) {
    backend.CopyFromPeer(to.mutable_bytes(), from.device()->index(), from.bytes(), to.byte_size());
  });
  return Await(to);
}

}  // namespace

absl::Status Await(const Tensor& tensor) {
  return tensor.device() != nullptr ? tensor.device()->Synchronize() : absl::OkStatus();
}

absl::Status Transfer(const Tensor& from, const Tensor& to) {
  GRAPHKIT_CHECK(from.spec() == to.spec());
  if (to.size() == 0) return absl::OkStatus();
  if (from.device() == to.device()) return Copy(from, to), absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor packed, from.IsContiguous() ? from : from.Clone());
  if (to.IsContiguous()) return TransferBytes(packed, to);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor there,
                            Tensor::Allocate(to.dtype(), to.shape(), to.device()));
  GRAPHKIT_RETURN_IF_ERROR(TransferBytes(packed, there));
  Copy(there, to);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Tensor::To(Device* device) const {
  if (device == device_) return *this;
  GRAPHKIT_REQUIRE(has_data() && !IsHandle(dtype()), "a tensor without elements cannot be moved");
  Dims order(rank());  // Of the axes in memory.
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int64_t axis) { return strides_[axis]; });
  const bool is_permuted = !IsContiguous() && Permute(order).IsContiguous();
  if (!is_permuted) std::iota(order.begin(), order.end(), 0);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor copy, Allocate(dtype(), Permute(order).shape(), device));
  GRAPHKIT_RETURN_IF_ERROR(Transfer(Permute(order), copy));
  GRAPHKIT_RETURN_IF_ERROR(Await(copy));
  return is_permuted ? copy.Restride(shape(), strides_) : copy;
}

absl::StatusOr<Tensor> Tensor::ContiguousOn(Device* device) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor there, To(device));
  return there.Contiguous();
}

}  // namespace graphkit
