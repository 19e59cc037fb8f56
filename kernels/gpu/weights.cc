#include "graphkit/kernels/gpu/routines.h"

namespace graphkit::gpu {

absl::StatusOr<Tensor> UploadOnce(const Tensor& constant, Device* device, WeightCache& cache) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, constant.Contiguous());
  GRAPHKIT_ASSIGN_OR_RETURN(const WeightCache::Packed there,
                            cache.Get("on the GPU", {&dense}, [&] { return dense.To(device); }));
  return Tensor::Borrow(dense.dtype(), dense.shape(), there->mutable_bytes(), there, device)
      .ReadOnly();
}

}  // namespace graphkit::gpu
