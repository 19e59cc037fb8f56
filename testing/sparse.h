// For tests of code that uses sparse tensors.
//
//   GRAPHKIT_TEST_F(SparseTest, Doubles) {
//     const CooTensor x = Generate({4, 5, 2}, /*sparse_dim=*/2, /*nnz=*/6);
//     EXPECT_THAT(Add(x, x), TensorEq(Mul(PlainToDense(x), 2)));
//   }
#pragma once

#include "graphkit/kernels/sparse/sparse.h"
#include "graphkit/testing/random.h"
#include "graphkit/testing/run_modes.h"
#include "graphkit/testing/tensor_matchers.h"

namespace graphkit::test {

struct RandomSparseOptions {
  std::optional<int> sparse_dim;  // By default all axes.
  // How many distinct indices there are, if the shape has that many.
  int64_t nnz = 0;
  // If not, the entries are shuffled, and half of them come twice.
  bool coalesced = true;
  Device* device = nullptr;
  RandomDenseOptions values;
};

CooTensor RandomSparse(const Shape& shape, const RandomSparseOptions& options);

// By plain loops that share no code with kernels/sparse. Both give their result on the CPU.
CooTensor PlainCoalesce(const CooTensor& x);
Tensor PlainToDense(const CooTensor& x);

// Holds if a CooTensor says that it is coalesced. One that says so wrongly fails the test.
TensorMatcher IsCoalesced(Location location = Location::current());

// Runs each test coalesced and not, on the CPU and on a GPU if there is one, and checks for leaks.
class SparseTest : public ::testing::Test {
 public:
  static TestOptions Options();

 protected:
  void SetUp() override;

  static bool coalesced() { return Param<bool>("coalesced"); }
  static Device* device();
  // Both are on device().
  static CooTensor Generate(const Shape& shape, int sparse_dim, int64_t nnz,
                            const RandomDenseOptions& values = {});
  static Tensor GenerateDense(const Shape& shape, const RandomDenseOptions& values = {});
};

namespace internal {

// Both with an entry wherever either has one, coalesced and on the CPU. They have one shape and
// one number of sparse axes.
std::pair<CooTensor, CooTensor> Aligned(const CooTensor& a, const CooTensor& b);

}  // namespace internal
}  // namespace graphkit::test
