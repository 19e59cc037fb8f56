#include "graphkit/kernels/container/container.h"
#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/internal/on_gpu.h"

namespace graphkit::test {

// Every kind of expression. Whole numbers make the order of summing no matter.
template <typename Home>
std::vector<float> ComputeAt() {
  using Matrix = TensorContainer<Home, 2, float>;
  const Tensor numbers = RandomTensor({DType::kInt32, {37, 300}}, 1, -4, 5).value();
  TensorContainer<Home, 2, int32_t> given;
  given = TensorContainer<Cpu, 2, int32_t>::Sharing(numbers).value();
  Matrix a({37, 300}, RowPadding::kAligned);
  a = given * 2 + 1;
  Matrix square;
  square = Dot(a + 1, a.T()) / 4;
  square += square.T();
  a = Map([] __host__ __device__(float x, float y) { return x > y ? x : -y; }, a, 0);
  a -= Broadcast<0>(MaxAlong<1>(square), a.shape()) * Broadcast<1>(SumAlong<0>(a), a.shape());
  a[3] *= 2;
  return a.AsTensor().template ToVector<float>();
}

using GpuExpressions = OnGpu;

TEST_F(GpuExpressions, GiveWhatTheCpuDoes) {
  const std::vector<float> expected = ComputeAt<Cpu>();
  if (IsTestDevice()) GTEST_SKIP() << "the test device cannot run a CUDA kernel";
  EXPECT_EQ(ComputeAt<Gpu>(), expected);
}

}  // namespace graphkit::test
