// What a model keeps on its way through a GraphBuilder.
#include "graphkit/graph/builder/builder.h"
#include "graphkit/graph/diff/diff.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/proto/meta_graph.pb.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Not;

Model Load(const fs::path& path) { return Must(Model::Load(path)); }
Session Open(const fs::path& path) { return Must(Session::Create(Load(path))); }

Signature ServingSignature(const Model& model) {
  return Must(Must(model.MainGraph())->FindSignature("serving_default"));
}

class ImportedModels : public ::testing::Test {
 protected:
  fs::path Save(const std::string& name, const SaveOptions& options = {}) {
    Must(graph_.Save(folder_.path() / name, options));
    return folder_.path() / name;
  }

  TempFolder folder_;
  GraphBuilder graph_;
  GraphScope scope_{graph_};
};

TEST_F(ImportedModels, KeepWeightsAndSignatures) {
  const Model original = Load("testdata/saved/lstm");
  const std::string input = ServingSignature(original).inputs.begin()->first;
  const Feeds feeds = {{input, Must(LoadNpy("testdata/saved/lstm/run0_in0.npy"))}};
  const Tensor expected = Must(LoadNpy("testdata/saved/lstm/run0_out0.npy"));
  Must(graph_.Import(original));
  const fs::path whole = Save("whole");
  const size_t before = graph_.NodeNames().size();
  Must(graph_.Prune());
  EXPECT_LT(graph_.NodeNames().size(), before);

  for (const Session& session : {Must(graph_.CreateSession()), Open(whole), Open(Save("pruned")),
                                 Open(Save("m.meta", {.kind = ModelKind::kMetaGraph}))}) {
    EXPECT_THAT(Must(session.RunSignature("serving_default", feeds)).begin()->second,
                TensorNear(expected, {.rtol = 1e-4, .atol = 1e-5}));
  }
  EXPECT_THAT(Changes(original, Load(whole), {.scope = DiffOptions::Scope::kSignatures}),
              IsEmpty());
}

TEST_F(ImportedModels, KeepTablesAssetsAndTheInitOp) {
  const fs::path source = folder_.CopyIn("testdata/saved/stateful", "source");
  Must(graph_.Import(Load(source), {.prefix = "net"}));
  fs::remove_all(source);
  Must(graph_.Prune());
  const Feeds words = {{"words", Tensor::Of<std::string>({4}, {"a", "b", "cat", "dog"})}};
  auto found = Must(Open(Save("imported")).RunSignature("find", words));
  EXPECT_THAT(found["ids"].ToVector<int64_t>(), ElementsAre(1, 2, -1, -1));
  EXPECT_THAT(found["weights"].ToVector<float>(), ElementsAre(0.5, 0, 2, 103));

  const Session session = Must(graph_.CreateSession());
  Must(session.RunSignature("add", {{"word", Tensor::Scalar<std::string>("cat")}}));
  found = Must(Open(Save("changed", {.session = &session})).RunSignature("find", words));
  EXPECT_THAT(found["ids"].ToVector<int64_t>(), ElementsAre(1, 2, 11, -1));
  EXPECT_THAT(found["weights"].ToVector<float>(), ElementsAre(0.5, 0, 1.5, 103));
  EXPECT_THAT(found["count"].ToVector<int32_t>(), ElementsAre(11));
}

TEST_F(ImportedModels, KeepPartitionedVariablesBesideNewOnes) {
  const fs::path source = "testdata/checkpoints/partitioned";
  Must(graph_.Import(Load(source / "model.ckpt.meta")));
  const Variable zero(0.0);
  graph_.AddSignature("f", {{"x", graph_.Find("x")}}, {{"y", graph_.Find("logits") + zero}});
  EXPECT_THAT(
      Must(Open(Save("m")).RunSignature("f", {{"x", Must(LoadNpy(source / "run0_in0.npy"))}}))["y"],
      TensorNear(Must(LoadNpy(source / "run0_out0.npy")), {.rtol = 1e-4, .atol = 1e-5}));
}

// y = x * w, saved with that weight.
fs::path SaveScaling(const fs::path& folder, double weight) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr x = Placeholder("x", DType::kFloat32, {});
  graph.AddSignature("serving_default", {{"in", x}},
                     {{"out", (x * Variable(weight, {.name = "w"})).Named("y")}});
  Must(graph.Save(folder));
  return folder;
}

TEST_F(ImportedModels, DoNotShareVariablesOfOneName) {
  Must(graph_.Import(Load(SaveScaling(folder_.path() / "2", 2))));
  Must(graph_.Import(Load(SaveScaling(folder_.path() / "3", 3))));
  Must(graph_.Import(Load(SaveScaling(folder_.path() / "5", 5)), {.prefix = "p"}));
  const Session session = Open(Save("all"));
  for (const auto& [key, y] :
       {std::pair{"serving_default", 2}, {"serving_default_1", 3}, {"p/serving_default", 5}}) {
    EXPECT_THAT(
        Must(session.RunSignature(key, {{"in", Tensor::Scalar(1.0F)}}))["out"].ToVector<float>(),
        ElementsAre(y));
  }
}

TEST_F(ImportedModels, TakeTheInputsOfWhatIsMappedIn) {
  const Expr raw = Placeholder("raw", DType::kInt32, {});
  Must(graph_.Import(Load(SaveScaling(folder_.path() / "2", 2)),
                     {.inputs = {{"x", Cast(raw, DType::kFloat32) + 1}}}));
  Must(graph_.Prune());
  const fs::path saved = Save("m");
  EXPECT_EQ(ServingSignature(Load(saved)).inputs.at("in").spec.dtype, DType::kInt32);
  EXPECT_THAT(Must(Open(saved).RunSignature("serving_default", {{"in", Tensor::Scalar(4)}}))["out"]
                  .ToVector<float>(),
              ElementsAre(10));
}

TEST_F(ImportedModels, KeepTagsMethodsAndSparseTensors) {
  const Model original = ModelOf(Cat(
      "meta_info_def { tags: ['serve', 'gpu'] } graph_def { ", PlaceholderText("i", "DT_INT64"),
      PlaceholderText("v"), PlaceholderText("s", "DT_INT64"),
      "} signature_def { key: 'f' value { method_name: 'classify' inputs { key: 'x' value { dtype: "
      "DT_FLOAT coo_sparse { indices_tensor_name: 'i:0' values_tensor_name: 'v:0' "
      "dense_shape_tensor_name: 's:0' } } } } } collection_def { key: 'mine' value { node_list { "
      "value: 'v:0' } } }"));
  Must(graph_.Import(original));
  Must(graph_.Import(original, {.prefix = "p"}));
  const proto::MetaGraphDef meta = Must(graph_.ToMetaGraphDef());
  EXPECT_THAT(meta.meta_info_def().tags(), ElementsAre("gpu", "serve"));
  EXPECT_THAT(meta.collection_def().at("mine").node_list().value(), ElementsAre("v:0", "p/v:0"));
  const proto::SignatureDef& second = meta.signature_def().at("p/f");
  EXPECT_EQ(second.method_name(), "classify");
  EXPECT_EQ(second.inputs().at("x").coo_sparse().values_tensor_name(), "p/v:0");
}

TEST_F(ImportedModels, AreNotSavedWithoutTheirWeights) {
  const fs::path source = folder_.CopyIn("testdata/saved/lstm", "source");
  fs::remove_all(source / "variables");
  Must(graph_.Import(Load(source)));
  EXPECT_THAT(graph_.Save(folder_.path() / "m"), FailsWith(HasSubstr("has no value")));
  EXPECT_FALSE(fs::exists(folder_.path() / "m"));
}

TEST_F(ImportedModels, LoseTheirHeadToWhatIsKept) {
  Must(graph_.Import(Load("testdata/tables/exported")));
  Must(graph_.Prune({graph_.Find("serving_default_words")}));
  EXPECT_THAT(graph_.NodeNames(), ElementsAre("serving_default_words"));
  EXPECT_THAT(Load(Save("m")).meta_graphs()[0].signatures(), Not(Contains(Key("serving_default"))));
}

TEST_F(ImportedModels, AreNotPrunedToNothing) {
  Must(graph_.Import(Load("testdata/tables/exported"), {.signatures = false}));
  EXPECT_THAT(graph_.Prune(), FailsWith(HasSubstr("would remove every node")));
  EXPECT_THAT(graph_.NodeNames(), Contains("hash_table"));
  // The tables go, and what would have filled them goes too.
  Must(graph_.Prune({graph_.Find("serving_default_words")}));
  EXPECT_THAT(graph_.NodeNames(), ElementsAre("serving_default_words"));
  EXPECT_THAT(Load(Save("m")).meta_graphs()[0].signatures(), Not(Contains(Key("serving_default"))));
}

}  // namespace
}  // namespace graphkit::test
