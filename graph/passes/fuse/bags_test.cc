#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::HasSubstr;

// Runs y = Mean(Gather(table, ids), axis), checks it against the plain plan, and gives the fused
// one.
std::string PlanOfMean(const Tensor& ids, int32_t axis) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr rows =
      CallOp("GatherV2", {Random({7, 19}), Placeholder("ids", ids.dtype(), ids.shape()), 0});
  CallOp("Mean", {rows, axis}).Named("y");
  const Model model = Must(graph.ToModel());
  std::vector<std::string> plans;
  const auto fused = Must(Session::Create(model)).Run({{"ids", ids}}, {"y"}, {.plans = &plans});
  const auto plain = Must(Session::Create(model, {.optimize = false})).Run({{"ids", ids}}, {"y"});
  if (!plain.ok()) return ErrorOf(fused);
  EXPECT_THAT(Must(fused)[0], TensorNear((*plain)[0], {.rtol = 1e-6, .atol = 1e-6}));
  return plans.at(0);
}

TEST(FuseBags, TakesTheMeanOverTheLastAxisOfTheIds) {
  const auto ids = [](const Shape& shape) {
    return Must(RandomTensor({DType::kInt32, shape}, 0, 0, 7));
  };
  EXPECT_THAT(PlanOfMean(ids({3, 37}), 1), HasSubstr("_EmbeddingBag"));
  EXPECT_THAT(PlanOfMean(ids({2, 3, 16}), -2), HasSubstr("_EmbeddingBag"));
  for (const int32_t axis : {0, 2})
    EXPECT_THAT(PlanOfMean(ids({3, 37}), axis), ::testing::Not(HasSubstr("_EmbeddingBag")));
}

TEST(FuseBags, BlamesTheGatherForABadId) {
  EXPECT_THAT(PlanOfMean(Tensor::Of<int64_t>({1, 2}, {1, 7}), 1),
              HasSubstr(R"("GatherV2" (_EmbeddingBag): indices[0,1] = 7 is not in [0, 7))"));
}

}  // namespace
}  // namespace graphkit::test
