#pragma once

#include "graphkit/kernels/device/device.h"
#include "gtest/gtest.h"

namespace graphkit::test {

// For tests of a GPU or of the test device. Each must free all that it allocates there, no
// recording may fail, and NVIDIA's libraries must take every product and convolution.
class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    const absl::StatusOr<Device*> found = FindDevice("gpu");
    if (!found.ok()) GTEST_SKIP() << "skipped: " << found.status().message();
    gpu_ = *found;
    before_ = gpu_->counts();
  }
  void TearDown() override {
    if (gpu_ == nullptr) return;
    EXPECT_EQ(gpu_->counts().live_blocks, before_.live_blocks);
    EXPECT_EQ(gpu_->counts().failed_recordings, before_.failed_recordings)
        << gpu_->LastRecordingFailure();
    EXPECT_EQ(gpu_->counts().declined_tasks, before_.declined_tasks);
  }

  // Those so far.
  void AllowFailedRecordings() { before_.failed_recordings = gpu_->counts().failed_recordings; }

  bool IsTestDevice() const { return gpu_->model() == "graphkit's test device"; }

  Device* gpu_ = nullptr;

 private:
  DeviceCounts before_;
};

}  // namespace graphkit::test
