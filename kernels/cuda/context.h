// What a thread needs in order to use a device.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "graphkit/kernels/cuda/check.h"
#include "graphkit/kernels/cuda/staging.h"
#include "graphkit/kernels/device/backend.h"

struct cudnnContext;

namespace graphkit::cuda {

// A thread borrows one from a pool until it exits. None is ever destroyed, since that would
// synchronise the device, and so break any capture that another thread has under way.
class Context {
 public:
  // This thread's, for the current device.
  static Context& Current();

  // It is non-blocking. While a blocking stream is captured, any use of CUDA's legacy stream in the
  // process is an error, and PyTorch uses that one.
  cudaStream_t stream() const { return stream_; }
  // These two are made when they are first needed.
  cudnnContext* dnn();
  Staging& staging();

 private:
  Context();

  cudaStream_t stream_ = nullptr;
  cudnnContext* dnn_ = nullptr;
  std::optional<Staging> staging_;
};

inline cudaStream_t Stream() { return Context::Current().stream(); }

// A CUDA Graph of what `work` enqueues in Stream(). It is to be replayed on the current device.
gpu::Recording Capture(const std::function<void()>& work);

}  // namespace graphkit::cuda
