#include "graphkit/kernels/tensor/dlpack.h"

#include "dlpack/dlpack.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(DLPack, DescribesAViewAndKeepsItAlive) {
  DLManagedTensor* managed =
      Must(ToDLPack(Tensor::Of<uint16_t>({2, 3}, {1, 2, 3, 4, 5, 6}).Permute({1, 0})));
  const DLTensor& described = managed->dl_tensor;
  EXPECT_EQ(described.dtype.code, kDLUInt);
  EXPECT_EQ(described.dtype.bits, 16);
  EXPECT_THAT(absl::MakeSpan(described.shape, described.ndim), ElementsAre(3, 2));
  EXPECT_THAT(absl::MakeSpan(described.strides, described.ndim), ElementsAre(1, 3));
  const void* data = described.data;
  const Tensor back = Must(FromDLPack(managed));
  EXPECT_EQ(back.bytes(), data);
  EXPECT_THAT(back.ToVector<uint16_t>(), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(DLPack, CallsTheDeleterOnceWhateverHappens) {
  static int deleted = 0;
  deleted = 0;
  std::array<double, 3> values = {9, 1, 2};
  int64_t size = 2;
  DLManagedTensor managed = {.dl_tensor = {.data = values.data(),
                                           .device = {kDLCPU, 0},
                                           .ndim = 1,
                                           .dtype = {kDLFloat, 64, 1},
                                           .shape = &size,
                                           .byte_offset = 8},
                             .deleter = [](DLManagedTensor*) { ++deleted; }};
  {
    const Tensor x = Must(FromDLPack(&managed));
    EXPECT_THAT(x.ToVector<double>(), ElementsAre(1, 2));
    EXPECT_EQ(deleted, 0);
  }
  managed.dl_tensor.device.device_type = kDLOpenCL;
  EXPECT_THAT(FromDLPack(&managed), FailsWith(HasSubstr("neither in the CPU's memory")));
  EXPECT_EQ(deleted, 2);
  EXPECT_THAT(ToDLPack(Tensor::Scalar(1).ReadOnly()), FailsWith(HasSubstr("read-only")));
  EXPECT_THAT(ToDLPack(Tensor::Scalar<std::string>("")),
              FailsWith(HasSubstr("DLPack has no string")));
}

}  // namespace
}  // namespace graphkit::test
