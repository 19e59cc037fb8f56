// Each GPU kernel, against TensorFlow on small tensors and against the CPU on larger ones.
#include <set>

#include "graphkit/graph/ops/core/placement.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/on_gpu.h"
#include "graphkit/testing/internal/recorded_cases.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using GpuOps = OnGpu;

TEST_F(GpuOps, GiveTensorFlowsAnswersInEveryMode) {
  for (const RecordedCase& c : RecordedCases()) {
    SCOPED_TRACE(c.name);
    CheckCase(c, {.device = "gpu"});
    CheckCase(c, {.optimize = false, .device = "gpu"});
    CheckCase(c, {.mode = RunMode::kEager, .device = "gpu"});
  }
}

TEST_F(GpuOps, EachKernelIsReachedByARecordedCase) {
  std::set<std::string> reached;
  for (const RecordedCase& c : RecordedCases()) {
    if (c.fails) continue;
    std::vector<StepProfile> steps;
    Must(Must(Session::Create(c.model, {.optimize = false, .device = "gpu"}))
             .Run(c.feeds, c.fetches, {.profile = &steps}));
    for (const StepProfile& step : steps) {
      if (step.device != "cpu") reached.insert(step.op);
    }
  }
  for (const Op& op : BuiltinOps())
    EXPECT_TRUE(!HasGpuKernel(op) || reached.contains(std::string(op.name))) << op.name;
}

// Runs `body` on random operands of these shapes, in each float dtype, with no fallback.
void ExpectSameAsCpu(const std::vector<Shape>& shapes,
                     const std::function<Exprs(const Exprs&)>& body,
                     Location location = Location::current()) {
  const ::testing::ScopedTrace trace(location.file_name(), location.line(), "");
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    Exprs operands;
    for (const Shape& shape : shapes) operands.push_back(Expr(Random(shape, {.dtype = dtype})));
    const std::vector<Tensor> expected = Must(EvaluateAll(body(operands)));
    const EagerScope on_gpu({.session = {.device = "gpu", .cpu_fallback = false}});
    const Exprs results = body(operands);
    // Sums of a few hundred terms, in another order. A half may then round the other way.
    const double error = dtype == DType::kBFloat16 ? 8e-3 : dtype == DType::kFloat16 ? 4e-3 : 5e-5;
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(results[i], IsOnDevice("gpu"));
      EXPECT_THAT(results[i], TensorNear(expected[i], {.rtol = error, .atol = error}))
          << ToString(dtype);
    }
  }
}

// Runs `body` on `x`, which must give exactly what it does on the CPU.
void ExpectExactlyAsCpu(const Tensor& x, const std::function<Exprs(const Expr&)>& body) {
  const std::vector<Tensor> expected = Must(EvaluateAll(body(Expr(x))));
  const EagerScope on_gpu({.session = {.device = "gpu", .cpu_fallback = false}});
  const Exprs results = body(Expr(x));
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_THAT(results[i], IsOnDevice("gpu"));
    EXPECT_THAT(results[i], TensorEq(expected[i]))
        << "result " << i << " for " << ToString(x.spec());
  }
}

// Small whole numbers, so that many are equal, with a few of each special value.
Tensor WithTiesAndSpecialValues(const Shape& shape) {
  const Tensor x =
      Must(Cast(Random(shape, {.dtype = DType::kInt32, .low = -40, .high = 40}), DType::kFloat32));
  const absl::Span<float> elements = x.mutable_data<float>();
  const std::array<float, 4> special = {NAN, -INFINITY, -0.0F, INFINITY};
  for (size_t i = 0; i < elements.size(); i += 997) elements[i] = special[i % special.size()];
  return x;
}

TEST_F(GpuOps, ElementwiseOnesBroadcast) {
  ExpectSameAsCpu({{3, 1, 700}, {41, 1}}, [](const Exprs& x) {
    return Exprs{x[0] * x[1], x[0] < x[1], Select(x[1] > 0, x[0], x[1]),
                 Cast(x[0] * 8, DType::kInt8)};
  });
  ExpectSameAsCpu({{2, 1, 2, 1, 2, 1, 2, 1}, {3, 1, 3, 1, 3, 1, 3}},
                  [](const Exprs& x) { return x[0] - x[1]; });
}

TEST_F(GpuOps, ProductsTakeEachTransposition) {
  for (const bool turns_a : {false, true}) {
    for (const bool turns_b : {false, true}) {
      const Shape a = turns_a ? Shape{2, 1, 33, 17} : Shape{2, 1, 17, 33};
      const Shape b = turns_b ? Shape{3, 65, 33} : Shape{3, 33, 65};
      ExpectSameAsCpu({a, b},
                      [&](const Exprs& x) { return BatchMatMul(x[0], x[1], {turns_a, turns_b}); });
    }
  }
  ExpectSameAsCpu({{1, 70}, {70, 1}},
                  [](const Exprs& x) { return Exprs{MatMul(x[0], x[1]), MatMul(x[1], x[0])}; });
  ExpectSameAsCpu({{2, 9, 4, 16}, {2, 11, 4, 16}},
                  [](const Exprs& x) { return Einsum("aecd,abcd->acbe", {x[0], x[1]}); });
}

TEST_F(GpuOps, WindowsTakeEachLayoutAndPadding) {
  for (const bool first : {false, true}) {
    // With a stride of 2, SAME pads one axis evenly and the other unevenly.
    for (const WindowOptions& given : {WindowOptions{},
                                       {.padding = "SAME"},
                                       {.strides = {2}, .padding = "SAME"},
                                       {.padding = "SAME", .dilations = {2}}}) {
      WindowOptions flat = given;
      WindowOptions deep = given;
      if (first) flat.data_format = "NCHW", deep.data_format = "NCDHW";
      const Shape image = first ? Shape{2, 8, 11, 12} : Shape{2, 11, 12, 8};
      const Shape volume = first ? Shape{2, 3, 6, 7, 8} : Shape{2, 6, 7, 8, 3};
      ExpectSameAsCpu({image, {3, 3, 8, 5}, {1, 1, 8, 5}, {3, 2, 4, 6}, {3, 3, 8, 2}},
                      [&](const Exprs& x) {
                        return Exprs{Conv2D(x[0], x[1], flat), Conv2D(x[0], x[2], flat),
                                     Conv2D(x[0], x[3], flat), DepthwiseConv2D(x[0], x[4], flat)};
                      });
      ExpectSameAsCpu({volume, {2, 3, 3, 3, 4}},
                      [&](const Exprs& x) { return Conv3D(x[0], x[1], deep); });
      const Shape shrunk = Conv2D(Expr(Random(image)), Random({3, 3, 8, 4}), flat).shape();
      ExpectSameAsCpu({shrunk, {3, 3, 8, 4}, {3, 3, 8, 1}, image}, [&](const Exprs& x) {
        return Exprs{Conv2DTranspose(x[0], x[1], Constant(image.dims()), flat),
                     DepthwiseConv2D(x[3], x[2], flat)};
      });
      if (given.dilations[0] > 1) continue;
      ExpectSameAsCpu({image, volume}, [&](const Exprs& x) {
        return Exprs{MaxPool(x[0], {3}, flat), AvgPool(x[0], {3}, flat), MaxPool3D(x[1], {3}, deep),
                     AvgPool3D(x[1], {2}, deep)};
      });
    }
  }
}

TEST_F(GpuOps, MaxPoolIgnoresNanAndNeverGivesMinusInfinity) {
  for (const int64_t channels : {1, 4}) {
    const Tensor row =
        Tensor::Of<float>({1, 1, 8, 1}, {NAN, 1, 2, NAN, NAN, NAN, -INFINITY, -INFINITY});
    ExpectExactlyAsCpu(Must(row.BroadcastTo({1, 2, 8, channels}).Clone()),
                       [](const Expr& x) { return MaxPool(x, {2}, {.strides = {2}}); });
  }
}

TEST_F(GpuOps, BatchesMayBeLongerThanAGridIsDeep) {
  ExpectSameAsCpu({{65540, 2, 2, 2}, {2, 2, 2, 1}}, [](const Exprs& x) {
    return Exprs{MaxPool(x[0], {2}), AvgPool(x[0], {2}), Conv2D(x[0], x[1]),
                 BatchMatMul(x[0], x[0])};
  });
}

TEST_F(GpuOps, ImagesAreResized) {
  const Tensor images = Random({2, 5, 7, 3});
  for (const auto& [corners, centers] : {std::pair{false, false}, {true, false}, {false, true}}) {
    const auto resize = [&](absl::string_view op) {
      return CallOp(op, {Expr(images), Constant({11, 4})},
                    {{"align_corners", corners}, {"half_pixel_centers", centers}})[0];
    };
    for (const absl::string_view op : {"ResizeBilinear", "ResizeNearestNeighbor"}) {
      const Tensor expected = Must(Evaluate(resize(op)));
      const EagerScope on_gpu({.session = {.device = "gpu", .cpu_fallback = false}});
      EXPECT_THAT(resize(op), TensorNear(expected)) << op;
    }
  }
}

TEST_F(GpuOps, VeryLongLinesAreTakenInPieces) {
  for (const Shape& shape : {Shape{2, 40001, 1}, Shape{2, 9000, 3}, Shape{1, 600, 70}}) {
    ExpectSameAsCpu({shape}, [](const Exprs& x) { return Exprs{Mean(x[0], 1), Mean(x[0])}; });
    ExpectExactlyAsCpu(WithTiesAndSpecialValues(shape), [](const Expr& x) {
      return Exprs{ArgMax(x, 1), ArgMin(x, 1), Max(x, 1), Min(x)};
    });
    ExpectExactlyAsCpu(
        Random(shape, {.dtype = DType::kInt32, .low = -99, .high = 99}),
        [](const Expr& x) { return Exprs{Sum(x, 1), Mean(x), ArgMax(x, 1), Max(x)}; });
  }
}

TEST_F(GpuOps, SumsNeitherOverflowNorCancelWhereTheCpusDoNot) {
  ExpectExactlyAsCpu(Tensor::Of<float>({2, 4}, {3e38, 3e38, 3e38, 3e38, 1e8, 1, -1e8, 1}),
                     [](const Expr& x) { return Mean(x, 1); });
}

TEST_F(GpuOps, TopKSelectsOrSortsAndPutsTheFirstOfEqualsFirst) {
  for (const int64_t size : {1, 7, 600, 2049, 30000}) {
    for (const int64_t k : {1, 2, 7, 64, 512, 600}) {
      if (k > size) continue;
      const auto top = [k](const Expr& x) { return TopK(x, k); };
      ExpectExactlyAsCpu(WithTiesAndSpecialValues({2, size}), top);
      ExpectExactlyAsCpu(
          Random({size < 20 ? 20 : 1, size}, {.dtype = DType::kInt32, .low = -999, .high = 999}),
          top);
    }
  }
}

TEST_F(GpuOps, TransposesTakeEachWidthAndAnyRemainder) {
  for (const DType dtype : {DType::kInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const Shape& shape : {Shape{2, 68, 132}, Shape{2, 67, 132}, Shape{1, 13, 33}}) {
      ExpectExactlyAsCpu(Random(shape, {.dtype = dtype, .low = -99, .high = 99}),
                         [](const Expr& x) { return Transpose(x, {0, 2, 1}); });
    }
  }
}

TEST_F(GpuOps, LinesMayBeShortOrLongerThanABlock) {
  for (const Shape& shape : {Shape{300, 2, 5}, Shape{3, 2, 1500}, Shape{2, 1100, 5}}) {
    ExpectSameAsCpu({shape}, [](const Exprs& x) {
      const Exprs top = TopK(x[0], 4);
      return Exprs{Sum(x[0], 2),     Mean(x[0], 1),   Max(x[0], {0, 2}),
                   Min(x[0]),        ArgMax(x[0], 1), Softmax(x[0]),
                   LogSoftmax(x[0]), top[0],          top[1]};
    });
  }
}

TEST_F(GpuOps, ElementsAreMoved) {
  ExpectSameAsCpu({{3, 45, 70}, {3, 5, 70}}, [](const Exprs& x) {
    return Exprs{Transpose(x[0], {0, 2, 1}),
                 Transpose(x[0], {2, 1, 0}),
                 Concat({x[0], x[1]}, 1),
                 Pad(x[0], {{0, 1}, {2, 0}, {3, 3}}),
                 StridedSlice(x[0], {2, 1, 3}, {0, 40, 69}, {-1, 3, 1}),
                 Gather(x[0], {{44, 0}, {7, 7}}, 1),
                 Tile(x[1], {2, 1, 3}),
                 Split(x[0], 2, 2)[1]};
  });
}

}  // namespace
}  // namespace graphkit::test
