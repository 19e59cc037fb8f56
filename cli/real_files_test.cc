// Files as people really have them, and what becomes of the files that we write.
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/testing/internal/shell.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using namespace std::string_literals;

using RealFiles = Graphdiff;

TEST_F(RealFiles, AGraphIsTheSameHoweverItWasSaved) {
  for (const char* save : {
           R"((printf '\357\273\277'; cat v1.pbtxt))",
           R"(sed 's/$/\r/' v1.pbtxt)",
           R"(sed 's/$/\r/' v1.pbtxt | iconv -f UTF-8 -t UTF-16)",
           "iconv -f UTF-8 -t UTF-16BE v1.pbtxt",
           "(echo '# Größe 😀 {'; cat v1.pbtxt) | iconv -f UTF-8 -t UTF-16",
           "tr '{}' '<>' < v1.pbtxt",
           "gzip < v1.pbtxt",
           "(head -5 v1.pbtxt | gzip; tail -n +6 v1.pbtxt | gzip)",
           "graphdiff convert v1.pbtxt - --to binary | gzip",
       }) {
    EXPECT_THAT(Shell(Cat(save,
                          " > M.PB && graphdiff -q v1.pbtxt M.PB && cat M.PB | graphdiff -q "
                          "v1.pbtxt /dev/stdin")),
                FieldsAre(0, "", ""))
        << save;
  }
}

TEST_F(RealFiles, DamagedWrappingIsAnError) {
  for (const auto& [save, error] : std::map<std::string, std::string>{
           {"gzip < v1.pbtxt | head -c 200", "the gzip data is cut off"},
           {"(gzip < v1.pbtxt; echo more)", "something else follows the gzip data"},
           {"iconv -f UTF-8 -t UTF-16 v1.pbtxt | head -c 201", "the UTF-16 text is cut off"},
           {"graphdiff convert v1.pbtxt - --to binary | iconv -f LATIN1 -t UTF-16", "PowerShell"},
       }) {
    EXPECT_THAT(Shell(save + " > m; graphdiff show m"),
                FieldsAre(2, "", AllOf(StartsWith("graphdiff: m: "), HasSubstr(error))));
  }
}

TEST_F(RealFiles, ASavedModelIsFoundWhereverItIs) {
  folder_.CopyIn("testdata/saved/lstm", "mein modèle/7");
  for (const char* path : {"'mein modèle'", "'mein modèle/7/'", "mein*/7/saved_model.pb"})
    EXPECT_THAT(Shell(Cat("graphdiff -q testdata/saved/lstm ", path)), FieldsAre(0, "", ""))
        << path;
  folder_.CopyIn("testdata/saved/lstm", "mein modèle/10");
  EXPECT_THAT(Shell("graphdiff show mein*"),
              FieldsAre(2, "", AllOf(HasSubstr("has 2 versions"), EndsWith("/10\n"))));
}

TEST_F(RealFiles, ATrainingFolderStandsForItsLatestCheckpoint) {
  Shell(
      "mkdir t; for step in 9 10; do for f in testdata/checkpoints/two_shards/model.ckpt*; do "
      "cp $f t/ckpt-$step${f##*ckpt}; done; done");
  EXPECT_THAT(Shell("graphdiff show t"), FieldsAre(2, "", EndsWith("such as t/ckpt-10\n")));
  folder_.Write("t/checkpoint",
                "model_checkpoint_path: \"/since/moved/ckpt-9\"\n"
                "all_model_checkpoint_paths: \"/since/moved/ckpt-10\"\n");
  EXPECT_THAT(Shell("graphdiff show t"), FieldsAre(0, StartsWith("t/ckpt-9.meta: MetaGraph"), ""));
  EXPECT_EQ(Shell("mv t/ckpt-9.meta m.meta; graphdiff run m.meta --checkpoint t").status, 0);
  EXPECT_THAT(Shell("graphdiff show t"), FieldsAre(0, StartsWith("t/ckpt-9: "), ""));
  EXPECT_THAT(Shell("rm t/ckpt-9*; graphdiff show t"),
              FieldsAre(2, "", HasSubstr("which is not in the folder")));
}

TEST_F(RealFiles, MissingVariablesEarnANote) {
  Shell("cp -r testdata/saved/lstm m; rm -r m/variables");
  for (const char* arguments : {"hash m", "canon m", "m m"}) {
    EXPECT_THAT(Shell(Cat("graphdiff ", arguments)).err, HasSubstr("its variables are missing"));
    EXPECT_EQ(Shell(Cat("graphdiff ", arguments, " --only graph")).err, "");
  }
}

TEST_F(RealFiles, ASavedModelIsConvertedInItsOwnFolder) {
  folder_.CopyIn("testdata/tables/exported", "m/1");
  folder_.Write("m/1/notes.txt", "mine");
  for (const auto& [convert, graph] : {std::pair{"m/1 m/1", "saved_model.pb"},
                                       {"m m/ --to text", "saved_model.pbtxt"},
                                       {"m/1/saved_model.pbtxt m/1", "saved_model.pb"}}) {
    EXPECT_THAT(
        Shell(Cat("graphdiff convert ", convert,
                  " && graphdiff -q testdata/tables/exported m && ls -A m/1 | tr '\\n' ' '")),
        FieldsAre(0, Cat("assets notes.txt ", graph, " variables "), ""));
  }
  EXPECT_THAT(Shell("trap '' XFSZ; ulimit -f 8; graphdiff convert m m --to text"),
              FieldsAre(2, "", HasSubstr("File too large")));
  EXPECT_THAT(Shell("ls -A m/1 | wc -l; graphdiff -q testdata/tables/exported m"),
              FieldsAre(0, "4\n", ""));
  EXPECT_THAT(Shell("echo other > m/1/saved_model.pbtxt; graphdiff convert m m --to text"),
              FieldsAre(2, "", HasSubstr("would be lost")));
}

TEST_F(RealFiles, ConvertingOverwritesNoPartOfItsInput) {
  folder_.CopyIn("testdata/tables/exported", "m");
  folder_.CopyIn("testdata/saved/lstm", "l");
  folder_.CopyIn("testdata/checkpoints/two_shards", "c");
  const std::string list = "find m l c -type f | sort | xargs cksum";
  const std::string before = Shell("ln -s m/assets/words.txt link.pb; " + list).out;
  for (const char* convert :
       {"m m/variables/variables.index", "m m/assets/words.txt", "m link.pb", "m m/assets/copy",
        "c/model.ckpt.meta c/model.ckpt.index", "c c/model.ckpt.data-00001-of-00002 --layout NCHW",
        "l l --freeze", "l l/saved_model.pb --freeze", "l l/variables/variables.index --freeze",
        "testdata/checkpoints/two_shards c/model.ckpt.index --freeze --checkpoint c"}) {
    EXPECT_EQ(Shell(Cat("graphdiff convert ", convert)).status, 2) << convert;
    EXPECT_EQ(Shell(list).out, before) << convert;
  }
}

TEST_F(RealFiles, AGzippedMetaGraphKeepsItsCheckpoint) {
  folder_.CopyIn("testdata/checkpoints/two_shards", "m");
  EXPECT_THAT(Shell("gzip -k m/*.meta; graphdiff -q m/*.meta m/*.gz"), FieldsAre(0, "", ""));
}

TEST_F(RealFiles, InputsComeFromAnyNumPyFile) {
  folder_.Write("g.pbtxt",
                PlaceholderText("x") + PlaceholderText("w") + OpText("y", "Sub", {"x", "w"}));
  const auto run = [&](const std::string& inputs) {
    return Shell("a=testdata/arrays; graphdiff run g.pbtxt --output y " + inputs);
  };
  for (const char* inputs : {"--input $a/stored.npz", "--input $a/deflated.npz",
                             "--input x=$a/version_2.npy --input w=$a/stored.npz",
                             "--input x=$a/version_3.npy --input w=$a/stored.npz"})
    EXPECT_EQ(run(inputs).out, "y: float32[2,2] {0.5, 1.5, 2.5, 3.5}\n") << inputs;
  EXPECT_THAT(run("--input $a/stored.npz --input x=$a/version_2.npy").err,
              HasSubstr("given twice"));
  EXPECT_THAT(run("--input $a/version_2.npy").err, HasSubstr("say which input"));

  std::string damaged = Contents("testdata/arrays/stored.npz");
  damaged[damaged.find("\n\0\0\x80\x3f"s) + 1] ^= 1;
  folder_.Write("damaged.npz", damaged);
  EXPECT_THAT(run("--input damaged.npz"),
              FieldsAre(2, "", HasSubstr("array \"x\": it is damaged")));
}

TEST_F(RealFiles, WhatIsNotAModelIsNamedAndNeverEqual) {
  for (const auto& [content, name] : std::map<std::string, std::string>{
           {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n",
            "git lfs pull"},
           {"\n<!DOCTYPE html>\n<title>Not found</title>", "HTML"},
           {"\x89HDF\r\n\x1a\n\0\0\0\0"s, ".h5"},
           {"PK\3\4 config.json model.weights.h5", ".keras"},
           {"PK\3\4 model/data.pkl", "PyTorch"},
           {DelimitedField(1, "\x1a\4root" + DelimitedField(4, "_tf_keras_layer")),
            "keras_metadata.pb"},
           {"\x08\x81\x01\x10\x82\x01\x18\x83\x01" + DelimitedField(6, "\x08\x01"),
            "fingerprint.pb"},
           {Contents("testdata/arrays/stored.npz"), ".npz"},
           {"", "empty"},
       }) {
    folder_.Write("m.pb", content);
    EXPECT_THAT(Shell("graphdiff m.pb m.pb"), FieldsAre(2, "", HasSubstr(name)));
  }
}

TEST_F(RealFiles, AFullDiskOrAKillLeavesTheOldFileAndNoHalfModel) {
  folder_.CopyIn("testdata/frozen/mobilenet/frozen.pb", "out/m.pb");
  for (const char* convert : {"out/m.pb out/m.pb --to text", "testdata/saved/lstm out/new"}) {
    EXPECT_THAT(Shell(Cat("trap '' XFSZ; ulimit -f 8; graphdiff convert ", convert)),
                FieldsAre(2, "", HasSubstr("File too large")));
    EXPECT_EQ(Shell("ls -A out").out, "m.pb\n");
  }
  // Now the signal ends it in the middle of a write.
  for (const char* convert : {"out/m.pb out/m.pb --to text", "testdata/saved/lstm out/new"})
    EXPECT_GT(
        Shell(Cat("ulimit -c 0; ulimit -f 8; graphdiff convert ", convert, "; exit $?")).status,
        128);
  EXPECT_THAT(Shell("ls out; cmp out/m.pb testdata/frozen/mobilenet/frozen.pb"),
              FieldsAre(0, "m.pb\n", ""));
}

TEST_F(RealFiles, AClosedPipeEndsQuietly) {
  EXPECT_THAT(Shell("trap '' PIPE; graphdiff convert testdata/saved/lstm - | head -c 5"),
              FieldsAre(0, "saved", ""));
}

}  // namespace
}  // namespace graphkit::test
