#pragma once

#include "graphkit/kernels/device/device.h"
#include "gtest/gtest.h"

namespace graphkit::test {

// For tests of a GPU or of the test device. Each must free all that it allocates there.
class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    const absl::StatusOr<Device*> found = FindDevice("gpu");
    if (!found.ok()) GTEST_SKIP() << "skipped: " << found.status().message();
    gpu_ = *found;
    live_blocks_ = gpu_->counts().live_blocks;
  }
  void TearDown() override {
    if (gpu_ == nullptr) return;
    EXPECT_EQ(gpu_->counts().live_blocks, live_blocks_);
  }

  bool IsTestDevice() const { return gpu_->model() == "graphkit's test device"; }

  Device* gpu_ = nullptr;

 private:
  int64_t live_blocks_ = 0;
};

}  // namespace graphkit::test
