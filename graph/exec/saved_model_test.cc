// Models with variables, functions, control flow and tables, as TensorFlow saved them.
#include <thread>

#include "absl/strings/str_replace.h"
#include "graphkit/graph/exec/freeze.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/formats/tensorflow/checkpoint_writer.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;

const std::vector<SessionOptions> kModes = {{}, {.optimize = false}, {.mode = RunMode::kEager}};

Tensor Recorded(const fs::path& folder, const std::string& name) {
  return Must(LoadNpy(folder / (name + ".npy")));
}
Session Open(const fs::path& path, const SessionOptions& options = {}) {
  return Must(Session::Create(Must(Model::Load(path)), options));
}

struct RecordedRun {
  fs::path folder;
  std::string signature;
  std::string run;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  Feeds feeds() const {
    Feeds all;
    for (const std::string& key : inputs)
      all.emplace(key, Recorded(folder, Cat(run, "_in", all.size())));
    return all;
  }
  Tensor expected(size_t i) const { return Recorded(folder, Cat(run, "_out", i)); }
};

const std::vector<RecordedRun> kRuns = {
    {"testdata/saved/lstm", "serving_default", "run0", {"series"}, {"logits", "probabilities"}},
    {"testdata/saved/control_flow", "repeat", "run0", {"x", "steps"}, {"state", "total"}},
    {"testdata/saved/control_flow", "repeat", "run1", {"x", "steps"}, {"state", "total"}},
    {"testdata/saved/control_flow", "choose", "run2", {"x"}, {"y"}},
    {"testdata/saved/control_flow", "choose", "run3", {"x"}, {"y"}},
};

TEST(SavedModel, RunsAsInTensorFlow) {
  for (const RecordedRun& run : kRuns) {
    for (const SessionOptions& options : kModes) {
      const auto outputs = Must(Open(run.folder, options).RunSignature(run.signature, run.feeds()));
      for (size_t i = 0; i < run.outputs.size(); ++i)
        EXPECT_THAT(outputs.at(run.outputs[i]),
                    TensorNear(run.expected(i), {.rtol = 1e-4, .atol = 2e-5}));
    }
  }
}

TEST(SavedModel, FreezesToAGraphWithTheSameResults) {
  for (const RecordedRun& run : kRuns) {
    const Model model = Must(Model::Load(run.folder));
    const Signature signature = Must(model.meta_graphs()[0].FindSignature(run.signature));
    FreezeOptions options;
    for (const std::string& key : run.outputs)
      options.keep.push_back(signature.outputs.at(key).name);
    const Model frozen = Must(Freeze(model, options));
    for (const char* op : {"VarHandleOp", "ReadVariableOp", "StatefulPartitionedCall"})
      EXPECT_THAT(Must(Summarize(frozen)).all_ops, Not(Contains(Key(op))));

    Feeds feeds;
    for (const auto& [key, value] : run.feeds()) feeds[signature.inputs.at(key).name] = value;
    const std::vector<Tensor> results =
        Must(Must(Session::Create(frozen)).Run(feeds, options.keep));
    for (size_t i = 0; i < results.size(); ++i)
      EXPECT_THAT(results[i], TensorNear(run.expected(i), {.rtol = 1e-4, .atol = 2e-5}));
  }
}

TEST(SavedModel, ItsVariablesAreFusedAsConstantsAre) {
  std::vector<StepProfile> profile;
  Must(Open("testdata/checkpoints/two_shards/model.ckpt.meta")
           .Run({{"x", Recorded("testdata/checkpoints/two_shards", "run0_in0")}}, {"logits"},
                {.profile = &profile}));
  EXPECT_THAT(profile, Contains(Field(&StepProfile::op, HasSubstr("MatMul+"))));
  EXPECT_THAT(profile, Not(Contains(Field(&StepProfile::op, "read"))));
}

TEST(SavedModel, ThreadsShareALoop) {
  const RecordedRun& run = kRuns[0];
  const Session session = Open(run.folder, {.threads = 1});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const int64_t batch = 1 + thread % run.expected(0).dim(0);
      for (int repeat = 0; repeat < 5; ++repeat) {
        const auto outputs = Must(session.RunSignature(
            run.signature, {{"series", run.feeds().at("series").Slice(0, 0, batch)}}));
        EXPECT_THAT(outputs.at("logits"),
                    TensorNear(run.expected(0).Slice(0, 0, batch), {.rtol = 1e-4, .atol = 2e-5}));
      }
    });
  }
}

// It has a table from a vocabulary with CRLF, one from constants, and two from its checkpoint.
TEST(SavedModel, KeepsItsStateFromRunToRun) {
  const Feeds words = {{"words", Tensor::Of<std::string>({4}, {"a", "b", "cat", "dog"})}};
  for (const SessionOptions& options : kModes) {
    const Session session = Open("testdata/saved/stateful", options);
    auto found = Must(session.RunSignature("find", words));
    EXPECT_THAT(found["ids"].ToVector<int64_t>(), ElementsAre(1, 2, -1, -1));
    EXPECT_THAT(found["weights"].ToVector<float>(), ElementsAre(0.5, 0, 2, 103));
    EXPECT_THAT(found["count"].ToVector<int32_t>(), ElementsAre(10));

    Must(session.RunSignature("add", {{"word", Tensor::Scalar<std::string>("cat")}}));
    found = Must(session.RunSignature("find", words));
    EXPECT_THAT(found["ids"].ToVector<int64_t>(), ElementsAre(1, 2, 11, -1));
    EXPECT_THAT(found["count"].ToVector<int32_t>(), ElementsAre(11));
    EXPECT_THAT(session.RunSignature("add", {{"wrd", words.at("words")}}),
                FailsWith(HasSubstr(R"(did you mean "word")")));
  }
}

TEST(SavedModel, WithStateDoesNotFreeze) {
  const Model model = Must(Model::Load("testdata/saved/stateful"));
  const Signature find = Must(model.meta_graphs()[0].FindSignature("find"));
  EXPECT_THAT(Freeze(model, {.keep = {find.outputs.at("ids").name}}),
              FailsWith(HasSubstr("has state that a frozen graph cannot hold")));
}

TEST(SavedModel, ReadsNoFileButItsAssets) {
  const TempFolder folder;
  const std::string secret = folder.Write("secret.txt", "word\n");
  const Session session = Must(Session::Create(
      ModelOf(OpText("table", "HashTableV2", {},
                     {{"key_dtype", "type: DT_STRING"}, {"value_dtype", "type: DT_INT64"}}) +
              ConstText("path", Tensor::Scalar(secret)) + OpText("read", "ReadFile", {"path"}) +
              OpText("fill", "InitializeTableFromTextFileV2", {"table", "path"},
                     {{"key_index", "i: -2"}, {"value_index", "i: -1"}}))));
  EXPECT_THAT(session.Run({}, {}, {.targets = {"fill"}}),
              FailsWith(HasSubstr("is not among the model's assets")));
  EXPECT_THAT(session.Run({}, {"read"}), FailsWith(HasSubstr("there is no kernel")));
}

TEST(MetaGraph, RestoresShardsAndSlices) {
  for (const fs::path folder :
       {"testdata/checkpoints/partitioned", "testdata/checkpoints/two_shards"}) {
    const Feeds feeds = {{"x", Recorded(folder, "run0_in0")}};
    const Model frozen =
        Must(Freeze(Must(Model::Load(folder / "model.ckpt.meta")), {.keep = {"logits"}}));
    for (const SessionOptions& options : kModes) {
      for (const Session& session :
           {Open(folder / "model.ckpt.meta", options), Must(Session::Create(frozen, options))})
        EXPECT_THAT(Must(session.Run(feeds, {"logits"}))[0],
                    TensorNear(Recorded(folder, "run0_out0"), {.rtol = 1e-4, .atol = 2e-5}));
    }
  }
}

TEST(MetaGraph, AFaultInTheCheckpointNamesTheVariable) {
  const TempFolder folder;
  const fs::path copy = folder.CopyIn("testdata/checkpoints/two_shards", "model");
  const auto error = [&](const fs::path& checkpoint = {}) {
    return ErrorOf(Open(copy / "model.ckpt.meta", {.checkpoint = checkpoint})
                       .Run({{"x", Recorded(copy, "run0_in0")}}, {"logits"}));
  };
  std::map<std::string, Tensor> wrong;
  const Checkpoint original = Must(Checkpoint::Open(copy / "model.ckpt"));
  for (const auto& [key, spec] : original.tensors()) wrong[key] = Random({1, 1, 1});
  Must(WriteCheckpoint(wrong, folder.path() / "wrong"));
  EXPECT_THAT(
      error(folder.path() / "wrong"),
      AllOf(HasSubstr("variable \""), HasSubstr("but the checkpoint holds float32[1,1,1]")));
  Must(WriteCheckpoint({{"other", Random({1})}}, folder.path() / "absent"));
  EXPECT_THAT(error(folder.path() / "absent"),
              AllOf(HasSubstr("variable \""), HasSubstr("is not in the checkpoint")));

  const fs::path shard = copy / "model.ckpt.data-00001-of-00002";
  Must(WriteFile(shard, std::string(fs::file_size(shard), 'x')));
  EXPECT_THAT(error(), AllOf(HasSubstr("variable \""), HasSubstr("wrong checksum")));
  fs::remove(shard);
  EXPECT_THAT(error(),
              AllOf(HasSubstr("variable \""), HasSubstr("data-00001-of-00002: No such file")));
  fs::remove(copy / "model.ckpt.index");
  EXPECT_THAT(error(), AllOf(HasSubstr("variable \""), HasSubstr("no checkpoint holds it")));
}

std::string FunctionText(const std::string& name, const std::string& nodes,
                         const std::string& result, const std::string& more = "") {
  return Cat("library { function { signature { name: '", name,
             "' input_arg { name: 'x' type: DT_INT32 } ",
             "output_arg { name: 'y' type: DT_INT32 } } ",
             absl::StrReplaceAll(nodes, {{"node {", "node_def {"}}), " ret { key: 'y' value: '",
             result, "' } ", more, " } }\n");
}

// Text cannot have several libraries.
Session SessionOfFunctions(const std::string& functions, const std::string& nodes) {
  return Must(Session::Create(ModelOf(PlaceholderText("x", "DT_INT32") + nodes +
                                      absl::StrReplaceAll(functions, {{" }\nlibrary {", ""}}))));
}

TEST(Functions, RecurseAsFarAsTheLimit) {
  const std::string one = ConstText("one", Tensor::Scalar(1));
  const Session session = SessionOfFunctions(
      FunctionText("sum",
                   OpText("if", "If", {"x", "x"},
                          {{"Tout", "list { type: DT_INT32 }"},
                           {"then_branch", "func { name: 'more' }"},
                           {"else_branch", "func { name: 'same' }"}}),
                   "if:output:0") +
          FunctionText("more",
                       one + OpText("less", "Sub", {"x", "one:output:0"}) +
                           OpText("rest", "sum", {"less:z:0"}) +
                           OpText("all", "Add", {"x", "rest:y:0"}),
                       "all:z:0") +
          FunctionText("same", "", "x") +
          FunctionText("endless", OpText("again", "endless", {"x"}), "again:y:0"),
      OpText("y", "sum", {"x"}) + OpText("z", "endless", {"x"}));
  EXPECT_THAT(Must(session.Run({{"x", Tensor::Scalar(100)}}, {"y"}))[0],
              TensorEq(Tensor::Scalar(5050)));
  for (const char* fetch : {"y", "z"}) {
    const std::string error = ErrorOf(session.Run({{"x", Tensor::Scalar(-1)}}, {fetch}));
    EXPECT_THAT(error, HasSubstr("calls nest deeper than 200"));
    EXPECT_LT(error.size(), 1000);
  }
}

TEST(Functions, AreInlinedWhateverTheyAskAndShowTheirValues) {
  const Session session = SessionOfFunctions(
      FunctionText("f", OpText("twice", "Add", {"x", "x"}) + OpText("neg", "Neg", {"twice:z:0"}),
                   "neg:y:0",
                   "attr { key: '_noinline' value { b: true } } attr { key: '_XlaMustCompile' "
                   "value { b: true } }"),
      OpText("call", "f", {"x"}));
  std::vector<StepProfile> profile;
  const auto results =
      Must(session.Run({{"x", Tensor::Scalar(4)}}, {"call", "call/twice"}, {.profile = &profile}));
  EXPECT_THAT(results[0], TensorEq(Tensor::Scalar(-8)));
  EXPECT_THAT(results[1], TensorEq(Tensor::Scalar(8)));
  EXPECT_THAT(profile, ElementsAre(Field(&StepProfile::node, "call/twice"),
                                   Field(&StepProfile::node, "call/neg")));
  EXPECT_THAT(session.Run({}, {"call/twic"}), FailsWith(HasSubstr(R"(did you mean "call/twice")")));
}

TEST(Snapshot, OutlivesChangesToTheFiles) {
  const fs::path original = "testdata/tables/exported";
  const TempFolder folder;
  const fs::path copy = folder.CopyIn(original, "model");
  const Model model = Must(Model::Load(copy, {.snapshot = true}));
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(copy)) {
    if (file.is_regular_file()) fs::resize_file(file, 0);
  }
  EXPECT_THAT(model, EqualsGraph(Must(Model::Load(original))));
}

}  // namespace
}  // namespace graphkit::test
