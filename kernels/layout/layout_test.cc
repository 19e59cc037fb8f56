#include "graphkit/kernels/layout/layout.h"

#include <cstring>
#include <numeric>
#include <random>

#include "graphkit/kernels/layout/memory_format.h"
#include "graphkit/testing/internal/support.h"
#include "hwy/targets.h"

namespace graphkit::test {
namespace {

using enum Layout;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Sizes = std::map<char, int64_t>;

std::string LettersOf(Layout layout) {
  return ToString(layout).substr(0, ToString(layout).find('_'));
}
bool HasLanes(Layout layout) { return LettersOf(layout) != ToString(layout); }
bool IsChannel(char letter) { return letter == 'C' || letter == 'I'; }

// Lays out `logical`, whose axes are the letters of `sizes` in their order, by index arithmetic.
Tensor Arrange(const Tensor& logical, const Sizes& sizes, Layout layout, int64_t lanes) {
  if (!HasLanes(layout)) lanes = 1;
  Dims dims;
  for (const char letter : LettersOf(layout))
    dims.push_back(IsChannel(letter) ? (sizes.at(letter) + lanes - 1) / lanes : sizes.at(letter));
  if (HasLanes(layout)) dims.push_back(lanes);
  Tensor out = Must(Tensor::Zeros(logical.dtype(), dims));
  const std::string letters = LettersOf(layout);
  for (int64_t i = 0; i < logical.size(); ++i) {
    const Dims index = logical.shape().IndexOf(i);
    int64_t offset = 0;
    int64_t lane = 0;
    for (size_t axis = 0; axis < letters.size(); ++axis) {
      const int64_t at = index[std::distance(sizes.begin(), sizes.find(letters[axis]))];
      offset = offset * dims[axis] + (IsChannel(letters[axis]) ? at / lanes : at);
      if (IsChannel(letters[axis])) lane = at % lanes;
    }
    CopyRun(logical, i, out, offset * lanes + lane, 1);
  }
  return out;
}

bool SameBytes(const Tensor& a, const Tensor& b) {
  if (a.dtype() == DType::kString)
    return a.spec() == b.spec() && a.ToVector<std::string>() == b.ToVector<std::string>();
  return a.spec() == b.spec() && std::equal(a.bytes(), a.bytes() + a.byte_size(), b.bytes());
}

Tensor Noise(DType dtype, const Shape& shape, uint64_t seed) {
  Tensor x = Must(Tensor::Allocate(dtype, shape));
  std::mt19937 random(seed);
  if (dtype == DType::kString) {
    for (std::string& text : x.mutable_data<std::string>()) text = std::to_string(random());
  } else {
    std::generate_n(x.mutable_bytes(), x.byte_size(),
                    [&] { return static_cast<std::byte>(random()); });
  }
  return x;
}

void CheckPair(Layout from, Layout to, DType dtype, std::mt19937& random) {
  const LayoutOptions options = {.lanes = random() % 4 == 0 ? 32 : 4, .pad_channels = true};
  Sizes sizes;
  for (const char letter : LettersOf(from)) {
    const std::vector<int64_t> choices = IsChannel(letter)
                                             ? std::vector<int64_t>{1, 3, 4, 19, 36, 64}
                                             : std::vector<int64_t>{1, 1, 2, 3, 5, 9};
    sizes[letter] = random() % 40 == 0 ? 0 : choices[random() % choices.size()];
    if (IsChannel(letter) && HasLanes(from))
      sizes[letter] = (sizes[letter] + options.lanes - 1) / options.lanes * options.lanes;
  }
  Dims dims;
  for (const auto& [letter, size] : sizes) dims.push_back(size);
  const Tensor logical = Noise(dtype, dims, random());
  const Tensor x = Arrange(logical, sizes, from, options.lanes);
  const Tensor expected = Arrange(logical, sizes, to, options.lanes);
  SCOPED_TRACE(Cat(x.spec(), " from ", from, " to ", to));
  EXPECT_EQ(Must(ConvertLayout(x.shape(), from, to, options)), expected.shape());
  const Tensor out = Noise(dtype, expected.shape(), 1);
  Must(ConvertLayout(x, from, to, out, options));
  EXPECT_TRUE(SameBytes(out, expected));
}

TEST(Layout, EveryPairMatchesIndexArithmetic) {
  using enum DType;
  std::mt19937 random(1);
  for (const std::vector<Layout>& family : {std::vector{kNWC, kNCW},
                                            {kNHWC, kNCHW, kNCHW_VECT_C},
                                            {kNDHWC, kNCDHW, kNCDHW_VECT_C},
                                            {kHWIO, kOIHW, kOHWI, kOIHW_VECT_I}}) {
    for (const Layout from : family) {
      for (const Layout to : family) {
        for (const DType dtype : {kInt8, kFloat16, kFloat32, kInt64, kComplex128, kString}) {
          for (int trial = 0; trial < 3; ++trial) CheckPair(from, to, dtype, random);
        }
      }
    }
  }
}

void CheckTransposition(DType dtype, int64_t rows, int64_t columns, int64_t misalignment) {
  const Tensor x = Noise(dtype, {rows, columns}, rows);
  const Tensor out = Noise(dtype, {x.size() + misalignment}, 1)
                         .Slice(0, misalignment, x.size())
                         .Reshape({columns, rows});
  Copy(x.Permute({1, 0}), out);
  const int64_t width = SizeOf(dtype);
  const std::byte* in = x.bytes();
  const std::byte* result = out.bytes();
  int64_t wrong = 0;
  for (int64_t i = 0; i < rows * columns; ++i)
    wrong +=
        std::memcmp(in + i * width, result + (i % columns * rows + i / columns) * width, width) != 0
            ? 1
            : 0;
  EXPECT_EQ(wrong, 0) << ToString(x.spec());
}

TEST(Layout, TransposesOnEveryInstructionSet) {
  using enum DType;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const DType dtype : {kInt8, kInt16, kInt32, kInt64}) {
      for (const auto& [rows, columns] :
           {std::pair{3, 301}, {301, 3}, {4, 99}, {99, 4}, {64, 64}, {167, 83}, {5, 4200}})
        CheckTransposition(dtype, rows, columns, 1);
    }
    CheckTransposition(kInt64, 25'000, 67, 0);  // Large enough to be written past the cache.
  }
  hwy::SetSupportedTargetsForTest(0);
  CheckTransposition(kInt32, 64, 50'001, 0);
}

TEST(Layout, TensorFlowsNamesTakeTensorsShapesListsAndSlices) {
  std::vector<int32_t> counting(16);
  std::iota(counting.begin(), counting.end(), 0);
  const Tensor x = Tensor::Of({1, 1, 2, 8}, counting);
  const Tensor grouped = Must(NHWCToNCHW_VECT_C(x));
  EXPECT_EQ(grouped.shape(), (Shape{1, 2, 1, 2, 4}));
  EXPECT_THAT(grouped.ToVector<int32_t>(),
              ElementsAre(0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15));
  const Tensor back = Must(Tensor::Zeros(x.dtype(), x.shape()));
  Must(NCHW_VECT_CToNHWC(grouped, back));
  EXPECT_EQ(back.ToVector<int32_t>(), counting);

  EXPECT_EQ(Must(NHWCToNCHW({-1, 5, 6, 3})), (Shape{-1, 3, 5, 6}));
  EXPECT_EQ(Must(NCHWToNHWC({1, 2, 3, 4, 5})), (Shape{1, 3, 4, 5, 2}));
  EXPECT_EQ(Must(NHWCToNCHW_VECT_C(Shape::UnknownRank(), {.lanes = 32})),
            (Shape{-1, -1, -1, -1, 32}));
  EXPECT_THAT(Must(NHWCToNCHW(std::vector{1, 2, 3, 1})), ElementsAre(1, 1, 2, 3));
  EXPECT_THAT(Must(NHWCToNCHW_VECT_C(Dims{1, 2, 3, 1})), ElementsAre(1, 1, 2, 3));

  const IndexedSlices rows =
      Must(NHWCToNCHW(IndexedSlices{x, Tensor::Of<int64_t>({1}, {7}), {10, 1, 2, 8}}));
  EXPECT_TRUE(SameBytes(rows.values, Must(NHWCToNCHW(x))));
  EXPECT_THAT(rows.indices.ToVector<int64_t>(), ElementsAre(7));
  EXPECT_EQ(rows.dense_shape, (Shape{10, 8, 1, 2}));
  EXPECT_THAT(ConvertLayout(rows, kHWIO, kOIHW),
              FailsWith(HasSubstr("the rows of HWIO are not those of OIHW")));
}

TEST(Layout, SaysWhatDoesNotFit) {
  EXPECT_THAT(NHWCToNCHW({2, 2}), FailsWith("NHWC has rank 4, but the shape is [2,2]"));
  EXPECT_THAT(
      NHWCToNCHW_VECT_C({1, 2, 2, 6}),
      FailsWith(HasSubstr("the 6 channels of NHWC [1,2,2,6] do not divide into groups of 4")));
  EXPECT_THAT(NCHW_VECT_CToNHWC({1, 2, 2, 2, 3}), FailsWith(HasSubstr("has 4 lanes")));
  EXPECT_THAT(ConvertLayout(Shape{1, 2, 3, 4}, kNHWC, kOIHW),
              FailsWith("NHWC and OIHW do not have the same axes"));
  EXPECT_THAT(NHWCToNCHW(std::vector{1, 2}), FailsWith(HasSubstr("has 4 entries, not 2")));
  EXPECT_THAT(ParseLayout("HCNW"), FailsWith(HasSubstr("they are NWC, NCW")));
  const Tensor x = Random({2, 2, 2, 2});
  EXPECT_THAT(NHWCToNCHW(x, x), FailsWith("the result overlaps the input"));
  EXPECT_THAT(NHWCToNCHW(x, Random({16})), FailsWith(HasSubstr("but its place is float32[16]")));
}

TEST(MemoryFormat, ABufferIsViewedToldAndConverted) {
  using enum MemoryFormat;
  std::vector<float> pixels = {1, 10, 2, 20, 3, 30};
  for (const auto& [shape, format] :
       {std::pair{Shape{1, 2, 1, 3}, kChannelsLast}, {{1, 2, 1, 1, 3}, kChannelsLast3d}}) {
    const Tensor x = Must(BorrowInFormat(DType::kFloat32, shape, format, pixels.data()));
    EXPECT_EQ(x.shape(), shape);
    EXPECT_EQ(MemoryFormatOf(x), format);
    EXPECT_EQ(Must(ToMemoryFormat(x, format)).bytes(), x.bytes());
    const Tensor planar = Must(ToMemoryFormat(x, kContiguous));
    EXPECT_EQ(MemoryFormatOf(planar), kContiguous);
    EXPECT_THAT(planar.data<float>(), ElementsAre(1, 2, 3, 10, 20, 30));
    EXPECT_EQ(WithChannelsLast(Must(ToMemoryFormat(planar, format))).ToVector<float>(), pixels);
    EXPECT_EQ(MemoryFormatOf(x.Slice(1, 0, 2).Slice(x.rank() - 1, 0, 2, 2)), std::nullopt);
  }
  const Tensor grey = Must(ToMemoryFormat(Random({2, 1, 3, 3}), kChannelsLast));
  EXPECT_TRUE(HasMemoryFormat(grey, kContiguous));
  EXPECT_EQ(MemoryFormatOf(grey), kChannelsLast);
  EXPECT_THAT(ToMemoryFormat(grey, kChannelsLast3d),
              FailsWith("channels-last-3d is for rank 5, not for shape [2,1,3,3]"));
}

}  // namespace
}  // namespace graphkit::test
