#include "graphkit/testing/internal/recorded_cases.h"

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/testing/internal/support.h"
#include "nlohmann/json.hpp"

namespace graphkit::test {
namespace {

using nlohmann::json;

std::string FromBase64(const std::string& text) {
  std::string bytes;
  GRAPHKIT_CHECK(absl::Base64Unescape(text, &bytes));
  return bytes;
}

std::vector<RecordedCase> ReadCases(const char* path) {
  const std::string lines = Contents(path != nullptr ? path : "testdata/op_cases.jsonl");
  std::vector<RecordedCase> cases;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const json given = json::parse(line);
    RecordedCase c = {.name = given["name"],
                      .model = ModelOf(given["graph"]),
                      .fetches = given["fetches"],
                      .fails = given.contains("error"),
                      .rtol = given.value("rtol", 0.0),
                      .atol = given.value("atol", 0.0)};
    for (const auto& [name, tensor] : given["feeds"].items()) c.feeds[name] = TensorFrom(tensor);
    for (const json& tensor : given.value("expected", json::array()))
      c.expected.push_back(TensorFrom(tensor));
    cases.push_back(std::move(c));
  }
  return cases;
}

}  // namespace

Tensor TensorFrom(const json& tensor) {
  const Shape shape(Dims(tensor["shape"].begin(), tensor["shape"].end()));
  const DType dtype = ParseDType(tensor["dtype"].get<std::string>()).value();
  if (dtype != DType::kString)
    return Must(Tensor::View(dtype, shape, Bytes::Own(FromBase64(tensor["b64"]))).Clone());
  std::vector<std::string> strings;
  for (const json& text : tensor["strings"]) strings.push_back(FromBase64(text));
  return Tensor::Of(shape, strings);
}

const std::vector<RecordedCase>& RecordedCases() {
  static const std::vector<RecordedCase> cases = ReadCases(std::getenv("GRAPHKIT_OP_CASES"));
  return cases;
}

void CheckCase(const RecordedCase& c, const SessionOptions& options) {
  const Session session = Must(Session::Create(c.model, options));
  // The second run finds the arena full of the first one's values. A GPU records it, and replays
  // it as the third.
  // A random op draws other numbers each time.
  const int runs = HasKind(c.model.meta_graphs()[0].graph(), OpKind::kRandom) ? 1 : 3;
  for (int run = 0; run < runs; ++run) {
    const auto results = session.Run(c.feeds, c.fetches);
    if (c.fails) {
      ASSERT_THAT(results, FailsWith(::testing::ContainsRegex("(node|placeholder|fetch) \"")));
      continue;
    }
    ASSERT_TRUE(results.ok()) << results.status();
    for (size_t i = 0; i < results->size(); ++i) {
      // NumPy has no quantised dtypes.
      const Tensor& result = (*results)[i];
      ASSERT_THAT(result.Bitcast(StorageType(result.dtype()), result.shape()),
                  TensorNear(c.expected[i], {.rtol = c.rtol, .atol = c.atol}));
    }
  }
}

}  // namespace graphkit::test
