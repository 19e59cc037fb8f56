// Small graphs with the answers that TensorFlow gave, each run in every mode.
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/model/op_signatures.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/testing/support.h"
#include "nlohmann/json.hpp"

namespace graphkit::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

std::string FromBase64(const std::string& text) {
  std::string bytes;
  GRAPHKIT_CHECK(absl::Base64Unescape(text, &bytes));
  return bytes;
}

Tensor TensorFrom(const json& tensor) {
  const Shape shape(Dims(tensor["shape"].begin(), tensor["shape"].end()));
  if (tensor["dtype"] == "string") {
    std::vector<std::string> strings;
    for (const json& text : tensor["strings"]) strings.push_back(FromBase64(text));
    return Tensor::Of(shape, strings);
  }
  int number = 0;
  while (ToString(static_cast<DType>(number)) != tensor["dtype"].get<std::string>()) ++number;
  return Tensor::View(static_cast<DType>(number), shape, Bytes::Own(FromBase64(tensor["b64"])));
}

void CheckCase(const json& c, const SessionOptions& options) {
  Feeds feeds;
  for (const auto& [name, tensor] : c["feeds"].items()) feeds[name] = TensorFrom(tensor);
  const Session session = Must(Session::Create(ModelOf(c["graph"]), options));
  // The second run finds the arena full of the first one's values.
  for (int run = 0; run < 2; ++run) {
    const auto results = session.Run(feeds, c["fetches"]);
    if (c.contains("error")) {
      ASSERT_THAT(ErrorOf(results),
                  ::testing::AnyOf(HasSubstr("node \""), HasSubstr("placeholder \"")));
      continue;
    }
    ASSERT_TRUE(results.ok()) << results.status();
    for (size_t i = 0; i < results->size(); ++i) {
      ASSERT_TRUE(Near((*results)[i], TensorFrom(c["expected"][i]), c["rtol"], c["atol"]));
    }
  }
}

TEST(Ops, GiveTensorFlowsAnswersInEveryMode) {
  const std::string lines = Contents("testdata/op_cases.jsonl");
  int count = 0;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const json c = json::parse(line);
    SCOPED_TRACE(c["name"].get<std::string>());
    for (const SessionOptions& options :
         {SessionOptions{}, {.optimize = false}, {.mode = RunMode::kEager}})
      CheckCase(c, options);
    ++count;
  }
  EXPECT_GT(count, 500);
}

TEST(Ops, EachHasASignatureAndOneRecord) {
  std::set<absl::string_view> names;
  for (const graphkit::Op& op : AllOps()) {
    EXPECT_NE(FindBuiltinSignature(op.name), nullptr) << op.name;
    EXPECT_TRUE(names.insert(op.name).second) << op.name;
  }
}

TEST(Ops, AreAllListedInTheManual) {
  const std::string manual = Contents("docs/running.md");
  for (const graphkit::Op& op : AllOps())
    EXPECT_THAT(manual, ::testing::ContainsRegex(Cat(" ", op.name, "[ ,]")));
}

absl::StatusOr<std::vector<Tensor>> RunOp(const std::string& op, const std::vector<Tensor>& inputs,
                                          const AttrTexts& attrs = {}) {
  std::string graph;
  std::vector<std::string> names;
  for (const Tensor& input : inputs)
    graph += ConstText(names.emplace_back(Cat("in", &input - inputs.data())), input);
  return Must(Session::Create(ModelOf(graph + OpText("out", op, names, attrs)))).Run({}, {"out"});
}

Tensor Ints(const std::vector<int32_t>& values) { return Tensor::Of({std::ssize(values)}, values); }

// TensorFlow 2.19's kernel gives zeros, though tf.round leaves integers as they are.
TEST(Ops, RoundLeavesIntegersAlone) {
  EXPECT_TRUE(Near(Must(RunOp("Round", {Ints({-1, 9})}))[0], Ints({-1, 9})));
}

TEST(Ops, IntegerDivisionWrapsInsteadOfTrapping) {
  const std::vector<Tensor> operands = {Ints({INT32_MIN}), Ints({-1})};
  for (const char* op : {"Div", "FloorDiv", "TruncateDiv"})
    EXPECT_TRUE(Near(Must(RunOp(op, operands))[0], Ints({INT32_MIN})));
  for (const char* op : {"Mod", "FloorMod", "TruncateMod"})
    EXPECT_TRUE(Near(Must(RunOp(op, operands))[0], Ints({0})));
}

TEST(Ops, SizesThatOverflowAreErrors) {
  const Tensor x = Random({2, 2}, 1);
  const Tensor huge = Tensor::Of<int64_t>({2}, {INT64_MAX, INT64_MAX});
  for (const auto& result :
       {RunOp("Tile", {x, huge}), RunOp("BroadcastTo", {x, huge}),
        RunOp("Fill", {huge, Tensor::Scalar(1.0F)}), RunOp("Pad", {x, huge.BroadcastTo({2, 2})})}) {
    EXPECT_THAT(ErrorOf(result), HasSubstr("too large"));
  }
}

TEST(Ops, OlderSpellingsAndRareRelativesWork) {
  EXPECT_TRUE(Near(Must(RunOp("Concat", {Tensor::Scalar(0), Ints({1}), Ints({2, 3})}))[0],
                   Ints({1, 2, 3})));
  EXPECT_TRUE(Near(Must(RunOp("BiasAddV1", {Ints({1, 2}).Reshape({2, 1}), Ints({5})}))[0],
                   Ints({6, 7}).Reshape({2, 1})));
  EXPECT_TRUE(Near(Must(RunOp("Inv", {Tensor::Scalar(4.0F)}))[0], Tensor::Scalar(0.25F)));
  EXPECT_TRUE(Near(Must(RunOp("MulNoNan", {Tensor::Scalar(INFINITY), Tensor::Scalar(0.0F)}))[0],
                   Tensor::Scalar(0.0F)));
  const Tensor spread =
      Must(RunOp("Conv3DBackpropInputV2",
                 {Ints({1, 2, 1, 1, 1}), Tensor::Of<float>({2, 1, 1, 1, 1}, {2, 3}),
                  Tensor::Of<float>({1, 1, 1, 1, 1}, {5})},
                 {{"strides", "list { i: [1, 2, 1, 1, 1] }"}, {"padding", "s: 'VALID'"}}))[0];
  EXPECT_TRUE(Near(spread, Tensor::Of<float>({1, 2, 1, 1, 1}, {10, 15})));
}

}  // namespace
}  // namespace graphkit::test
