#include "graphkit/kernels/sparse/sparse.h"

#include <cmath>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

struct Form {
  Shape shape;
  int sparse_dim;
  int64_t nnz;
};

const std::vector<Form> kForms = {
    {{}, 0, 1},     {{7}, 1, 3},       {{4, 5}, 2, 0},    {{4, 5}, 2, 9},    {{3, 2}, 0, 1},
    {{0, 3}, 2, 2}, {{3, 4, 0}, 2, 5}, {{3, 4, 2}, 1, 2}, {{3, 1, 4}, 3, 7}, {{2, 3, 2, 3}, 2, 4}};
constexpr RandomDenseOptions kWhole = {.dtype = DType::kInt32, .low = -9, .high = 9};

Expr Dense(const CooTensor& x) { return Expr(PlainToDense(x)); }

CooTensor Vector(const std::vector<int64_t>& indices, const std::vector<float>& values,
                 int64_t size) {
  const int64_t count = std::ssize(values);
  return Must(CooTensor::Make(Tensor::Of({1, count}, indices), Tensor::Of({count}, values),
                              {.shape = Shape{size}}));
}

// A flag that is wrongly set fails IsCoalesced(), whichever way it is asked.
auto Is(const Input& dense) {
  return AllOf(TensorNear(dense), ::testing::AnyOf(IsCoalesced(), Not(IsCoalesced())));
}

GRAPHKIT_TEST_F(SparseTest, CoalescesAndConvertsEveryDType) {
  using enum DType;
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64, kInt8, kInt16, kInt32, kInt64,
                            kUInt8, kUInt16, kUInt32, kUInt64, kComplex64, kComplex128, kBool}) {
    for (const auto& [shape, sparse_dim, nnz] : kForms) {
      const CooTensor whole =
          Generate(shape, sparse_dim, nnz, {.dtype = kInt32, .low = 0, .high = 9});
      const CooTensor x =
          Must(CooTensor::Make(whole.indices(), whole.values(), {.shape = shape, .dtype = dtype}));
      SCOPED_TRACE(ToString(x));
      const CooTensor summed = Must(Coalesce(x));
      EXPECT_THAT(summed, AllOf(IsCoalesced(), IsOnDevice(DeviceName(device()))));
      EXPECT_THAT(summed.indices(), TensorEq(PlainCoalesce(x).indices()));
      EXPECT_THAT(summed.values(), TensorEq(PlainCoalesce(x).values()));
      EXPECT_THAT(ToDense(x), TensorEq(Dense(x)));
      EXPECT_THAT(sparse::FromDense(Must(ToDense(x))), AllOf(IsCoalesced(), TensorEq(x)));
      EXPECT_THAT(sparse::FromTriple(Must(ToTriple(x))), TensorEq(x));
      EXPECT_THAT(Add(x, x), TensorEq(Must(Mul(x, 2))));
    }
  }
}

GRAPHKIT_TEST_F(SparseTest, CoalescesAShapeThatCannotBeCounted) {
  const CooTensor x = Generate({INT64_MAX, 3, int64_t{1} << 40}, 3, 200, kWhole);
  const CooTensor twice = Must(Add(x, x));
  EXPECT_THAT(twice, AllOf(IsCoalesced(), HasShape(x.shape()), TensorEq(Must(Mul(x, 2)))));
  EXPECT_THAT(twice.indices(), TensorEq(PlainCoalesce(x).indices()));
  EXPECT_THAT(ToDense(x), FailsWith(HasSubstr("too large")));
}

GRAPHKIT_TEST_F(SparseTest, ArithmeticIsThatOfTheDenseTensors) {
  for (const auto& [shape, sparse_dim, nnz] : kForms) {
    for (const RandomDenseOptions& values : {kWhole, RandomDenseOptions{.low = -0.4}}) {
      const CooTensor a = Generate(shape, sparse_dim, nnz, values);
      const CooTensor b = Generate(shape, sparse_dim, nnz + 2, values);
      const Tensor dense = GenerateDense(shape, values);
      SCOPED_TRACE(Cat(a, " and ", b));
      EXPECT_THAT(Add(a, b, 3), Is(Dense(a) + 3 * Dense(b)));
      EXPECT_THAT(Sub(a, b, 2), Is(Dense(a) - 2 * Dense(b)));
      EXPECT_THAT(Mul(a, b), Is(Dense(a) * Dense(b)));
      EXPECT_THAT(Mul(a, -3), Is(Dense(a) * -3));
      EXPECT_THAT(Div(a, 4), Is(Dense(a) / 4));
      EXPECT_THAT(Add(dense, a, -2), TensorNear(Expr(dense) - 2 * Dense(a)));
      EXPECT_THAT(Sum(a), TensorNear(Sum(Dense(a))));
      const Expr floats = Cast(Dense(a), DType::kFloat32);
      EXPECT_THAT(Log1p(a), Is(Log1p(floats)));
      EXPECT_THAT(Norm(a), TensorNear(Sqrt(Sum(Square(floats)))));
      EXPECT_THAT(Norm(a, 1), TensorNear(Sum(Abs(floats))));
      const CooTensor mask = Generate(shape, sparse_dim, nnz, {.low = 1, .high = 2});
      EXPECT_THAT(SparseMask(dense, mask), Is(Select(Dense(mask) > 0, dense, 0)));
      for (int chosen = 0; chosen < 1 << shape.rank(); ++chosen) {
        Dims axes;
        for (int axis = 0; axis < shape.rank(); ++axis) {
          if ((chosen >> axis & 1) != 0) axes.push_back(axis);
        }
        EXPECT_THAT(Sum(a, axes), Is(Sum(Dense(a), axes)));
      }
    }
  }
}

GRAPHKIT_TEST_F(SparseTest, ShapesChangeAsThoseOfTheDenseTensors) {
  for (const auto& [shape, sparse_dim, nnz] : kForms) {
    const CooTensor x = Generate(shape, sparse_dim, nnz, kWhole);
    SCOPED_TRACE(ToString(x));
    for (int axis = 0; axis <= x.rank(); ++axis)
      EXPECT_THAT(Unsqueeze(x, axis), Is(ExpandDims(Dense(x), axis)));
    for (int axis = 0; axis < x.rank(); ++axis) {
      const CooTensor other = Generate(WithDim(shape, axis, 2), sparse_dim, 3, kWhole);
      const CooTensor joined = Must(sparse::Concat({other, x, other}, axis));
      EXPECT_THAT(joined, Is(Concat({Dense(other), Dense(x), Dense(other)}, axis)));
      EXPECT_THAT(Narrow(joined, axis, 2, shape[axis]), Is(Dense(x)));
      EXPECT_THAT(Narrow(Must(Coalesce(joined)), axis, 2, shape[axis]), Is(Dense(x)));
      EXPECT_THAT(ResizeAs(x, joined),
                  Is(Concat({Dense(x), Fill(WithDim(shape, axis, 4), 0)}, axis)));
      if (axis >= sparse_dim) continue;
      Dims order = ToInts(Must(Arange(0, x.rank()).value()));
      std::swap(order[0], order[axis]);
      EXPECT_THAT(Transpose(x, axis, 0), Is(Transpose(Dense(x), order)));
    }
  }
}

GRAPHKIT_TEST_F(SparseTest, ProductsAreThoseOfTheDenseTensors) {
  for (const RandomDenseOptions& values :
       {kWhole, RandomDenseOptions{}, RandomDenseOptions{.dtype = DType::kFloat64}}) {
    // The widest takes strips of every size.
    for (const auto& [m, k, n] :
         {std::tuple{0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {9, 7, 213}}) {
      const CooTensor a = Generate({m, k}, 2, 12, values);
      const CooTensor c = Generate({m, n}, 2, 5, values);
      const Tensor b = GenerateDense({n, k}, values).Permute({1, 0});
      const Tensor row = GenerateDense({n}, values);
      const Expr product = MatMul(Dense(a), b);
      EXPECT_THAT(MatMul(a, b), TensorNear(product));
      EXPECT_THAT(HybridMatMul(a, b), Is(product));
      EXPECT_THAT(AddMatMul(row, a, b, {.beta = 2, .alpha = -1}),
                  TensorNear(2 * Expr(row) - product));
      EXPECT_THAT(AddMatMul(c, a, b, {.beta = -1, .alpha = 2}), Is(2 * product - Dense(c)));
    }
  }
}

GRAPHKIT_TEST_F(SparseTest, RepeatedAddingDoesNotGrow) {
  CooTensor x = Generate({50, 50}, 2, 10);
  const CooTensor y = Generate({50, 50}, 2, 10);
  for (int i = 0; i < 30; ++i) Must(x += y);
  EXPECT_LE(x.nnz(), 20);
}

GRAPHKIT_TEST_F(SparseTest, CopiesTakeTheirOwnDTypeAndDevice) {
  const CooTensor x = Vector({1, 1}, {0.5, 0.75}, 3);
  CooTensor copy = Generate({3}, 1, 2, kWhole);
  Must(copy.CopyFrom(x));
  EXPECT_THAT(
      copy, AllOf(HasDType(DType::kInt32), IsOnDevice(DeviceName(device())), TensorEq({0, 1, 0})));
  EXPECT_THAT(ZerosLike(copy), AllOf(IsOnDevice(DeviceName(device())), TensorEq({0, 0, 0})));
  if (device() == nullptr) return;
  EXPECT_THAT(Add(x, Must(x.To(device()))), FailsWith("the operands are on cpu and on gpu:0"));
  EXPECT_THAT(MatMul(Generate({2, 2}, 2, 1), Random({2, 2})),
              FailsWith("the operands are on gpu:0 and on cpu"));
}

TEST(Sparse, LargeResultsDoNotDependOnTheThreads) {
  const CooTensor x = RandomSparse({900, 700}, {.nnz = 60'000, .coalesced = false});
  const Tensor b = Random({700, 5});
  const CooTensor summed = Must(Coalesce(x));
  const Tensor product = Must(MatMul(x, b));
  EXPECT_THAT(summed, AllOf(IsCoalesced(), TensorNear(PlainCoalesce(x))));
  EXPECT_THAT(product, TensorNear(MatMul(Dense(x), b), {.atol = 1e-4}));
  for (const int threads : {1, 3, 7}) {
    const ThreadCountScope scope(threads);
    EXPECT_THAT(Must(Coalesce(x)).values(), TensorEq(summed.values()));
    EXPECT_THAT(MatMul(x, b), TensorEq(product));
  }
}

TEST(Sparse, SharesOrCopies) {
  const Tensor indices = Tensor::Of<int64_t>({1, 2}, {4, 1});
  const Tensor values = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
  const CooTensor shared = Must(CooTensor::Make(indices, values, {.share = true}));
  const CooTensor copied = Must(CooTensor::Make(indices, values));
  const CooTensor cloned = Must(shared.Clone());
  values.mutable_data<float>()[0] = 9;
  EXPECT_EQ(ToString(shared), "sparse float32[5,2] {[4]: {9, 2}, [1]: {3, 4}}");
  EXPECT_EQ(ToString(copied), "sparse float32[5,2] {[4]: {1, 2}, [1]: {3, 4}}");
  EXPECT_THAT(cloned, TensorEq(copied));
  EXPECT_THAT(sparse::FromIndexedSlices({values, Tensor::Of<int32_t>({2}, {4, 1})}),
              TensorEq(shared));
  EXPECT_EQ(ToString(CooTensor()), "sparse float32[0] {}");
}

TEST(Sparse, EdgesOfTheNumbers) {
  EXPECT_THAT(IsNonzero(Vector({0, 0}, {2, -2}, 1)), IsOkAndHolds(false));
  EXPECT_THAT(Mul(Vector({0}, {NAN}, 3), Vector({1, 2}, {1, 1}, 3)), TensorEq({0, 0, 0}));
  const CooTensor x = Vector({0, 2, 2}, {3e30F, 1e30F, 3e30F}, 4);
  EXPECT_THAT(Norm(x), TensorNear(5e30));
  EXPECT_THAT(Norm(x, INFINITY), TensorNear(4e30));
  EXPECT_THAT(Norm(x, 0), TensorEq(2));
  const CooTensor least = Must(sparse::FromDense(Tensor::Of<int32_t>({1}, {INT32_MIN})));
  EXPECT_THAT(Div(least, -1), TensorEq(least));
  EXPECT_THAT(Div(least, 0), FailsWith("integer division by zero"));
  EXPECT_THAT(Mul(least, 0.5), FailsWith("0.5 is not a value of int32"));
}

TEST(Sparse, ErrorsNameTheEntryOrTheShapes) {
  const Tensor two = Tensor::Of<float>({2}, {1, 2});
  const auto make = [&](const std::vector<int64_t>& at, const std::optional<Shape>& shape) {
    return ErrorOf(CooTensor::Make(Tensor::Of({2, std::ssize(at) / 2}, at), two, {.shape = shape}));
  };
  EXPECT_EQ(make({0, 1, 0, 3}, Shape{2, 3}), "entry 1, at [1,3], is outside [2,3]");
  EXPECT_EQ(make({-1, 1, 0, 2}, {}), "entry 0, at [-1,0], is outside [2,3]");
  EXPECT_THAT(make({0, 0}, {}),
              HasSubstr("[2,1] and the values [2] differ in their number of entries"));
  EXPECT_THAT(make({0, 0, 0, 0}, Shape{1, 1, 4}), HasSubstr("must be [2,4], not [2]"));
  EXPECT_THAT(make({0, 0, 0, 0}, Shape{1}), HasSubstr("[1] cannot have 2 sparse axes"));
  EXPECT_THAT(CooTensor::Make({}, two), FailsWith("there are no elements in the indices"));
  const CooTensor x = Vector({0, 2}, {1, 2}, 5);
  EXPECT_THAT(Resize(x, {3}, 1), TensorEq({1, 0, 2}));
  EXPECT_THAT(Resize(x, {2}, 1),
              FailsWith("cannot resize [5] to [2]: entry 1, at [2], is outside [2]"));
  EXPECT_THAT(Resize(x, {5, 1}, 2),
              FailsWith(HasSubstr("the entries have 1 sparse and 0 dense axes")));
}

TEST(SparseMatchers, IgnoreTheOrderAndNameTheIndex) {
  const int64_t far = int64_t{1} << 60;
  const CooTensor x = Vector({far, 3, far, 8}, {1, 5, 1, 0}, far + 1);
  EXPECT_THAT(x, TensorEq(Vector({3, far}, {5, 2}, far + 1)));
  EXPECT_THAT(FailureOf(x, TensorEq(Vector({3}, {5}, far + 1))),
              HasSubstr(Cat("the worst is 2 at [", far, "], and should be 0")));
  EXPECT_THAT(FailureOf(x, TensorEq(Vector({3}, {5}, 4))), HasSubstr("not float32[4]"));
  EXPECT_THAT(FailureOf(x, IsCoalesced()), HasSubstr("whose flag is not set"));
  EXPECT_THAT(FailureOf(CooTensor(x.indices(), x.values(), x.shape(), true), Not(IsCoalesced())),
              HasSubstr("claims to be coalesced, but entry 1, at [3], follows"));
  const sparse::CooTensor drawn =
      RandomSparse({9, 9}, {.nnz = 6, .coalesced = false, .values = {.seed = 1}});
  EXPECT_EQ(drawn.nnz(), 9);
  EXPECT_EQ(PlainCoalesce(drawn).nnz(), 6);
  EXPECT_THAT(RandomSparse({9, 9}, {.nnz = 6, .coalesced = false, .values = {.seed = 1}}),
              TensorEq(drawn));
}

}  // namespace
}  // namespace graphkit::test
