// Models that begin with strings are compared on inputs that can show a small change.
#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using enum DType;
using ::testing::HasSubstr;

// The model, or with `true` the same with one change.
using Twin = std::function<Expr(const Expr& strings, bool is_changed)>;

Model TwinOf(const Twin& twin, bool is_changed, const Shape& shape) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  Identity(twin(Placeholder("x", kString, shape), is_changed)).Named("y");
  return Must(graph.ToModel(ModelKind::kGraphDef));
}

// Expects the change to show, and gives the report of the model beside itself.
std::string ExpectToShow(const Twin& twin, const Shape& shape = {-1}) {
  RunDiffOptions options = {.outputs = {"y"}};
  options.a.initialize = options.b.initialize = true;
  const Model model = TwinOf(twin, false, shape);
  EXPECT_TRUE(Must(CompareRuns(model, TwinOf(twin, true, shape), options)).run->outputs_differ());
  const Diff same = Must(CompareRuns(model, model, options));
  EXPECT_TRUE(same.run->outputs_agree);
  return ToText(same);
}

Tensor Text(const std::string& text) { return Tensor::Scalar(text); }

// Looks `words` up among many, one of which is `odd_one`.
Expr IdsOf(const Expr& words, const std::string& odd_one) {
  constexpr int64_t kSize = 20'000;
  std::vector<std::string> vocabulary(kSize);
  std::vector<int64_t> ids(kSize);
  for (int64_t i = 0; i < kSize; ++i) vocabulary[i] = Cat("w", ids[i] = i);
  vocabulary[12'345] = odd_one;
  const Expr table = CallOp("HashTableV2", {}, {{"key_dtype", kString}, {"value_dtype", kInt64}});
  CallOp("InitializeTableV2", {table, Tensor::Of({kSize}, vocabulary), Tensor::Of({kSize}, ids)});
  return CallOp("LookupTableFindV2", {table, words, Tensor::Scalar<int64_t>(0)});
}

Expr Embedded(const Expr& ids, bool is_changed) {
  const Tensor table = Must(Random({20'000, 2}).Clone());
  if (is_changed) table.mutable_data<float>()[2L * 7777] += 1;
  return CallOp("Gather", {table, ids});
}

Expr Tokens(const Expr& text) { return CallMultiOp("StringSplitV2", {text, Text("")})[1]; }

Expr FeatureOf(const Expr& examples, const Tensor& fallback) {
  return CallOp("ParseExample", {examples, Tensor::Of<std::string>({0}, {}), Text("f"), fallback},
                {{"Nsparse", 0},
                 {"Ndense", 1},
                 {"sparse_types", Dims()},
                 {"dense_shapes", std::vector<Shape>(1)}});
}

TEST(StringInputs, ShowOneWordOfALargeVocabulary) {
  EXPECT_THAT(ExpectToShow([](const Expr& x, bool is_changed) {
                return IdsOf(Tokens(x), is_changed ? "colour" : "color");
              }),
              HasSubstr("of sentences from the vocabulary"));
}

TEST(StringInputs, ShowOneRowOfAnEmbedding) {
  ExpectToShow(
      [](const Expr& x, bool is_changed) { return Embedded(IdsOf(x, "color"), is_changed); });
  ExpectToShow([](const Expr& x, bool is_changed) {
    return Embedded(
        CallOp("StringToHashBucketFast", {FeatureOf(x, Text(""))}, {{"num_buckets", 20'000}}),
        is_changed);
  });
}

TEST(StringInputs, ShowHowTextIsCleaned) {
  ExpectToShow([](const Expr& x, bool is_changed) {
    return IdsOf(Tokens(is_changed ? CallOp("StringLower", {x}) : x), "a");
  });
  ExpectToShow([](const Expr& x, bool is_changed) {
    return IdsOf(Tokens(CallOp("StaticRegexReplace", {x},
                               {{"pattern", is_changed ? "[!,.]" : "[!,.;]"}, {"rewrite", ""}})),
                 "a");
  });
}

TEST(StringInputs, ShowHowAKeyIsCleaned) {
  for (const char* op : {"StringLower", "StringStrip"})
    ExpectToShow([op](const Expr& x, bool is_changed) {
      return IdsOf(is_changed ? CallOp(op, {x}) : x, "a");
    });
}

TEST(StringInputs, HaveTheSeparatorsOfEachLevel) {
  ExpectToShow([](const Expr& x, bool is_changed) {
    const Expr pairs = CallMultiOp("StringSplitV2", {x, Text(",")})[1];
    return CallMultiOp("StringSplitV2", {pairs, Text(is_changed ? "=>" : "::")})[1];
  });
}

TEST(StringInputs, ShowADefaultInABatchOfOneAndABoundaryBehindArithmetic) {
  ExpectToShow(
      [](const Expr& x, bool is_changed) {
        return FeatureOf(x, Tensor::Scalar(is_changed ? 1.0F : 0.0F));
      },
      {1});
  ExpectToShow([](const Expr& x, bool is_changed) {
    const Expr income =
        CallOp("Log1p", {FeatureOf(x, Tensor::Of<float>({0}, {})) / CallOp("Sqrt", {100.0F})});
    return CallOp("Bucketize", {income},
                  {{"boundaries", std::vector<float>{is_changed ? 12.01F : 12.0F}}});
  });
}

TEST(StringInputs, AreNotMadeUpForParsersThatNestWithoutEnd) {
  const auto chain = [](Expr x, bool) {
    for (int i = 0; i < 40; ++i)
      x = CallOp("StringJoin", CallMultiOp("DecodeCSV", {x, Text(""), Text("")}));
    return x;
  };
  const Model model = TwinOf(chain, false, {-1});
  EXPECT_THAT(CompareRuns(model, model),
              FailsWith(HasSubstr("does not tell what its strings must hold")));
}

TEST(StringInputs, ComeWithAWarningIfUnequalModelsAgreeOnThem) {
  const Twin twin = [](const Expr& x, bool is_changed) {
    return CallOp("StaticRegexReplace", {x},
                  {{"pattern", is_changed ? "www[.]" : "http:"}, {"rewrite", ""}});
  };
  EXPECT_THAT(ToText(Must(CompareRuns(TwinOf(twin, false, {-1}), TwinOf(twin, true, {-1})))),
              HasSubstr("made-up strings can miss"));
}

TEST(StringInputs, ShowAWordThatIsOnlyCompared) {
  ExpectToShow([](const Expr& x, bool is_changed) {
    return CallOp("Equal", {x, Text(is_changed ? "fr" : "de")});
  });
}

TEST(StringInputs, ShowTheDefaultAndTheBucketsOfAFeature) {
  EXPECT_THAT(ExpectToShow([](const Expr& x, bool is_changed) {
                return FeatureOf(x, Tensor::Scalar(is_changed ? 1.0F : 0.0F));
              }),
              HasSubstr("of Examples"));
  ExpectToShow([](const Expr& x, bool is_changed) {
    return CallOp(
        "Bucketize", {FeatureOf(x, Tensor::Of<float>({0}, {}))},
        {{"boundaries", std::vector<float>{20'000, is_changed ? 50'001.0F : 50'000.0F, 90'000}}});
  });
}

TEST(StringInputs, AreImagesRecordsAndSoundsWhereThoseAreDecoded) {
  const Twin decode = [](const Expr& x, bool is_changed) {
    return CallOp("DecodeJpeg", {CallOp("DecodeBase64", {x})}, {{"fancy_upscaling", is_changed}});
  };
  EXPECT_THAT(ExpectToShow(decode, {}), HasSubstr("of JPEG images in base64"));
  const Twin csv = [](const Expr& x, bool is_changed) {
    return CallOp("DecodeCSV", {x, Tensor::Scalar(is_changed ? 7 : 8), Text("")},
                  {{"select_cols", {1, 3}}});
  };
  EXPECT_THAT(ExpectToShow(csv), HasSubstr("of CSV records"));
  const Twin wav = [](const Expr& x, bool is_changed) {
    return CallOp("DecodeWav", {x}) * (is_changed ? 2.0F : 1.0F);
  };
  EXPECT_THAT(ExpectToShow(wav, {}), HasSubstr("of WAV files"));
}

TEST(StringInputs, GiveNoVerdictIfTheirFormIsNotKnown) {
  const Model model =
      TwinOf([](const Expr& x, bool) { return CallOp("DecodeRaw", {x}, {{"out_type", kUInt8}}); },
             false, {});
  EXPECT_THAT(CompareRuns(model, model),
              FailsWith(HasSubstr("does not tell what its strings must hold")));
}

}  // namespace
}  // namespace graphkit::test
