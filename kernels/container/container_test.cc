#include "graphkit/kernels/container/container.h"

#include <cmath>
#include <sstream>

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Vector = TensorContainer<Cpu, 1, float>;
using Matrix = TensorContainer<Cpu, 2, float>;
using Cube = TensorContainer<Cpu, 3, float>;

// Small whole numbers, so that every order of summing gives the same.
template <typename Container>
Container Counting(const Extents<Container::kRank>& shape, RowPadding padding = RowPadding::kNone) {
  Container c(shape, padding);
  const auto flat = c.FlatTo2D();
  for (int64_t i = 0; i < c.size(); ++i) flat[i / flat.size(1)][i % flat.size(1)] = i % 23;
  return c;
}

template <typename Container>
auto Values(const Container& c) {
  return c.AsTensor().template ToVector<typename Container::Element>();
}

TEST(TensorContainer, OwnsItsMemoryAsAVectorDoes) {
  Matrix a({2, 3}, 7.0F);
  const float* memory = a.data();
  Matrix copy = a;
  copy[0][0] = 1;
  EXPECT_EQ(a[0][0], 7);
  a.Resize({3, 1}, 2);
  EXPECT_EQ(a.data(), memory);
  EXPECT_EQ(a.capacity(), 6);
  const Matrix moved = std::move(a);
  EXPECT_EQ(moved.data(), memory);
  copy = moved;
  EXPECT_THAT(Values(copy), ElementsAre(2, 2, 2));
  copy.Resize({100, 100});
  EXPECT_EQ(copy.capacity(), 10'000);
  EXPECT_THROW(copy.Resize({-1, 1}), std::invalid_argument);
  EXPECT_THROW(copy.Resize({1 << 24, 1 << 24}), std::bad_alloc);
  EXPECT_THAT(copy.shape(), ElementsAre(100, 100));
  EXPECT_EQ(Matrix(Matrix()).size(), 0);
}

TEST(TensorContainer, PadsRowsAndIsViewedInParts) {
  auto c = Counting<Cube>({2, 2, 3}, RowPadding::kAligned);
  EXPECT_EQ(c.pitch(), 16);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(c[1][1].data()) % 64, 0);
  c.Slice(1, 2) *= 10;
  c[0][1] = c[1][0].Slice(0, 3);
  EXPECT_THAT(Values(c), ElementsAre(0, 1, 2, 60, 70, 80, 60, 70, 80, 90, 100, 110));
  EXPECT_THAT(c.FlatTo2D().shape(), ElementsAre(4, 3));
  EXPECT_THAT([&] { c[1][2]; },
              ThrowsMessage<std::out_of_range>(HasSubstr("[2, 3) is outside shape [2,3]")));
}

TEST(TensorContainer, SharesMemoryWithATensor) {
  Tensor tensor = Counting<Matrix>({2, 3}, RowPadding::kAligned).AsTensor();
  Matrix shared = Must(Matrix::Sharing(tensor.Slice(1, 1, 2)));
  shared += 10;
  EXPECT_THAT(tensor.ToVector<float>(), ElementsAre(0, 11, 12, 3, 14, 15));
  shared.Resize({1, 3}, 0);
  EXPECT_THAT(tensor.ToVector<float>(), ElementsAre(0, 11, 12, 3, 14, 15));
  EXPECT_THAT(Matrix::Sharing(tensor.Permute({1, 0})),
              FailsWith(HasSubstr("are not those of rows")));
  EXPECT_THAT(Matrix::Sharing(tensor.ReadOnly()), FailsWith(HasSubstr("read-only")));
  EXPECT_THAT(Vector::Sharing(tensor),
              FailsWith("a container of float32[?] cannot hold float32[2,3]"));
}

TEST(TensorContainer, ExpressionsMatchPlainLoops) {
  for (const auto& [rows, columns] : {std::pair{1, 1}, {3, 37}, {0, 4}, {301, 129}}) {
    const auto b = Counting<Matrix>({rows, columns});
    const auto c = Counting<Matrix>({rows, columns}, RowPadding::kAligned);
    const auto turned = Counting<Matrix>({columns, rows});
    const auto along = Counting<Vector>({rows});
    const auto across = Counting<Vector>({columns});
    Matrix a;
    a = 2 * b - c / 4 + turned.T();
    a += Map([](float x, float y) { return std::max(x, y); }, -b, -5);
    a -= Broadcast<0>(along, a.shape()) * Broadcast<1>(across + 1, a.shape());
    a *= b + 1;
    a /= 2;
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) {
        const float x = b[i][j];
        ASSERT_EQ(a[i][j], (2 * x - x / 4 + turned[j][i] + std::max(-x, -5.0F) -
                            along[i] * (across[j] + 1)) *
                               (x + 1) / 2);
      }
    }
  }
}

template <typename T>
void CheckProduct(int64_t rows, int64_t inner, int64_t columns) {
  using M = TensorContainer<Cpu, 2, T>;
  const auto a = Counting<M>({rows, inner}, RowPadding::kAligned);
  const auto b = Counting<M>({columns, inner});
  M direct({rows, columns}, RowPadding::kAligned);
  M nested;
  direct = Dot(a, b.T());
  nested = Dot(a + 0, b.T()) + 1;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const T* x = a[i / columns].data();
    const T expected = std::inner_product(x, x + inner, b[i % columns].data(), T{0});
    ASSERT_EQ(direct[i / columns][i % columns], expected);
    ASSERT_EQ(nested[i / columns][i % columns], expected + 1);
  }
}

TEST(TensorContainer, ProductsMatchPlainLoops) {
  for (const auto& [rows, inner, columns] :
       {std::tuple{1, 1, 1}, {7, 0, 3}, {13, 300, 37}, {301, 9, 50}}) {
    CheckProduct<float>(rows, inner, columns);
    CheckProduct<double>(rows, inner, columns);
    CheckProduct<int32_t>(rows, inner, columns);
  }
}

TEST(TensorContainer, ReducesAlongEachAxis) {
  const auto c = Counting<Cube>({2, 3, 35}, RowPadding::kAligned);
  Matrix first({3, 35}, 0.0F);
  Matrix middle({2, 35}, -1.0F);
  Matrix last({2, 3}, 0.0F);
  for (int n = 0; n < c.size(); ++n) {
    const auto [i, j, k] = std::tuple(n / 105, n / 35 % 3, n % 35);
    first[j][k] += 2 * c[i][j][k];
    middle[i][k] = std::max(middle[i][k], c[i][j][k]);
    last[i][j] += c[i][j][k];
  }
  first -= SumAlong<0>(c * 2);
  middle -= MaxAlong<1>(c);
  Matrix sums({2, 3}, RowPadding::kAligned);
  sums = SumAlong<2>(c);
  EXPECT_THAT(Values(first), ::testing::Each(0));
  EXPECT_THAT(Values(middle), ::testing::Each(0));
  EXPECT_EQ(Values(sums), Values(last));
  Vector least;
  least = MinAlong<0>(c[0][0] + 4);
  EXPECT_THAT(Values(least), ElementsAre(4));
}

TEST(TensorContainer, AGpusLoopsReduceAlike) {
  const auto c = Counting<Cube>({2, 3, 35}, RowPadding::kAligned);
  const auto check = [](const auto& reduction) {
    Matrix expected;
    expected = reduction;
    Matrix actual(expected.shape());
    lazy::Temporaries kept;
    lazy::UpdateAll(Cpu{}, actual.view(), reduction.recipe.AsLines(kept), lazy::Replace{});
    EXPECT_EQ(Values(actual), Values(expected));
  };
  check(SumAlong<0>(c * 2));
  check(MaxAlong<1>(c));
  check(SumAlong<2>(c));
}

TEST(TensorContainer, OverlapGivesTheRightAnswer) {
  auto a = Counting<Matrix>({2, 3});
  a = a.T();
  EXPECT_THAT(a.shape(), ElementsAre(3, 2));
  EXPECT_THAT(Values(a), ElementsAre(0, 3, 1, 4, 2, 5));
  a.Slice(1, 3) += a.Slice(0, 2);
  EXPECT_THAT(Values(a), ElementsAre(0, 3, 1, 7, 3, 9));
  a -= Broadcast<1>(a[1], a.shape());
  EXPECT_THAT(Values(a), ElementsAre(-1, -4, 0, 0, 2, 2));

  auto square = Counting<Matrix>({2, 2});
  square = square.T();
  square += square.T();
  EXPECT_THAT(Values(square), ElementsAre(0, 3, 3, 6));
  square = Dot(square, square);
  EXPECT_THAT(Values(square), ElementsAre(9, 18, 18, 45));
  square[0] = SumAlong<0>(square);
  EXPECT_THAT(Values(square), ElementsAre(27, 63, 18, 45));
}

TEST(TensorContainer, AMismatchNamesBothShapesAndWritesNothing) {
  Matrix a({2, 3}, 1.0F);
  const Matrix b({3, 2}, 2.0F);
  const auto says = [](const char* text) {
    return ThrowsMessage<std::invalid_argument>(HasSubstr(text));
  };
  EXPECT_THAT([&] { a = b + 1; }, says("the shapes [2,3] and [3,2] differ"));
  EXPECT_THAT([&] { a += a * b; }, says("the shapes [2,3] and [3,2] differ"));
  EXPECT_THAT([&] { a = Dot(a, a); }, says("cannot multiply [2,3] by [2,3]"));
  EXPECT_THAT([&] { a = Broadcast<1>(b[0], a.shape()); }, says("shape [2] is not axis 1 of [2,3]"));
  EXPECT_THAT(Values(a), ::testing::Each(1));
}

TEST(TensorContainer, SavesSeveralToAStream) {
  const auto padded = Counting<Matrix>({2, 3}, RowPadding::kAligned);
  std::stringstream stream;
  Must(padded.SaveBinary(stream));
  EXPECT_EQ(stream.str(), Must(EncodeNpy(Tensor::Of<float>({2, 3}, {0, 1, 2, 3, 4, 5}))));
  Must(Vector({2}, 9.0F).SaveBinary(stream));
  const std::string both = stream.str();
  Matrix matrix(RowPadding::kAligned);
  Vector vector;
  Must(matrix.LoadBinary(stream));
  Must(vector.LoadBinary(stream));
  EXPECT_EQ(Values(matrix), Values(padded));

  std::stringstream other(both);
  EXPECT_THAT(vector.LoadBinary(other), FailsWith(HasSubstr("cannot hold float32[2,3]")));
  const std::string last = both.substr(other.tellg());
  for (size_t size = 0; size < last.size(); ++size) {
    std::stringstream cut(last.substr(0, size));
    ASSERT_FALSE(vector.LoadBinary(cut).ok()) << size;
  }
  EXPECT_THAT(Values(vector), ElementsAre(9, 9));
}

}  // namespace
}  // namespace graphkit::test
