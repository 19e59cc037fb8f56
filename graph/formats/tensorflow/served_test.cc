// What DiffOptions::Scope::kServed leaves out, and above all what it must not.
#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/exec/freeze.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

const DiffOptions kServed = {.scope = DiffOptions::Scope::kServed};
const DiffOptions kNameless = {.ignore_names = true, .scope = DiffOptions::Scope::kServed};

Model Frozen(const Model& model) {
  FreezeOptions options;
  for (const auto& [key, output] : Must(FindInterface(*Must(model.MainGraph()), "")).outputs)
    options.keep.push_back(output.name);
  return Must(Freeze(model, options));
}

// With the first element of one variable changed.
Model Nudged(const Model& model, const std::string& key) {
  const Checkpoint checkpoint = *Must(model.OpenCheckpoint());
  std::map<std::string, graphkit::internal::LazyTensor> tensors;
  for (const auto& [name, spec] : checkpoint.tensors()) {
    tensors[name] = {spec, [checkpoint, name = name, key]() -> absl::StatusOr<Tensor> {
                       Tensor value = Must(Must(Must(checkpoint.Read(name)).Expand()).Clone());
                       if (name != key) return value;
                       if (value.dtype() == DType::kString) {
                         value.mutable_data<std::string>()[0] += "!";
                       } else if (value.dtype() == DType::kFloat32) {
                         value.mutable_data<float>()[0] += 3;
                       } else {
                         value.mutable_bytes()[0] ^= std::byte{1};
                       }
                       return value;
                     }};
  }
  return graphkit::internal::Storage::Attach(
      model, graphkit::internal::Storage::CheckpointOf(tensors), Must(model.ReadAssets()));
}

TEST(Served, ASavedModelEqualsItsFrozenGraph) {
  const Model saved = Must(Model::Load("testdata/keras/dense"));
  const Model frozen = Frozen(saved);
  EXPECT_TRUE(Must(Compare(saved, frozen, kNameless)).equal());
  const Diff whole = Must(Compare(saved, frozen));
  EXPECT_FALSE(whole.equal());
  EXPECT_THAT(ToText(whole), HasSubstr("they differ as files, but serve the same computation"));

  const Model other = Nudged(saved, "variables/0/.ATTRIBUTES/VARIABLE_VALUE");
  EXPECT_FALSE(Must(Compare(other, frozen, kNameless)).equal());
  EXPECT_THAT(ToText(Must(Compare(other, frozen))),
              HasSubstr("in what they serve, the same graph; 1 of"));
}

TEST(Served, EveryStoredValueThatASignatureUsesCounts) {
  int checked = 0;
  for (const char* path : {"testdata/saved/stateful", "testdata/saved/control_flow"}) {
    const Model model = Must(Model::Load(path));
    EXPECT_THAT(Changes(model, Nudged(model, "no such key"), kServed), IsEmpty()) << path;
    const Checkpoint checkpoint = *Must(model.OpenCheckpoint());
    for (const auto& [key, spec] : checkpoint.tensors()) {
      if (key == Checkpoint::kObjectGraphKey || spec.shape.num_elements() == 0) continue;
      EXPECT_THAT(Changes(model, Nudged(model, key), kServed), Not(IsEmpty()))
          << path << " " << key;
      ++checked;
    }
  }
  EXPECT_GT(checked, 2);
}

// Keras 3 stores each weight twice, and serves one copy. Running tells which.
TEST(Served, DiffersExactlyWhereTheOutputsDo) {
  const Model model = Must(Model::Load("testdata/saved/lstm"));
  const Checkpoint checkpoint = *Must(model.OpenCheckpoint());
  int differing = 0;
  for (const auto& [key, spec] : checkpoint.tensors()) {
    if (spec.dtype != DType::kFloat32) continue;
    const Model other = Nudged(model, key);
    const bool differs = Must(CompareRuns(model, other, {.trace = false})).run->outputs_differ();
    EXPECT_EQ(!Must(Compare(model, other, kServed)).equal(), differs) << key;
    differing += differs ? 1 : 0;
  }
  EXPECT_GE(differing, 5);
}

TEST(Served, AnAssetThatFillsATableCounts) {
  const Model model = Must(Model::Load("testdata/tables/exported"));
  EXPECT_THAT(Changes(model, Must(Model::Load("testdata/tables/exported_elsewhere")), kServed),
              IsEmpty());
  std::map<std::string, Bytes> assets = Must(model.ReadAssets());
  assets.begin()->second = Bytes::Own(Cat(assets.begin()->second.view, "\nmore"));
  EXPECT_THAT(
      Changes(model,
              graphkit::internal::Storage::Attach(model, Must(model.OpenCheckpoint()), assets),
              kServed),
      Not(IsEmpty()));
}

TEST(Served, DropsIdentitiesAndKeepsWhatTheyWaitFor) {
  const std::string start = PlaceholderText("x") + PlaceholderText("ok", "DT_BOOL");
  const auto model = [&](const std::string& more, const std::string& input) {
    return start + more + OpText("y", "Neg", {input});
  };
  const std::string plain = model("", "x");
  const std::string check = OpText("check", "Assert", {"ok", "x"});
  EXPECT_THAT(
      Changes(plain,
              model(OpText("i", "Identity", {"x"}) + OpText("n", "IdentityN", {"ok", "i"}), "n:1"),
              kServed),
      IsEmpty());
  const std::string checked = model(check + OpText("i", "Identity", {"x", "^check"}), "i");
  EXPECT_THAT(Changes(plain, checked, kServed), Not(IsEmpty()));
  EXPECT_THAT(Changes(checked,
                      model(check + OpText("all", "NoOp", {"^check"}) +
                                OpText("i", "Identity", {"x", "^all"}),
                            "i"),
                      kServed),
              IsEmpty());
  // An IdentityN waits for all of its inputs.
  const std::string write = OpText("v", "VariableV2") + OpText("add", "AssignAdd", {"v", "x"});
  EXPECT_THAT(Changes(plain, model(write + OpText("n", "IdentityN", {"add", "x"}), "n:1"), kServed),
              Not(IsEmpty()));
}

TEST(Served, KeepsTheSideOfASwitchThatANodeWaitsFor) {
  const auto model = [](const std::string& side) {
    return PlaceholderText("p", "DT_BOOL") + OpText("s", "Switch", {"p", "p"}) +
           OpText("pivot", "Identity", {side}) + PlaceholderText("x") +
           OpText("y", "Neg", {"x", "^pivot"});
  };
  EXPECT_THAT(Changes(model("s:0"), model("s:1"), kNameless), Not(IsEmpty()));
}

TEST(Served, WithoutACheckpointTheInitialValuesCount) {
  const auto model = [](float value, const std::string& word) {
    return OpText("v", "VariableV2") + ConstText("start", Tensor::Scalar(value)) +
           OpText("set", "Assign", {"v", "start"}) + OpText("t", "HashTableV2") +
           ConstText("keys", Tensor::Scalar(word)) +
           OpText("fill", "InitializeTableV2", {"t", "keys", "start"}) +
           PlaceholderText("x", "DT_STRING") + OpText("y", "LookupTableFindV2", {"t", "x", "v"});
  };
  EXPECT_THAT(Changes(model(1, "a"), model(2, "a"), kServed), Not(IsEmpty()));
  EXPECT_THAT(Changes(model(1, "a"), model(1, "b"), kServed), Not(IsEmpty()));
}

TEST(Served, KeepsWhichInputOfAMergeWaitsForWhichSide) {
  const auto model = [](const std::string& first, const std::string& second) {
    return PlaceholderText("p", "DT_BOOL") + OpText("s", "Switch", {"p", "p"}) +
           OpText("no", "Identity", {"s:0"}) + OpText("yes", "Identity", {"s:1"}) +
           PlaceholderText("x") + OpText("minus", "Neg", {"x"}) +
           OpText("a", "Identity", {"x", first}) + OpText("b", "Identity", {"minus", second}) +
           OpText("y", "Merge", {"a", "b"});
  };
  EXPECT_THAT(Changes(model("^yes", "^no"), model("^no", "^yes"), kServed), Not(IsEmpty()));
}

TEST(Served, FindsWhatFillsATableThroughAnIdentityOrASharedName) {
  const AttrTexts shared = {{"shared_name", "s: 'words'"}};
  for (const std::string& way :
       {OpText("other", "Identity", {"t"}), OpText("other", "HashTableV2", {}, shared)}) {
    const auto model = [&](const std::string& word) {
      return OpText("t", "HashTableV2", {}, shared) + way +
             ConstText("keys", Tensor::Scalar(word)) +
             OpText("fill", "InitializeTableV2", {"other", "keys", "keys"}) +
             PlaceholderText("x", "DT_STRING") + OpText("y", "LookupTableFindV2", {"t", "x", "x"});
    };
    EXPECT_THAT(Changes(model("a"), model("b"), kServed), Not(IsEmpty())) << way;
  }
}

TEST(Served, AnOutputThatOnlyAGroupWaitsForCounts) {
  const auto model = [](const std::string& op) {
    return PlaceholderText("x") + OpText("y", "Neg", {"x"}) + OpText("z", op, {"x"}) +
           OpText("all", "NoOp", {"^z"});
  };
  EXPECT_THAT(Changes(model("Exp"), model("Log"), kServed), Not(IsEmpty()));
}

TEST(Served, BetweenTwoKindsOfModelInputsAndOutputsKeepTheirPlaces) {
  const auto nodes = [](const std::string& left, const std::string& right, const std::string& first,
                        const std::string& second) {
    return PlaceholderText("x") + PlaceholderText("y") + OpText("sub", "Sub", {left, right}) +
           OpText("neg", "Neg", {"sub"}) + OpText("Identity", "Identity", {first}) +
           OpText("Identity_1", "Identity", {second});
  };
  const Model with_keys =
      ModelOf(Cat("graph_def { ", PlaceholderText("p"), PlaceholderText("q"),
                  OpText("sub", "Sub", {"p", "q"}), OpText("neg", "Neg", {"sub"}),
                  "} signature_def { key: '__call__' value { inputs { key: 'x' value { name: 'p:0' "
                  "} } inputs { key: 'y' value { name: 'q:0' } }"
                  " outputs { key: 'age' value { name: 'sub:0' } } outputs { key: 'price' value { "
                  "name: 'neg:0' } } } }"));
  EXPECT_TRUE(Must(Compare(with_keys, ModelOf(nodes("x", "y", "sub", "neg")), kNameless)).equal());
  for (const std::string& other : {nodes("y", "x", "sub", "neg"), nodes("x", "y", "neg", "sub")}) {
    EXPECT_FALSE(Must(Compare(with_keys, ModelOf(other), kNameless)).equal());
    EXPECT_THAT(ToText(Must(Compare(with_keys, ModelOf(other)))),
                Not(HasSubstr("same computation")));
  }
}

TEST(Served, ASignatureCanBeChosen) {
  const Model model = Must(Model::Load("testdata/keras/dense"));
  DiffOptions options = kServed;
  options.signature = "serve";
  EXPECT_NE(Must(ModelHash(model, options)), Must(ModelHash(model, kServed)));
  options.signature = "sevre";
  EXPECT_THAT(ErrorOf(Compare(model, model, options)), HasSubstr("serving_default"));
}

TEST(Served, CountsEachOpOfTheDefaultSignatureOnce) {
  const Model model = Must(Model::Load("testdata/keras/exported"));
  const OpCounts served = Must(CountServedOps(model));
  EXPECT_EQ(served.at("Conv2D"), 1);
  EXPECT_FALSE(served.contains("SaveV2") || served.contains("StatefulPartitionedCall") ||
               served.contains("Output"));
}

}  // namespace
}  // namespace graphkit::test
