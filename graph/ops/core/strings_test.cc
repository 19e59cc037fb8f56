// Strings and images that would take far more memory than their inputs do, and damaged ones.
#include "graphkit/graph/ops/parse/example_wire.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/image/image.h"
#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using enum DType;
using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr int64_t kLimit = 1 << 20;

using Body = std::function<Expr(const Expr&)>;

absl::StatusOr<std::vector<Tensor>> RunWithin(const Body& body, const Tensor& x) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  Identity(body(Placeholder("x", x.dtype(), x.shape()))).Named("y");
  return Must(Session::Create(Must(graph.ToModel()), {.max_memory = kLimit}))
      .Run({{"x", x}}, {"y"});
}

Tensor Texts(const std::vector<std::string>& texts) {
  return Tensor::Of({std::ssize(texts)}, texts);
}

Expr Picks(int32_t index) { return CallOp("Fill", {Tensor::Of<int32_t>({1}, {1000}), index}); }

TEST(StringMemory, CountsTowardsTheLimitBeforeItIsTaken) {
  const Tensor x = Texts({std::string(100'000, 'a'), "b"});
  const std::vector<Body> greedy = {
      [](const Expr& s) { return CallOp("Tile", {s, Tensor::Of<int32_t>({1}, {1000})}); },
      [](const Expr& s) { return CallOp("Gather", {s, Picks(0)}); },
      [](const Expr& s) { return CallOp("StringJoin", std::vector<Expr>(20, s)); },
      [](const Expr& s) {
        return CallOp("Substr", {CallOp("Gather", {s, 0}), Picks(0), Picks(-1)});
      },
      [](const Expr& s) {
        return CallOp("StaticRegexReplace", {s},
                      {{"pattern", "a"}, {"rewrite", std::string(1000, 'b')}});
      },
      [](const Expr& s) {
        return CallOp("AsString", {CallOp("StringLength", {s})}, {{"width", kLimit}});
      },
  };
  for (const Body& body : greedy)
    EXPECT_THAT(RunWithin(body, x), FailsWith(HasSubstr("not enough memory")))
        << &body - greedy.data();
  // It is the strings that are copied that count, and not the longest that there is.
  EXPECT_THAT(RunWithin([](const Expr& s) { return CallOp("Gather", {s, Picks(1)}); }, x), IsOk());
}

TEST(StringMemory, CountsForAsLongAsItIsHeld) {
  const Model model =
      ModelOf(PlaceholderText("x", "DT_STRING") + OpText("y", "StringUpper", {"x"}));
  const Session session = Must(Session::Create(model, {.max_memory = kLimit}));
  const Feeds feeds = {{"x", Texts({std::string(kLimit * 2 / 3, 'a')})}};
  std::vector<Tensor> held = Must(session.Run(feeds, {"y"}));
  EXPECT_THAT(session.Run(feeds, {"y"}), FailsWith(HasSubstr("not enough memory")));
  held.clear();
  EXPECT_THAT(session.Run(feeds, {"y"}), IsOk());
}

TEST(DamagedInput, AnExampleIsNamedWithItsNodeAndFeature) {
  const auto parse = [](const Expr& examples) {
    return CallOp(
        "ParseExample",
        {examples, Texts({}), Tensor::Scalar<std::string>("age"), Tensor::Of<float>({0}, {})},
        {{"Nsparse", 0},
         {"Ndense", 1},
         {"sparse_types", Dims()},
         {"dense_shapes", std::vector<Shape>{{1}}}});
  };
  const std::string good = EncodeFeature("age", Tensor::Of<float>({1}, {3}));
  EXPECT_THAT(Must(RunWithin(parse, Texts({good})))[0], TensorEq(Tensor::Of<float>({1, 1}, {3})));
  for (const auto& [bad, cause] : std::vector<std::pair<std::string, std::string>>{
           {good.substr(0, 9), "is not a tf.Example, or is damaged"},
           {"", R"(feature "age": it is required, but is missing)"},
           {EncodeFeature("age", Texts({"3"})),
            R"(feature "age": it holds string, not float32)"}}) {
    EXPECT_THAT(RunWithin(parse, Texts({good, bad})),
                FailsWith(HasSubstr("(ParseExample): example 1: " + cause)));
  }
}

TEST(ParseExample, RefusesADTypeThatNoExampleHolds) {
  EXPECT_THAT(CallOp("ParseExample", {Texts({""}), Texts({}), Tensor::Scalar<std::string>("id"), 7},
                     {{"Nsparse", 0},
                      {"Ndense", 1},
                      {"sparse_types", Dims()},
                      {"dense_shapes", std::vector<Shape>(1)}}),
              FailsWith(HasSubstr(R"(attr "Tdense": int32 is not one of)")));
}

TEST(ParseExample, JoinsWhatEachThreadParsed) {
  const auto parse = [](const Expr& examples) {
    return CallOp(
        "ParseExample",
        {examples, Texts({}), Tensor::Scalar<std::string>("ids"), Tensor::Scalar<int64_t>(-1)},
        {{"Nsparse", 0},
         {"Ndense", 1},
         {"sparse_types", Dims()},
         {"dense_shapes", std::vector<Shape>{{Shape::kUnknownDim}}}});
  };
  constexpr int64_t kCount = 2001;
  std::vector<std::string> examples;
  std::vector<int64_t> padded;
  for (int64_t i = 0; i < kCount; ++i) {
    const std::vector<int64_t> ids(i % 3, i);
    examples.push_back(EncodeFeature("ids", Tensor::Of({i % 3}, ids)));
    padded.insert(padded.end(), ids.begin(), ids.end());
    padded.resize(2 * (i + 1), -1);
  }
  const ThreadCountScope threads(3);
  EXPECT_THAT(Must(RunWithin(parse, Texts(examples)))[0],
              TensorEq(Tensor::Of({kCount, 2}, padded)));
  examples[1000] = examples[2000] = "\n";
  EXPECT_THAT(RunWithin(parse, Texts(examples)), FailsWith(HasSubstr("example 1000: ")));
}

TEST(DamagedInput, AnImageThatIsCutOffAnywhereIsAnError) {
  const Tensor pixels = Must(RandomTensor({kUInt8, {9, 8, 3}}, 0, 0, 256));
  const auto decode = [](const Expr& file) { return CallOp("DecodeImage", {file}); };
  for (const auto encode : {image::EncodeBmp, image::EncodeJpeg, image::EncodePng}) {
    const std::string whole = Must(encode(pixels));
    const Tensor decoded = Must(RunWithin(decode, Tensor::Scalar(whole)))[0];
    EXPECT_EQ(decoded.spec(), pixels.spec());
    if (encode != image::EncodeJpeg) {
      EXPECT_THAT(decoded, TensorEq(pixels));
    }
    for (size_t size = 0; size + 8 < whole.size(); size += 7)
      EXPECT_THAT(RunWithin(decode, Tensor::Scalar(whole.substr(0, size))),
                  FailsWith(HasSubstr("(DecodeImage): the")));
  }
}

TEST(DamagedInput, AnImageThatDeclaresAHugeSizeIsRefused) {
  const Tensor pixels = Must(Tensor::Zeros(kUInt8, {1, 1, 3}));
  std::string jpeg = Must(image::EncodeJpeg(pixels));
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xf0\xf0\xf0\xf0");
  std::string bmp = Must(image::EncodeBmp(pixels));
  bmp.replace(18, 8, "\xff\xff\xff\x7f\xff\xff\xff\x7f");
  using std::string_literals::operator""s;
  const std::string gif = "GIF89a\1\0\1\0\0\0\0,\0\0\0\0\xff\xff\xff\xff\0\2\2\x44\1\0;"s;
  for (const std::string& file : {jpeg, bmp, gif}) {
    EXPECT_THAT(
        RunWithin([](const Expr& x) { return CallOp("DecodeImage", {x}); }, Tensor::Scalar(file)),
        FailsWith(AllOf(HasSubstr("declares a shape of"), HasSubstr("over the limit"))));
  }
}

}  // namespace
}  // namespace graphkit::test
