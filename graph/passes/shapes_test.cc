#include "graphkit/graph/passes/shapes.h"

#include <random>

#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/testing/internal/recorded_cases.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

// Forgets a random part of what is known of a tensor.
Known Blur(const Tensor& value, std::mt19937& random) {
  Spec spec = value.spec();
  Dims dims = spec.shape.dims();
  for (int64_t& size : dims) size = random() % 3 == 0 ? Shape::kUnknownDim : size;
  switch (IsHandle(spec.dtype) ? 0 : random() % 5) {
    case 0:
    case 1:
      return {.tensor = value};
    case 2:
      return KnownSpec(spec);
    case 3:
      return KnownSpec({spec.dtype, dims});
    default:
      return KnownSpec({spec.dtype, Shape::UnknownRank()});
  }
}

void CheckBlurred(const Call& call, absl::Span<const Tensor> inputs,
                  absl::Span<const Tensor> outputs, std::mt19937& random) {
  std::vector<Known> blurred;
  std::vector<const Known*> refs;
  blurred.reserve(inputs.size());
  std::string given;
  for (const Tensor& input : inputs) {
    refs.push_back(&blurred.emplace_back(Blur(input, random)));
    given += Cat(" ", blurred.back().tensor);
  }
  const absl::StatusOr<Knowns> inferred = InferOutputs(call, refs);
  ASSERT_TRUE(inferred.ok()) << call.name << given << ": " << inferred.status();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Spec& spec = (*inferred)[i].spec();
    ASSERT_TRUE(spec.dtype == outputs[i].dtype() && spec.shape.Admits(outputs[i].shape()))
        << call.name << given << " gave " << ToString(spec) << " for "
        << ToString(outputs[i].spec());
  }
}

// With less known, a rule may say less; but it must not fail, or say anything false.
TEST(Shapes, RulesStayRightWhateverIsUnknown) {
  std::mt19937 random(1);
  int checked = 0;
  for (const RecordedCase& c : RecordedCases()) {
    SCOPED_TRACE(c.name);
    const MetaGraph& meta = c.model.meta_graphs()[0];
    const Graph& graph = meta.graph();
    if (c.fails || graph.size() > 12) continue;
    const std::vector<Knowns> known = InferShapes(meta, graph);
    const Session session = Must(Session::Create(c.model, {.mode = RunMode::kEager}));
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph.node(id);
      const Op* op = FindOp(node.op);
      if (op == nullptr || op->effect != Effect::kNone || node.inputs.empty() ||
          node.op == "PlaceholderWithDefault")
        continue;
      std::vector<std::string> names;
      for (const Endpoint input : node.inputs) names.push_back(graph.TensorName(input));
      for (int32_t port = 0; port < std::ssize(known[id]); ++port)
        names.push_back(graph.TensorName({id, port}));
      const absl::StatusOr<std::vector<Tensor>> values = session.Run(c.feeds, names);
      if (!values.ok()) continue;  // It is in a loop, or in a branch that is not taken.
      const auto inputs = absl::MakeSpan(*values).first(node.inputs.size());
      DTypes dtypes;
      for (const Tensor& input : inputs) dtypes.push_back(input.dtype());
      const Call call = Must(BindKernel(graph, node, dtypes));
      for (int trial = 0; trial < 12 && !HasFatalFailure(); ++trial, ++checked)
        CheckBlurred(call, inputs, absl::MakeSpan(*values).subspan(inputs.size()), random);
    }
  }
  EXPECT_GT(checked, 5000);
}

TEST(Shapes, OfWholeGraphsAdmitWhatTheyCompute) {
  for (const RecordedCase& c : RecordedCases()) {
    const MetaGraph& meta = c.model.meta_graphs()[0];
    const std::vector<Knowns> known = InferShapes(meta, meta.graph());
    for (size_t i = 0; i < c.expected.size(); ++i) {
      const auto [id, port] = Must(meta.graph().FindTensor(c.fetches[i]));
      ASSERT_LT(port, std::ssize(known[id])) << c.name;
      const Spec& spec = known[id][port].spec();
      EXPECT_EQ(StorageType(Dereferenced(spec.dtype)), c.expected[i].dtype()) << c.name;
      EXPECT_TRUE(IsReference(spec.dtype) || spec.shape.Admits(c.expected[i].shape()))
          << c.name << ": " << ToString(spec);
    }
  }
}

TEST(Shapes, FollowAnUnknownBatchThroughModelsAndCalls) {
  for (const auto& [path, output, expected] :
       {std::tuple{"testdata/frozen/mobilenet/frozen.pb", "Identity", "float32[?,7]"},
        {"testdata/tables/exported", "StatefulPartitionedCall", "float32[?,4]"}}) {
    const Model model = Must(Model::Load(path));
    const MetaGraph& meta = model.meta_graphs()[0];
    EXPECT_EQ(ToString(InferShapes(meta, meta.graph())[meta.graph().Find(output)][0].spec()),
              expected);
  }
}

// Each function calls the one before it twice, so the calls come to 2^40.
TEST(InferShapes, VisitsAFunctionOnceForEachSetOfShapes) {
  const auto function = [](int level, const std::string& op, const std::string& output) {
    return Cat("function { signature { name: 'f", level, "' input_arg { name: 'x' type: DT_FLOAT }",
               " output_arg { name: 'y' type: DT_FLOAT } } node_def { name: 'a' op: '", op,
               "' input: 'x' } node_def { name: 'b' op: '", op, "' input: 'a:", output,
               ":0' } ret { key: 'y' value: 'b:", output, ":0' } }");
  };
  std::string library = function(0, "Relu", "activations");
  for (int level = 1; level <= 40; ++level) library += function(level, Cat("f", level - 1), "y");
  const Model model = ModelOf(Cat(
      ConstText("small", Random({5, 200})), ConstText("large", Random({7, 200})),
      OpText("y", "f40", {"small"}), OpText("z", "f40", {"large"}), "library { ", library, " }"));
  const MetaGraph& meta = model.meta_graphs()[0];
  const std::vector<Knowns> known = InferShapes(meta, meta.graph());
  EXPECT_EQ(ToString(known[meta.graph().Find("y")][0].spec()), "float32[5,200]");
  EXPECT_EQ(ToString(known[meta.graph().Find("z")][0].spec()), "float32[7,200]");
}

}  // namespace
}  // namespace graphkit::test
