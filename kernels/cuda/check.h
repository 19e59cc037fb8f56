// Every call into CUDA goes through Check(), which throws as backend.h describes.
//
// This header is installed because others need it, and is not for new code.
#pragma once

#include <cuda_runtime_api.h>

#include <new>
#include <stdexcept>
#include <string>

namespace graphkit::cuda {

inline void Check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or else the next launch would be blamed too.
  if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
  throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

// Makes a device current, and then gives the caller's choice back.
class DeviceScope {
 public:
  explicit DeviceScope(int device) {
    Check(cudaGetDevice(&previous_), "cudaGetDevice");
    Check(cudaSetDevice(device), "cudaSetDevice");
    is_changed_ = device != previous_;
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (is_changed_) cudaSetDevice(previous_);
  }

 private:
  int previous_ = 0;
  bool is_changed_ = false;
};

inline int CurrentDevice() {
  int device = 0;
  Check(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

}  // namespace graphkit::cuda
