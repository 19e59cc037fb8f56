#include "graphkit/kernels/container/homes.h"

namespace graphkit::lazy {

void OrThrow(const absl::Status& status) {
  if (status.ok()) return;
  if (absl::IsResourceExhausted(status)) throw std::bad_alloc();
  if (absl::IsInvalidArgument(status)) throw std::invalid_argument(std::string(status.message()));
  throw std::runtime_error(std::string(status.message()));
}

void Assign(const Tensor& from, const Tensor& to) {
  const Tensor source = from.rank() > 0 ? from : OrThrow(from.To(to.device()));
  OrThrow(Transfer(source.BroadcastTo(to.shape()), to));
  OrThrow(Await(to));
}

}  // namespace graphkit::lazy
