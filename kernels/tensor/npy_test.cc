#include "graphkit/kernels/tensor/npy.h"

#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;

absl::StatusOr<Tensor> Decode(const std::string& dict, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(dict.size());
  return DecodeNpy(Bytes::Own("\x93NUMPY"s + version + '\0' + length + dict + data));
}

TEST(Npy, WritesWhatNumPyWrote) {
  const std::string file = Contents("testdata/frozen/mobilenet/run0_in0.npy");
  EXPECT_EQ(Must(EncodeNpy(Must(DecodeNpy(Bytes::Own(file))))), file);
}

TEST(Npy, RoundTripsEveryDTypeAndRank) {
  using enum DType;
  for (const DType dtype : {kFloat16, kFloat32, kFloat64, kInt8, kInt16, kInt32, kInt64, kUInt8,
                            kUInt16, kUInt32, kUInt64, kBool, kComplex64}) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 3, 1}}) {
      const Tensor x = Must(RandomTensor({dtype, shape}, 1, 0, 100));
      EXPECT_THAT(Must(DecodeNpy(Bytes::Own(Must(EncodeNpy(x))))), TensorEq(x));
    }
  }
  const Tensor words = Tensor::Of<std::string>({3}, {"", "a\0b"s, "long word"});
  EXPECT_THAT(Must(DecodeNpy(Bytes::Own(Must(EncodeNpy(words))))), TensorEq(words));
}

TEST(Npy, ReadsEitherOrderOfBytesAndAxes) {
  const Tensor expected = Tensor::Of<int16_t>({2, 2}, {1, 2, 3, 4});
  EXPECT_THAT(Must(Decode("{'descr': '>i2', 'fortran_order': False, 'shape': (2, 2)}",
                          "\0\1\0\2\0\3\0\4"s)),
              TensorEq(expected));
  EXPECT_THAT(Must(Decode(R"({"shape":(2L,2L,),"fortran_order":True,"descr":"<i2"})",
                          "\1\0\3\0\2\0\4\0"s, 3)),
              TensorEq(expected));
}

TEST(Npy, SaysWhatIsWrong) {
  const auto error = [](const std::string& descr, const std::string& shape) {
    return ErrorOf(
        Decode("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", "1234"));
  };
  EXPECT_EQ(error("'<f4'", "(2,)"), "the file is cut off: float32[2] needs 8 bytes, and it has 4");
  EXPECT_THAT(error("'<U1'", "(1,)"), HasSubstr("not a character"));
  EXPECT_THAT(error("[('a', '<f4')]", "(1,)"), HasSubstr("structured"));
  EXPECT_THAT(error("'<f4'", "(-1,)"), HasSubstr("negative"));
  EXPECT_THAT(error("'<f4'", "(x,)"), HasSubstr("damaged"));
  EXPECT_THAT(DecodeNpy(Bytes::Own("1,2,3")), FailsWith("not a .npy file"));
}

TEST(Npy, RefusesEveryCutOfAFile) {
  const std::string file = Must(EncodeNpy(Random({3})));
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_FALSE(DecodeNpy(Bytes::Own(file.substr(0, size))).ok()) << size;
}

}  // namespace
}  // namespace graphkit::test
