#include "graphkit/kernels/cuda/launches.h"
#include "graphkit/kernels/cuda/own.h"
#include "graphkit/kernels/device/own/all.h"

namespace graphkit::cuda {
namespace {

void EnqueueOwn(const gpu::TransposeTask& task, const gpu::Operands& at) {
  EnqueueTranspose(task, at);
}
void EnqueueOwn(const gpu::SortTask& /*task*/, const gpu::Operands& /*at*/) {
  throw std::logic_error("only a library can sort");
}

}  // namespace

gpu::Launch OwnLaunch(const gpu::Task& task) {
  const auto enqueue = [task](const gpu::Operands& at, void* /*workspace*/) {
    std::visit([&](const auto& each) { EnqueueOwn(each, at); }, task);
  };
  return {.enqueue = enqueue};
}

}  // namespace graphkit::cuda
