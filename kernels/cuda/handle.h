#pragma once

#include <map>
#include <memory>

#include "graphkit/kernels/cuda/check.h"

namespace graphkit::cuda {

// A library's handle for this thread and the current device, which `open` makes when first needed.
template <typename Context>
Context* HandleFrom(std::shared_ptr<Context> (*open)()) {
  thread_local std::map<int, std::shared_ptr<Context>> handles;
  std::shared_ptr<Context>& handle = handles[CurrentDevice()];
  if (handle == nullptr) handle = open();
  return handle.get();
}

}  // namespace graphkit::cuda
