// What is taken for noise or for a weight must be just that, and hide nothing else.
#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/formats/tensorflow/checkpoint_writer.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

Model Load(const fs::path& path) { return Must(Model::Load(path)); }

TEST(TempNames, AreRandomOnlyInASaversFileNames) {
  const auto differ = [](const std::string& start, const std::string& users) {
    const auto model = [&](char digit) {
      return PlaceholderText("x", "DT_STRING") +
             ConstText("c", Tensor::Scalar(Cat(start, "_temp_", std::string(32, digit), "/part"))) +
             users;
    };
    return !Changes(model('a'), model('b')).empty();
  };
  const std::string name =
      OpText("join", "StringJoin", {"x", "c"}) + OpText("file", "ShardedFilename", {"join"});
  const std::string saver = name + OpText("save", "SaveV2", {"file", "x", "x", "x"});
  EXPECT_FALSE(differ("", saver));
  EXPECT_FALSE(differ("model", saver));
  EXPECT_TRUE(differ("", name));
  EXPECT_TRUE(differ("user", ""));
  EXPECT_TRUE(differ("", OpText("y", "Equal", {"x", "c"})));
  EXPECT_TRUE(differ("", saver + OpText("y", "Identity", {"join"})));
  EXPECT_TRUE(differ("", OpText("save", "SaveV2", {"x", "x", "x", "c"})));
}

std::string Sharer(const std::string& name, const std::string& op, const std::string& shared) {
  return OpText(name, op, {},
                {{"shared_name", "s: '" + shared + "'"}, {"use_node_name_sharing", "b: true"}});
}

TEST(SharedNames, WhoSharesCountsWithoutNames) {
  const DiffOptions no_names = {.ignore_names = true};
  for (const char* op : {"VarHandleOp", "VariableV2", "HashTableV2", "FIFOQueueV2"}) {
    for (const bool spells_it_out : {true, false}) {
      const auto model = [&](const std::string& first, const std::string& second_shares) {
        return Sharer(first, op, spells_it_out ? first : "") + Sharer("b", op, second_shares) +
               OpText("y", "Use", {first, "b"});
      };
      EXPECT_THAT(Changes(model("a", "a"), model("c", "a"), no_names), Not(IsEmpty())) << op;
      EXPECT_THAT(Changes(model("a", "a"), model("c", "c"), no_names), IsEmpty()) << op;
      EXPECT_THAT(Changes(model("a", "b"), model("c", "b"), no_names), IsEmpty()) << op;
    }
  }
}

TEST(SharedNames, ReachIntoFunctions) {
  const auto model = [](const std::string& outer, const std::string& inner) {
    return Cat(Sharer(outer, "VarHandleOp", outer),
               "library { function { signature { name: 'f' } node_def { name: '", inner,
               "' op: 'VarHandleOp' attr { key: 'shared_name' value { s: '", inner, "' } } } } }");
  };
  EXPECT_THAT(Changes(model("v", "v"), model("w", "w"), {.ignore_names = true}), IsEmpty());
  EXPECT_THAT(Changes(model("v", "v"), model("v", "w"), {.ignore_names = true}), Not(IsEmpty()));
}

TEST(SharedNames, ATableNamedLikeItsNodeStillShares) {
  const auto model = [](const std::string& second) {
    return Sharer("table_1", "HashTableV2", "table_1") + Sharer("b", "HashTableV2", second);
  };
  EXPECT_THAT(Changes(model("table_1"), model("table_2")), Not(IsEmpty()));
}

TEST(SharedNames, TheFolderOfAVocabularyDoesNotCount) {
  const auto table = [](const std::string& node, const std::string& file) {
    return OpText(node, "HashTableV2", {}, {{"shared_name", "s: \"hash_table_" + file + "\""}});
  };
  for (const auto& [a, b] : std::map<std::string, std::string>{
           {"/ci/1/words.txt_-2_-1", "/ci/2/words.txt_-2_-1"},
           {"job/words.txt_100_-2_-1_5", "words.txt_100_-2_-1_5"},
           {R"(C:\\a\\words.txt_0_1)", "b/words.txt_0_1"},
           {"b'/a/words.txt'_-2_-1_load_3_17", "b'/b/words.txt'_-2_-1_load_4_9"},
           {"<asset.Asset object at 0x7f01>_-2_-1", "<asset.Asset object at 0x7fe2>_-2_-1"}}) {
    EXPECT_THAT(Changes(table("t", a), table("t", b)), IsEmpty()) << a;
    EXPECT_THAT(Changes(table("t", a), table("t", b), {.keep_table_names = true}), SizeIs(1)) << a;
  }
  EXPECT_THAT(Changes(table("t", "a/words.txt_0_1"), table("t", "a/names.txt_0_1")), SizeIs(1));
  EXPECT_THAT(Changes(table("t", "a/words.txt_0_1"), table("t", "a/words.txt_0_2")), SizeIs(1));
  // Files of one name in two folders make two tables.
  const auto two = [&](const std::string& first, const std::string& second) {
    return table("t", first + "/words.txt_0_1") + table("u", second + "/words.txt_0_1");
  };
  EXPECT_THAT(Changes(two("1/en", "1/de"), two("2/en", "2/de")), IsEmpty());
  EXPECT_THAT(Changes(two("1/en", "1/de"), two("1/en", "1/en")), Not(IsEmpty()));
}

TEST(Weights, AreNumbersAndNotFlagsOrStrings) {
  const TempFolder folder;
  const auto checkpoint = [&](const std::string& name, const Tensor& value) {
    Must(WriteCheckpoint({{"v", value}}, folder.path() / name));
    return Load(folder.path() / name);
  };
  const auto changes = [&](const Tensor& a, const Tensor& b) {
    return Changes(checkpoint("a", a), checkpoint("b", b), {.ignore_weights = true});
  };
  EXPECT_THAT(changes(Tensor::Scalar(1.0F), Tensor::Scalar(2.0F)), IsEmpty());
  EXPECT_THAT(changes(Tensor::Scalar(1), Tensor::Scalar(2)), IsEmpty());
  EXPECT_THAT(changes(Tensor::Scalar(true), Tensor::Scalar(false)), SizeIs(1));
  EXPECT_THAT(changes(Tensor::Scalar<std::string>("en"), Tensor::Scalar<std::string>("de")),
              SizeIs(1));
}

TEST(Weights, NeedNoShardIfTheyAreIgnored) {
  const TempFolder folder;
  const DiffOptions no_weights = {.ignore_weights = true};
  const Model whole = Load("testdata/keras/exported");
  const fs::path copy = folder.CopyIn("testdata/keras/retrained", "copy");
  const std::string shard = "copy/variables/variables.data-00000-of-00001";
  folder.Write(shard, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(Changes(whole, Load(copy), no_weights), IsEmpty());
  fs::remove(folder.path() / shard);
  EXPECT_THAT(Changes(whole, Load(copy), no_weights), IsEmpty());
  const Diff diff = Must(Compare(whole, Load(copy), no_weights));
  EXPECT_THAT(diff.ignored_weights, SizeIs(12));
  EXPECT_THAT(diff.notes, ElementsAre(HasSubstr("is missing")));
  EXPECT_THAT(Compare(whole, Load(copy)), FailsWith(HasSubstr("No such file")));

  // Shapes still count, and so does all that is no weight.
  for (const auto& [name, value] :
       {std::pair{"a", Random({2})}, {"b", Random({3})}, {"flag", Tensor::Scalar(true)}}) {
    Must(WriteCheckpoint({{"v", value}}, folder.path() / name));
    fs::remove(folder.path() / Cat(name, ".data-00000-of-00001"));
  }
  EXPECT_THAT(Changes(Load(folder.path() / "a"), Load(folder.path() / "b"), no_weights),
              ElementsAre("~v value: float32[2] -> float32[3]"));
  EXPECT_THAT(ModelHash(Load(folder.path() / "flag"), no_weights),
              FailsWith(HasSubstr("No such file")));
}

// In B, the nodes between the two hubs have other names, and every third has another op.
TEST(Hubs, OnlyWhatChangedAroundThemIsReported) {
  constexpr int kFan = 3000;
  const auto model = [](const std::string& prefix, const std::string& third) {
    std::string text = PlaceholderText("x");
    std::vector<std::string> names;
    for (int i = 0; i < kFan; ++i)
      text += OpText(names.emplace_back(Cat(prefix, i)), i % 3 == 0 ? third : "Relu", {"x"});
    return text + OpText("y", "AddN", names);
  };
  const std::vector<std::string> changes =
      Changes(model("a", "Relu"), model("b", "Tanh"), {.ignore_names = true});
  EXPECT_THAT(changes, SizeIs(kFan / 3));
  EXPECT_THAT(changes, ::testing::Each(StartsWith("~a")));
}

}  // namespace
}  // namespace graphkit::test
