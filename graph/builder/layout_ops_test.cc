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

}  // namespace
}  // namespace graphkit::test
