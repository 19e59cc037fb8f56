#include "graphkit/graph/model/model.h"

#include <random>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/detect_format.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/proto/meta_graph.pb.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string Canonical(const Model& model) {
  const auto message = NewMessage(model.kind());
  GRAPHKIT_CHECK(ParseBinary(model.binary(), *message));
  return SerializeBinary(*message);
}

TEST(Model, KindAndEncodingComeFromContentAndSurviveConversion) {
  for (const auto& [path, kind] :
       {std::pair{"testdata/frozen/mobilenet/frozen.pb", ModelKind::kGraphDef},
        {"testdata/checkpoints/two_shards/model.ckpt.meta", ModelKind::kMetaGraph},
        {"testdata/tables/exported/saved_model.pb", ModelKind::kSavedModel}}) {
    const Model binary = ModelOf(Contents(path));
    const Model text =
        ModelOf("\xef\xbb\xbf# A comment\r\n" + Must(Serialize(binary, Encoding::kText)));
    EXPECT_EQ(binary.kind(), kind);
    EXPECT_EQ(text.kind(), kind);
    EXPECT_EQ(binary.encoding(), Encoding::kBinary);
    EXPECT_EQ(text.encoding(), Encoding::kText);
    EXPECT_TRUE(Canonical(text) == Canonical(binary)) << path;
  }
}

TEST(Model, KnowsKindsWithoutTheirUsualFields) {
  const std::string graph = "graph_def { " + OpText("n", "NoOp") + "}";
  for (const auto& [text, kind] :
       {std::pair<std::string, ModelKind>{"versions { producer: 1 }", ModelKind::kGraphDef},
        {"library { function { signature { name: 'f' } } }", ModelKind::kGraphDef},
        {graph, ModelKind::kMetaGraph},
        {"meta_info_def { tags: 'a' } graph_def { versions {} }", ModelKind::kMetaGraph},
        {"meta_graphs { " + graph + " }", ModelKind::kSavedModel}}) {
    EXPECT_EQ(ModelOf(std::string(ModelOf(text).binary())).kind(), kind) << text;
  }
}

TEST(Model, SaysWhyItCannotLoad) {
  const auto error = [](const std::string& content) {
    return ErrorOf(Model::Parse(content, "m.pb"));
  };
  EXPECT_EQ(error(""), "m.pb: the file is empty");
  EXPECT_THAT(error("<node>"), HasSubstr("not a GraphDef, a MetaGraph or a SavedModel"));
  EXPECT_THAT(error("node {\n  name 'x' }"), StartsWith("m.pb: line 2, column 8: "));
  EXPECT_EQ(error(OpText("x", "A") + OpText("x", "B")), R"(m.pb: two nodes are named "x")");
  EXPECT_EQ(error("node { op: 'A' }"), "m.pb: node number 1 has no name");
  EXPECT_THAT(error(Contents("testdata/frozen/mobilenet/frozen.pb").substr(0, 1000)),
              StartsWith("m.pb: cut off"));
  EXPECT_THAT(error(DelimitedField(9, "\x01")), HasSubstr("not a TensorFlow model"));
  EXPECT_THAT(Model::Load("absent.pb"), FailsWith("absent.pb: No such file or directory"));
  EXPECT_THAT(Model::Load("testdata"), FailsWith(HasSubstr("no saved_model.pb")));
}

TEST(Model, RefusesDeepNestingInKnownAndUnknownFields) {
  for (const char* level : {"attr { key: 'f' value { func { ", "novel { "}) {
    std::string text = "node { name: 'n' ";
    for (int i = 0; i < 100'000; ++i) text += level;
    EXPECT_THAT(Model::Parse(text), FailsWith(HasSubstr("too deep")));
  }
}

TEST(Model, DamagedBytesGiveAnErrorOrAModel) {
  const std::string whole = Contents("testdata/tables/exported/saved_model.pb");
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const absl::StatusOr<Model> model = Model::Parse(bytes, "m.pb");
    const absl::Status status = model.ok() ? Summarize(*model).status() : model.status();
    if (status.ok()) continue;
    EXPECT_THAT(std::string(status.message()), StartsWith("m.pb: "));
    ++refused;
  }
  EXPECT_GT(refused, 0);
}

TEST(Model, NeverDropsUnknownFieldsSilently) {
  const std::string bytes = DelimitedField(
      1, DelimitedField(1, "n") + DelimitedField(2, "NoOp") + DelimitedField(15, "new"));
  EXPECT_EQ(Must(Serialize(ModelOf(bytes), Encoding::kBinary)), bytes);
  EXPECT_THAT(Serialize(ModelOf(bytes), Encoding::kText),
              FailsWith(HasSubstr("node[0].<field 15>")));

  const Model text = ModelOf(OpText("n", "NoOp", {}, {}, "novel { x: 1 }"));
  EXPECT_THAT(text.skipped_field(), AllOf(HasSubstr("line 1"), HasSubstr("novel")));
  EXPECT_THAT(Serialize(text, Encoding::kBinary), FailsWith(HasSubstr("would lose")));
}

TEST(Model, ReadsAnyWithTensorFlowsTypeUrl) {
  const Model model =
      ModelOf(R"pb(meta_info_def {
                     any_info {
                       [type.googleapis.com/tensorflow.AssetFileDef] { filename: "v" }
                     }
                   })pb");
  const auto& any = model.meta_graphs()[0].header().meta_info_def().any_info();
  EXPECT_EQ(any.type_url(), "type.googleapis.com/tensorflow.AssetFileDef");
  EXPECT_EQ(any.value(), DelimitedField(2, "v"));
}

TEST(Model, ChoosesAMetaGraphByTags) {
  const auto tagged = [](const std::string& tags) {
    return "meta_graphs { meta_info_def { tags: [" + tags + "] } }";
  };
  const std::string text = tagged("'train'") + tagged("'serve', 'gpu'") + tagged("'serve'");
  EXPECT_THAT(Must(ModelOf(text).MainGraph())->tags(), ElementsAre("serve"));
  EXPECT_THAT(Must(Must(Model::Parse(text, "m", {.tags = {"gpu", "serve"}})).MainGraph())->tags(),
              ElementsAre("gpu", "serve"));
  EXPECT_THAT(Model::Parse(text, "m", {.tags = {"eval"}}),
              FailsWith(HasSubstr(R"(has "train", "gpu,serve", "serve")")));
  EXPECT_THAT(ModelOf(tagged("'a'") + tagged("'b'")).MainGraph(),
              FailsWith(HasSubstr("choose a meta graph")));
}

TEST(Model, TakesMessages) {
  proto::GraphDef graph;
  graph.add_node()->set_name("n");
  EXPECT_EQ(Must(Model::FromProto(graph)).meta_graphs()[0].graph().Find("n"), 0);
  EXPECT_THAT(Model::FromProto(graph.node(0)), FailsWith(HasSubstr("NodeDef is not a model")));
}

TEST(StoredTensor, DecodesEveryEncoding) {
  const auto decode = [](const std::string& text) {
    proto::TensorProto tensor;
    Must(ParseText(text + " tensor_shape { dim { size: 3 } }", tensor));
    const absl::StatusOr<StoredTensor> constant =
        StoredTensor::Decode(Bytes::Own(SerializeBinary(tensor)));
    return constant.ok() ? ToString(Must(constant->Expand())) : ErrorOf(constant);
  };
  EXPECT_EQ(decode("dtype: DT_INT8 int_val: [1, -2]"), "int8[3] {1, -2, -2}");
  EXPECT_EQ(decode("dtype: DT_DOUBLE"), "float64[3] {0, 0, 0}");
  EXPECT_EQ(decode("dtype: DT_HALF half_val: 15360"), "float16[3] {1, 1, 1}");
  EXPECT_EQ(decode("dtype: DT_COMPLEX64 scomplex_val: [1, -2]"), "complex64[3] {1-2j, 1-2j, 1-2j}");
  EXPECT_EQ(decode("dtype: DT_QUINT8 int_val: 200"), "quint8[3] {200, 200, 200}");
  EXPECT_EQ(decode(R"(dtype: DT_BOOL tensor_content: "\000\001\002")"),
            "bool[3] {false, true, true}");
  EXPECT_EQ(decode(R"(dtype: DT_STRING tensor_content: "\001\000\002abc")"),
            R"(string[3] {"a", "", "bc"})");
  EXPECT_EQ(decode("dtype: DT_FLOAT tensor_content: 'abcd'"),
            "a float32[3] takes 12 bytes, but its content has 4");
}

TEST(Summary, CountsWithoutExpanding) {
  const std::string huge =
      "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1099511627776 } } float_val: 1 }";
  const Summary summary =
      Must(Summarize(ModelOf(PlaceholderText("x") + OpText("c", "Const", {}, {{"value", huge}}) +
                             OpText("y", "Mul", {"x", "c"}) + OpText("z", "Mul", {"x", "gone"}) +
                             OpText("init", "NoOp"))));
  EXPECT_EQ(summary.nodes, 5);
  EXPECT_EQ(summary.ops, (OpCounts{{"Const", 1}, {"Mul", 2}, {"NoOp", 1}, {"Placeholder", 1}}));
  EXPECT_EQ(summary.constants.bytes, int64_t{4} << 40);
  ASSERT_EQ(summary.outputs.size(), 2);
  EXPECT_EQ(summary.outputs[1].name, "z");
}

TEST(Summary, AScalarPlaceholderOfAnOldGraphHasAnyShape) {
  const std::string x =
      OpText("x", "Placeholder", {}, {{"dtype", "type: DT_FLOAT"}, {"shape", "shape {}"}});
  EXPECT_EQ(ToString(Must(Summarize(ModelOf(x + "versions { producer: 21 }"))).inputs[0].spec),
            "float32[...]");
  EXPECT_EQ(ToString(Must(Summarize(ModelOf(x + "versions { producer: 22 }"))).inputs[0].spec),
            "float32[]");
}

}  // namespace
}  // namespace graphkit::test
