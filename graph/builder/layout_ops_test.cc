#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/layout/memory_format.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using enum Layout;

TEST(LayoutOps, MatchTheTensorFormWhateverIsUnknown) {
  const LayoutOptions options = {.pad_channels = true};
  for (const auto& [from, to, shape] : {std::tuple{kNHWC, kNCHW, Shape{2, 3, 5, 6}},
                                        {kNHWC, kNCHW_VECT_C, {2, 3, 5, 6}},
                                        {kNCDHW, kNCDHW_VECT_C, {0, 8, 2, 3, 5}},
                                        {kNCHW_VECT_C, kNHWC, {2, 3, 5, 6, 4}},
                                        {kOIHW_VECT_I, kHWIO, {2, 3, 5, 6, 4}}}) {
    const Tensor x = Random(shape);
    const Tensor expected = Must(ConvertLayout(x, from, to, options));
    EXPECT_THAT(Must(ConvertLayout(Expr(x), from, to, options).value()), TensorEq(expected));
    Dims any_batch = shape.dims();
    any_batch[0] = -1;
    for (const Shape& declared : {shape, Shape(any_batch), Shape::UnknownRank()}) {
      SCOPED_TRACE(Cat(declared, " from ", from, " to ", to));
      GraphBuilder graph;
      const GraphScope scope(graph);
      const Expr y = ConvertLayout(Placeholder("x", x.dtype(), declared), from, to, options);
      EXPECT_EQ(y.shape(), Must(ConvertLayout(declared, from, to, options)));
      EXPECT_THAT(Must(Must(graph.CreateSession()).Run({{"x", x}}, {y.name()}))[0],
                  TensorEq(expected));
    }
  }
  EXPECT_THAT(ToString(NHWCToNCHW_VECT_C(Expr(Random({1, 1, 1, 3})))),
              ::testing::HasSubstr("do not divide"));
}

TEST(LayoutOps, AConvolutionKeepsItsInputsMemoryFormat) {
  using enum MemoryFormat;
  for (const MemoryFormat format : {kChannelsLast, kChannelsLast3d}) {
    const auto convolve = [&](const Tensor& x) {
      return Must(
          (format == kChannelsLast
               ? Conv2D(x, Random({2, 3, 3, 5}), {.strides = {2, 1}, .data_format = "NCHW"})
               : Conv3D(x, Random({1, 2, 3, 3, 5}), {.padding = "SAME", .data_format = "NCDHW"}))
              .value());
    };
    const Tensor x = Random(format == kChannelsLast ? Shape{2, 3, 6, 7} : Shape{2, 3, 4, 6, 7});
    const Tensor y = convolve(Must(ToMemoryFormat(x, format)));
    EXPECT_EQ(MemoryFormatOf(y), format);
    EXPECT_EQ(MemoryFormatOf(convolve(x)), kContiguous);
    EXPECT_THAT(y, TensorNear(convolve(x), {.rtol = 1e-5, .atol = 1e-5}));
  }
}

}  // namespace
}  // namespace graphkit::test
