// A second format, to show that nothing but a frontend is needed to load, compare and report.
#include "graphkit/graph/formats/frontend.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/report/html.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// "toy", and then a line for each node: its name, its op and its inputs. The op `pair` has a number
// in their place, and is a constant that holds it twice.
class Toy final : public Frontend {
 public:
  bool Recognizes(absl::string_view content) const override {
    return absl::StartsWith(content, kMagic);
  }

  absl::Status Read(ModelParts& model, const LoadOptions& /*options*/) const override {
    Graph graph;
    graph.Retain(model.bytes.owner);
    for (const absl::string_view line :
         absl::StrSplit(model.bytes.view.substr(kMagic.size()), '\n', absl::SkipEmpty()))
      GRAPHKIT_RETURN_IF_ERROR(AddLine(absl::StrSplit(line, ' '), graph), model.name);
    model.format.kind = ModelKind::kMetaGraph;
    model.meta_graphs = {MakeMetaGraph(std::move(graph))};
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Write(const Model& model, Encoding /*encoding*/) const override {
    return std::string(model.binary());
  }

  const proto::OpDef* FindSignature(absl::string_view /*op*/) const override { return nullptr; }

  OpMeaning MeaningOf(absl::string_view op) const override {
    return {.can_be_fed = op == "input", .must_be_fed = op == "input", .is_constant = op == "pair"};
  }

  std::vector<NamedTensor> Inputs(const MetaGraph& meta) const override {
    std::vector<NamedTensor> inputs;
    for (const Node& node : meta.graph().nodes()) {
      if (node.op == "input") inputs.push_back({std::string(node.name), {DType::kFloat32, {2}}});
    }
    return inputs;
  }

 private:
  static constexpr absl::string_view kMagic = "toy\n";

  static absl::Status AddLine(const std::vector<absl::string_view>& words, Graph& graph) {
    Node node{.name = words.at(0), .op = words.at(1)};
    if (float x = 0; node.op == "pair" && absl::SimpleAtof(words.at(2), &x)) {
      SetAttr(graph, graph.Add(node), "value", Tensor::Of<float>({2}, {x, x}));
      return absl::OkStatus();
    }
    for (const absl::string_view input : absl::MakeSpan(words).subspan(2)) {
      GRAPHKIT_ASSIGN_OR_RETURN(node.inputs.emplace_back(), graph.FindTensor(input));
    }
    graph.Add(node);
    return absl::OkStatus();
  }
};

absl::StatusOr<Model> Parse(const std::string& content) {
  static const Frontend* const toy = new Toy;
  return graphkit::internal::Storage::Read({.name = "model", .bytes = Bytes::Own(content)},
                                           {toy, graphkit::internal::Frontends().back()}, {});
}

Model ToyModel(const std::string& lines) { return Must(Parse("toy\n" + lines)); }

constexpr const char* kScale = "x input\nw pair 2\ny times x w\n";

TEST(SecondFormat, IsToldFromTensorFlowsAndWrittenAsItWas) {
  EXPECT_EQ(Must(Serialize(ToyModel(kScale), Encoding::kBinary)), Cat("toy\n", kScale));
  EXPECT_EQ(Must(Parse(PlaceholderText("x"))).kind(), ModelKind::kGraphDef);
  EXPECT_THAT(Parse("toy\ny negate x\n"),
              FailsWith(AllOf(HasSubstr("model: "), HasSubstr("\"x\""))));
}

TEST(SecondFormat, IsSummarisedByItsOwnOps) {
  const Summary summary = Must(Summarize(ToyModel(kScale)));
  EXPECT_EQ(summary.ops, (OpCounts{{"input", 1}, {"pair", 1}, {"times", 1}}));
  EXPECT_EQ(summary.constants.elements, 2);
  ASSERT_EQ(summary.inputs.size(), 1);
  EXPECT_EQ(summary.inputs[0].name, "x");
  ASSERT_EQ(summary.outputs.size(), 1);
  EXPECT_EQ(summary.outputs[0].name, "y");
}

TEST(SecondFormat, IsComparedAndReported) {
  const Model a = ToyModel(kScale);
  EXPECT_THAT(Changes(a, ToyModel("w pair 2\nx input\ny times x w\n")), IsEmpty());
  EXPECT_THAT(Changes(a, ToyModel("x input\nw pair 3\ny times x w\n"), {.ignore_weights = true}),
              IsEmpty());

  const Model b = ToyModel("image input\nw pair 2\ny plus image w\n");
  EXPECT_THAT(Changes(a, b), ElementsAre("~y op: times -> plus", "x=>image"));
  const Diff diff = Must(Compare(a, b, {.list_pairs = true}));
  EXPECT_TRUE(diff.renames.at(0).breaks_callers);
  EXPECT_THAT(ToText(diff), HasSubstr("times -> plus"));
  EXPECT_THAT(Must(ToDot(diff, a, b)), HasSubstr("image"));
}

TEST(SecondFormat, HasNoneOfTensorFlowsNoise) {
  EXPECT_THAT(Changes(PlaceholderText("key_value_init1"), PlaceholderText("key_value_init2")),
              IsEmpty());
  EXPECT_THAT(Changes(ToyModel("key_value_init1 input"), ToyModel("key_value_init2 input")),
              ElementsAre("key_value_init1=>key_value_init2"));
}

}  // namespace
}  // namespace graphkit::test
