#include "graphkit/graph/inputs/generator.h"

#include "graphkit/graph/inputs/feed_uses.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using enum DType;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Lt;

using Body = std::function<Expr(const Exprs&)>;

// The inputs of y = body(inputs), which is checked to run on them.
absl::StatusOr<std::vector<Tensor>> MakeUp(std::vector<inputs::Input> all, const Body& body,
                                           const inputs::Recipe& recipe) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  Request request = {.fetches = {"y"}};
  Exprs placeholders;
  for (inputs::Input& input : all) {
    input.feed = request.feeds.size();
    request.feeds.push_back(input.name);
    placeholders.push_back(Placeholder(input.name, input.spec.dtype, input.spec.shape));
  }
  Identity(body(placeholders)).Named("y");
  const Model model = Must(graph.ToModel());
  const Program program = Must(Prune(*Must(model.MainGraph()), request));
  for (inputs::Input& input : all)
    input.use = inputs::FindUses(*Must(model.MainGraph()), program)[*input.feed];

  GRAPHKIT_ASSIGN_OR_RETURN(const auto samples, inputs::Generator(program, all).Make(recipe));
  Feeds feeds;
  std::vector<Tensor> values;
  values.reserve(all.size());
  for (size_t i = 0; i < all.size(); ++i) values.push_back(feeds[all[i].name] = samples[i].value);
  GRAPHKIT_RETURN_IF_ERROR(Must(Session::Create(model)).Run(feeds, {"y"}).status());
  return values;
}

std::vector<Shape> ShapesFor(const std::vector<Shape>& declared, const Body& body,
                             const inputs::Recipe& recipe = {.sizes = {2, 5, 7}}) {
  std::vector<inputs::Input> all;
  all.reserve(declared.size());
  for (const Shape& shape : declared) all.push_back({Cat("x", all.size()), {kFloat32, shape}});
  std::vector<Shape> shapes;
  for (const Tensor& value : Must(MakeUp(all, body, recipe))) shapes.push_back(value.shape());
  return shapes;
}

TEST(Generator, KeepsSizesAlikeWhereTheyMustBeAndApartElsewhere) {
  const Body sum = [](const Exprs& x) { return x[0] + x[1]; };
  const Body joined = [](const Exprs& x) { return Concat({x[0], x[1]}, 1); };
  const inputs::Recipe apart = {.sizes = {2, 5}, .sizes_differ = true};
  EXPECT_THAT(ShapesFor({{-1, -1}, {-1, -1}}, sum), ElementsAre(Shape{2, 5}, Shape{2, 5}));
  EXPECT_THAT(ShapesFor({{-1, -1}, {-1, -1}}, sum, apart), ElementsAre(Shape{2, 5}, Shape{2, 5}));
  EXPECT_THAT(ShapesFor({{-1, -1}, {-1, -1}}, joined, apart),
              ElementsAre(Shape{2, 5}, Shape{2, 6}));
  EXPECT_THAT(ShapesFor({{43, 3}, {-1, 3}}, sum), ElementsAre(Shape{43, 3}, Shape{43, 3}));
  EXPECT_THAT(ShapesFor({{-1, -1}, {-1, -1}}, [](const Exprs& x) { return MatMul(x[0], x[1]); }),
              ElementsAre(Shape{2, 5}, Shape{5, 6}));
}

TEST(Generator, FindsTheSizesThatAModelNeeds) {
  const auto convolved = [](const Exprs& x) { return Conv2D(x[0], Random({11, 11, 3, 1})); };
  EXPECT_THAT(ShapesFor({{-1, -1, -1, -1}}, convolved), ElementsAre(Shape{2, 11, 12, 3}));
  const auto blocks = [](const Exprs& x) { return SpaceToDepth(x[0], 16); };
  EXPECT_THAT(ShapesFor({{-1, -1, -1, 1}}, blocks), ElementsAre(Shape{2, 16, 32, 1}));
  const auto dense = [](const Exprs& x) { return MatMul(x[0], Random({777, 2})); };
  EXPECT_THAT(ShapesFor({{-1, -1}}, dense), ElementsAre(Shape{2, 777}));
  EXPECT_THAT(ShapesFor({{-1, -1}}, dense, {}), ElementsAre(Shape{1, 777}));
  const auto flattened = [](const Exprs& x) {
    return MatMul(Reshape(x[0], Pack({Gather(ShapeOf(x[0]), 0), -1})), Random({121, 2}));
  };
  EXPECT_THAT(ShapesFor({{-1, -1, -1}}, flattened), ElementsAre(Shape{2, 11, 11}));
  EXPECT_THAT(ShapesFor({{-1, 4}}, [](const Exprs& x) { return Squeeze(x[0], {0}); }),
              ElementsAre(Shape{1, 4}));
}

TEST(Generator, FollowsWhatTheCallerChose) {
  const std::vector<Tensor> values =
      Must(MakeUp({{.name = "a", .spec = {kFloat32, {-1, -1}}, .value = Random({1, 9})},
                   {.name = "b", .spec = {kFloat32, {-1, -1}}, .range = inputs::Range(5, 6)}},
                  [](const Exprs& x) { return Sum(x[0]) + Sum(x[1]); }, {.sizes = {2, 5}}));
  EXPECT_EQ(values[1].shape(), (Shape{1, 9}));
  EXPECT_THAT(values[1].ToVector<float>(), Each(AllOf(Ge(5), Lt(6))));
}

TEST(Generator, TellsIdsMasksAndOtherIntegersApart) {
  const Spec tokens = {kInt32, {-1, -1}};
  const std::vector<Tensor> values = Must(MakeUp(
      {{"ids", tokens}, {"kept", tokens}, {"pixels", {kUInt8, {-1, -1, 1}}}},
      [](const Exprs& x) {
        return Gather(Random({50'000}), x[0]) * Cast(x[1], kFloat32) + Sum(Cast(x[2], kFloat32));
      },
      {.sizes = {4, 30}, .integers = {-8, 1000}, .rare_rows = {41'234, 50'000, -1}}));
  EXPECT_THAT(ToInts(values[0]), AllOf(Contains(41'234), Contains(49'999), Each(Lt(50'000))));
  EXPECT_THAT(ToInts(values[1]), AllOf(Contains(0), Contains(1), Each(Lt(2))));
  EXPECT_THAT(ToInts(values[2]), Contains(Ge(200)));
}

TEST(Generator, FollowsIdsThroughViewsButNotIntoSizes) {
  const std::vector<Tensor> values =
      Must(MakeUp({{"ids", {DType::kUInt32, {64}}}, {"sizes", {kInt32, {2}}}},
                  [](const Exprs& x) {
                    const Tensor table = Random({1000});
                    return Sum(Gather(table, CallOp("Bitcast", {x[0]}, {{"type", kInt32}}))) +
                           Sum(Gather(table, Fill(x[1], 7)));
                  },
                  {}));
  EXPECT_THAT(ToInts(values[0]), Contains(Ge(500)));
  EXPECT_THAT(ToInts(values[1]), Each(Lt(2)));
}

TEST(Generator, NamesWhatItCannotMakeUp) {
  const Body same = [](const Exprs& x) { return x[0]; };
  const Body raw = [](const Exprs& x) {
    return CallOp("DecodeRaw", {x[0]}, {{"out_type", kUInt8}});
  };
  EXPECT_THAT(MakeUp({{"text", {kString, {-1}}}}, raw, {}),
              FailsWith(HasSubstr(R"(input "text": the graph does not tell what its strings)")));
  EXPECT_THAT(MakeUp({{"x", {kFloat32, Shape::UnknownRank()}}}, same, {}),
              FailsWith(HasSubstr(R"(input "x": its shape is unknown)")));
}

}  // namespace
}  // namespace graphkit::test
