// What a module implements. It needs nothing of graphkit but headers of plain data.
//
// Each thread has a stream of its own on each device, in which its calls take effect in order.
// Failures are thrown: std::bad_alloc for lack of memory, else a std::exception that says why.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "graphkit/kernels/device/arithmetic.h"
#include "graphkit/kernels/device/tasks.h"

namespace graphkit::gpu {

// The implementation of a product or a convolution that NVIDIA's libraries decline.
inline constexpr const char* kPlainLoops = "plain loops";

// A task that is ready to be enqueued, by any thread.
struct Launch {
  std::function<void(const Operands&, void* workspace)> enqueue;
  const char* implementation = "";
  int64_t workspace_bytes = 0;
};

// Launches that can be enqueued again, all at once, by any thread.
struct Recording {
  std::function<void()> replay;
  int64_t launches = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Such as "NVIDIA H100".
  virtual std::string Describe() = 0;

  // Aligned to 256 bytes.
  virtual void* Allocate(int64_t bytes) = 0;
  virtual void Free(void* memory) noexcept = 0;

  // Both return once the host's memory is no longer needed.
  virtual void Upload(void* to, const void* from, int64_t bytes) = 0;
  virtual void Download(void* to, const void* from, int64_t bytes) = 0;
  // From another device of the same module.
  virtual void CopyFromPeer(void* to, int peer, const void* from, int64_t bytes) = 0;

  // The first time that it sees a product or a convolution, it may run and time the ways to do it.
  virtual Launch Prepare(const Task& task, const Arithmetic& arithmetic) = 0;
  // Runs none of the launches that `work` enqueues. `work` may do nothing else on the device, and
  // may prepare only tasks that have been prepared before.
  virtual Recording Record(const std::function<void()>& work) = 0;
  // Makes this thread's stream wait for what other libraries have put in CUDA's default stream.
  virtual void FollowDefaultStream() noexcept = 0;
  virtual void Synchronize() = 0;
};

// A module exports this function as graphkit_open_device_v2. The number changes with this header
// and with tasks.h. It throws if there is no such device. The result lives for ever.
using OpenDevice = Backend*(int index);

}  // namespace graphkit::gpu
