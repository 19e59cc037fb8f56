// The ways to feed strings to `graphdiff run`.
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/crc32c.h"
#include "graphkit/graph/formats/tensorflow/records.h"
#include "graphkit/kernels/image/image.h"
#include "graphkit/testing/internal/shell.h"

namespace graphkit::test {
namespace {

using ::testing::HasSubstr;
using std::string_literals::operator""s;

class StringFiles : public Graphdiff {
 protected:
  // What a model prints that passes on a column of strings, or else the error.
  std::string Fed(const std::string& flags, const std::string& op = "Identity") {
    const AttrTexts column = {{"dtype", "type: DT_STRING"},
                              {"shape", "shape { dim { size: -1 } dim { size: 1 } }"}};
    folder_.Write("m.pbtxt", OpText("x", "Placeholder", {}, column) + OpText("y", op, {"x"}));
    const auto result = Shell("graphdiff run m.pbtxt --output y " + flags);
    return result.out + result.err;
  }
};

constexpr const char* kTwoLines = "y: string[2,1] {\"a b\", \"é\"}\n";

TEST_F(StringFiles, LiteralsMakeABatch) {
  EXPECT_EQ(Fed("--text 'x=a b' --text x=é"), kTwoLines);
  folder_.Write("numbers.pbtxt", PlaceholderText("x") + OpText("y", "Neg", {"x"}));
  EXPECT_EQ(Shell("graphdiff run numbers.pbtxt --text x=2.5 --output y").out,
            "y: float32[] -2.5\n");
  EXPECT_EQ(Fed("--text x="), "y: string[1,1] {\"\"}\n");
}

TEST_F(StringFiles, LinesAreTheSameHoweverTheyWereSaved) {
  for (const std::string& text :
       {"a b\né\n"s, "a b\né"s, "a b\r\né\r\n"s, "a b\ré\r"s, "\xef\xbb\xbf"s + "a b\né\n",
        "\xff\xfe"s + "a\0 \0b\0\r\0\n\0\xe9\0"s}) {
    folder_.Write("lines.txt", text);
    EXPECT_EQ(Fed("--input x=lines.txt"), kTwoLines) << Quote(text);
  }
  folder_.Write("latin.txt", "a b\n\xe9\n");
  EXPECT_THAT(Fed("--input x=latin.txt"), HasSubstr("latin.txt: line 2 is not UTF-8"));
}

TEST_F(StringFiles, NumPysUnicodeBecomesUtf8) {
  const std::string header = "{'descr': '<U3', 'fortran_order': False, 'shape': (2,), }\n";
  folder_.Write("x.npy", "\x93NUMPY\1\0"s + Fixed32(header.size()).substr(0, 2) + header +
                             Cat(Fixed32('a'), Fixed32(' '), Fixed32('b'), Fixed32(0xe9),
                                 Fixed32(0), Fixed32(0)));
  EXPECT_EQ(Fed("--input x=x.npy"), kTwoLines);
}

TEST_F(StringFiles, RecordsAreChecked) {
  const auto checked = [](const std::string& bytes) {
    return bytes + Fixed32(Crc32c().Add(bytes).Masked());
  };
  std::string records;
  for (const std::string text : {"a b", "é"})
    records += checked(Fixed32(text.size()) + Fixed32(0)) + checked(text);
  folder_.Write("data", records);
  EXPECT_EQ(Fed("--input x=data"), kTwoLines);
  EXPECT_EQ(EncodeRecord("a b") + EncodeRecord("é"), records);
  Shell("gzip data");
  EXPECT_EQ(Fed("--input x=data.gz"), kTwoLines);
  folder_.Write("short", records.substr(0, records.size() - 1));
  EXPECT_THAT(Fed("--input x=short"), HasSubstr("short: record 1: it is cut off"));
  records[12] = 'A';
  folder_.Write("wrong", records);
  EXPECT_THAT(Fed("--input x=wrong"), HasSubstr("wrong: record 0: its checksum is wrong"));
}

TEST_F(StringFiles, ImagesMakeABatchInTheOrderOfTheirNames) {
  Shell("mkdir 'photos[1]' photos");
  for (const int64_t width : {8, 4}) {
    const std::string file =
        Must(image::EncodeBmp(Must(Tensor::Zeros(DType::kUInt8, {1, width, 3}))));
    for (const char* folder : {"photos", "photos[1]"})
      folder_.Write(Cat(folder, "/", width, ".bmp"), file);
  }
  for (const char* flags : {"--input x=photos", "--input 'x=photos[1]'", "--input 'x=photos/*.bmp'",
                            "--input x=@photos", "--input x=photos/4.bmp --input x=photos/8.bmp"})
    EXPECT_EQ(Fed(flags, "StringLength"), "y: int32[2,1] {66, 78}\n") << flags;
  EXPECT_THAT(Fed("--input 'x=photos/*.png'"), HasSubstr("no file matches"));
  folder_.Write("photos/labels.csv", "cat\ndog\n");
  EXPECT_THAT(Fed("--input x=photos", "StringLength"),
              ::testing::AllOf(HasSubstr("{66, 78}"), HasSubstr("leaves out photos/labels.csv")));
}

TEST_F(Graphdiff, FollowsStringsIntoALoopAndNamesTheOneThatIsDamaged) {
  const std::string run =
      Cat("graphdiff run ", std::filesystem::absolute("testdata/saved/text").string(),
          " --signature brightness");
  EXPECT_THAT(Shell(run),
              ::testing::FieldsAre(0, HasSubstr("float32[1]"), HasSubstr("of PNG images")));
  const std::string whole = Must(image::EncodePng(Must(Tensor::Zeros(DType::kUInt8, {2, 2, 3}))));
  folder_.Write("a.png", whole);
  folder_.Write("b.png", whole.substr(0, whole.size() - 20));
  EXPECT_THAT(Shell(run + " --input 'images=*.png'").err,
              ::testing::ContainsRegex(R"(iteration 1: .*\(DecodePng\): the PNG is damaged)"));
}

TEST_F(Graphdiff, RunsTheInitializersOfAGraphWithoutACheckpoint) {
  folder_.Write(
      "m.pbtxt",
      OpText("v", "VariableV2", {}, {{"dtype", "type: DT_FLOAT"}, {"shape", "shape {}"}}) +
          ConstText("three", Tensor::Scalar(3.0F)) + OpText("v/Assign", "Assign", {"v", "three"}) +
          OpText("y", "Square", {"v"}));
  EXPECT_THAT(Shell("graphdiff run m.pbtxt --output y").err, HasSubstr("; --initialize runs"));
  EXPECT_EQ(Shell("graphdiff run m.pbtxt --output y --initialize").out, "y: float32[] 9\n");
}

}  // namespace
}  // namespace graphkit::test
