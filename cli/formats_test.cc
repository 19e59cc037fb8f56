// The command on ONNX and TensorFlow Lite files, on samples and on recordings.
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/internal/onnx_files.h"
#include "graphkit/testing/internal/shell.h"

namespace graphkit::test {
namespace {

using ::testing::_;
using ::testing::AllOf;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

class Formats : public Graphdiff {
 protected:
  Formats() { std::filesystem::copy("testdata/formats", folder_.path()); }
};

TEST_F(Formats, ExternalDataComesFromGitWithItsModel) {
  using onnx::TensorProto;
  const std::string external =
      OnnxNumber(TensorProto::kLocation, TensorProto::kIsExternal) +
      DelimitedField(TensorProto::kExternal, OnnxEntry("location", "weights"));
  folder_.Write("m/m.onnx", OnnxFile(OnnxWeight("w", {1}, external) + OnnxOutput("w", {1})));
  folder_.Write("m/weights", BytesOf({1}));
  ASSERT_EQ(Shell("git init -q . && git add m && git -c user.name=a -c user.email=a@example.com "
                  "commit -qm a")
                .status,
            0);
  folder_.Write("m/weights", BytesOf({2}));
  EXPECT_THAT(Shell("graphdiff HEAD:m/m.onnx m/m.onnx"), FieldsAre(1, HasSubstr("1 -> 2"), ""));
}

TEST_F(Formats, AnInputOfFloat64IsConverted) {
  Must(SaveNpy(Must(RandomTensor({DType::kFloat64, {1, 8, 8, 1}}, 0)), folder_.path() / "x.npy"));
  EXPECT_THAT(Shell("graphdiff run net.tflite --input image=x.npy"),
              FieldsAre(0, HasSubstr("float32[1,3]"), HasSubstr("from float64 to float32")));
}

TEST_F(Formats, DataIsAnArrayOfSamplesOrAFolder) {
  const Tensor images = Must(RandomTensor({DType::kFloat32, {5, 8, 8, 1}}, 0));
  Must(SaveNpy(images, folder_.path() / "images.npy"));
  for (const int i : {0, 1})
    folder_.Write(Cat("each/", i, ".npy"), Must(EncodeNpy(images.Slice(0, i, 1))));
  EXPECT_THAT(
      Shell("graphdiff net.onnx net_int8.tflite --run --data images.npy --min-cosine scores=0.999"),
      FieldsAre(
          0,
          AllOf(HasSubstr("a cosine of 0.999"), HasSubstr("5 samples; the worst is images.npy[")),
          ""));
  EXPECT_THAT(Shell("graphdiff net.tflite net_flipped.onnx --run --data each"),
              FieldsAre(1, HasSubstr("2 samples, of which 2 differ"), ""));
  EXPECT_THAT(
      Shell(
          "head -c 1000 images.npy > cut.npy; graphdiff net.tflite net.onnx --run --data cut.npy"),
      FieldsAre(2, _, HasSubstr("cut off")));
}

TEST_F(Formats, ADumpOfOneModelShowsWhereAnotherLeavesIt) {
  ASSERT_EQ(Shell("graphdiff run net_flipped.onnx --dump dump.npz").status, 0);
  EXPECT_THAT(Shell("graphdiff net_flipped.onnx dump.npz --run"),
              FieldsAre(0, HasSubstr("agree"), ""));
  EXPECT_THAT(Shell("graphdiff net.tflite dump.npz --run"),
              FieldsAre(1, HasSubstr("1. net/depthwise/Relu / /depthwise/"), ""));
  EXPECT_THAT(Shell("graphdiff net.tflite net.onnx --run --data dump.npz"),
              FieldsAre(0, HasSubstr("1 sample"), HasSubstr("which is no input")));
}

TEST_F(Formats, ExpectChecksAnOutput) {
  const std::string run = " --input image=image.npy --expect scores=scores.npy";
  EXPECT_THAT(Shell("graphdiff run net.tflite" + run), FieldsAre(0, HasSubstr("= scores"), _));
  EXPECT_THAT(Shell("graphdiff run net.tflite --input image=image.npy --expect scores=image.npy"),
              FieldsAre(1, HasSubstr("against"), _));
  EXPECT_THAT(Shell("graphdiff run net.tflite --seed 1 --expect scores=scores.npy"),
              FieldsAre(1, HasSubstr("~ scores"), _));
}

TEST_F(Formats, ThePageIsWrittenForAnyPair) {
  for (const char* pair :
       {"net.onnx net_elu.onnx", "net.tflite net_elu.onnx", "net.onnx net_narrow.tflite --run"})
    EXPECT_THAT(Shell(Cat("graphdiff --format html ", pair)),
                FieldsAre(1, HasSubstr("</html>"), ""))
        << pair;
}

}  // namespace
}  // namespace graphkit::test
