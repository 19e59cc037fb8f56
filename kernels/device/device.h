// A GPU. The CPU is a null Device*.
//
//   GRAPHKIT_ASSIGN_OR_RETURN(Device* gpu, FindDevice("gpu:1"));
//   GRAPHKIT_ASSIGN_OR_RETURN(const Tensor there, tensor.To(gpu));
//
// Each thread has a stream of its own. Whatever graphkit returns to a caller is complete, so any
// thread or stream can use it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/base/status.h"

namespace graphkit {
namespace gpu {
class Backend;
}

// Since the process began.
struct DeviceCounts {
  int64_t live_blocks = 0;
  int64_t live_bytes = 0;
  int64_t uploaded_bytes = 0;
  int64_t downloaded_bytes = 0;
  int64_t replays = 0;  // Of CUDA Graphs.
  // Each node of a CUDA Graph that is replayed, and each kernel or library call outside one.
  int64_t launches = 0;
  // Attempts to make a CUDA Graph that failed. The work was then launched piece by piece.
  int64_t failed_recordings = 0;
  // Products and convolutions that NVIDIA's libraries declined, and that got far slower kernels.
  int64_t declined_tasks = 0;
};

// Lives for ever. Thread-safe.
class Device {
 public:
  Device(int index, gpu::Backend& backend) : index_(index), backend_(backend) {}

  int index() const { return index_; }
  // Such as "NVIDIA H100".
  std::string model() const;
  DeviceCounts counts() const;

  // Waits for this thread's stream, and gives the first error that it has not yet told of.
  absl::Status Synchronize();

  // The rest is for graphkit's own use.

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes);
  // Like the device itself, these keep an error for TakeError() or Synchronize() to give.
  void Do(absl::FunctionRef<void(gpu::Backend&)> work);
  void Upload(void* to, const void* from, int64_t bytes);
  void Download(void* to, const void* from, int64_t bytes);
  void Launch(absl::FunctionRef<void(gpu::Backend&)> work);
  void Replay(absl::FunctionRef<void()> recording, int64_t launches = 0);
  absl::Status TakeError();
  void NoteDeclinedTask() { ++declined_tasks_; }
  void NoteFailedRecording(const absl::Status& cause);
  absl::Status LastRecordingFailure() const;

 private:
  const int index_;
  gpu::Backend& backend_;
  std::atomic<int64_t> live_blocks_, live_bytes_, uploaded_bytes_, downloaded_bytes_, replays_,
      launches_, failed_recordings_, declined_tasks_;
  mutable std::mutex mutex_;
  absl::Status last_recording_failure_;
};

// "cpu", which gives null, "gpu" or "gpu:1". The first call for a GPU loads the CUDA module. If
// that, a library, the driver or the GPU is missing, the error is Unavailable and says which.
absl::StatusOr<Device*> FindDevice(absl::string_view name);

// "cpu" or "gpu:0"
std::string DeviceName(const Device* device);

// Whether this build has the CUDA module.
bool IsBuiltWithCuda();

}  // namespace graphkit
