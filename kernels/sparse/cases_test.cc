// Calls with the answers that PyTorch gave: those in testdata/sparse, or in GRAPHKIT_SPARSE_CASES.
#include <cstdlib>
#include <variant>

#include "absl/strings/str_split.h"
#include "graphkit/testing/internal/recorded_cases.h"
#include "graphkit/testing/internal/support.h"
#include "nlohmann/json.hpp"

namespace graphkit::test {
namespace {

using nlohmann::json;
using Result = absl::StatusOr<std::variant<CooTensor, Tensor, bool>>;

Shape ShapeFrom(const json& sizes) { return Dims(sizes.begin(), sizes.end()); }

absl::StatusOr<CooTensor> Construct(const json& x, Device* device) {
  return CooTensor::Make(
      TensorFrom(x["indices"]), TensorFrom(x["values"]),
      {.shape = x.contains("shape") ? std::optional(ShapeFrom(x["shape"])) : std::nullopt,
       .device = device});
}

Result Call(const std::string& name, const json& args, Device* device) {
  const auto s = [&](const char* key) { return Must(Construct(args.at(key), device)); };
  const auto d = [&](const char* key) { return Must(TensorFrom(args.at(key)).To(device)); };
  const auto n = [&](const char* key) {
    const json x = args.value(key, json(1));
    return x.is_number_integer() ? sparse::Number(x.get<int64_t>()) : x.get<double>();
  };
  const auto i = [&](const char* key) { return args.at(key).get<int>(); };
  if (name == "add") return Add(s("input"), s("other"), n("alpha"));
  if (name == "add_dense") return Add(d("dense"), s("sparse"), n("alpha"));
  if (name == "addmm") return AddMatMul(d("input"), s("mat1"), d("mat2"), {n("beta"), n("alpha")});
  if (name == "coalesce") return Coalesce(s("input"));
  if (name == "construct") return Construct(args, device);
  if (name == "div_scalar") return Div(s("input"), n("scalar"));
  if (name == "hspmm") return HybridMatMul(s("mat1"), d("mat2"));
  if (name == "is_nonzero") return IsNonzero(s("input"));
  if (name == "log1p") return Log1p(s("input"));
  if (name == "mm") return MatMul(s("mat1"), d("mat2"));
  if (name == "mul") return Mul(s("input"), s("other"));
  if (name == "mul_scalar") return Mul(s("input"), n("scalar"));
  if (name == "narrow") return Narrow(s("input"), i("dim"), i("start"), i("length"));
  if (name == "norm") return Norm(s("input"), args.at("p"));
  if (name == "sparse_mask") return SparseMask(d("input"), s("mask"));
  if (name == "sspaddmm")
    return AddMatMul(s("input"), s("mat1"), d("mat2"), {n("beta"), n("alpha")});
  if (name == "sub") return Sub(s("input"), s("other"), n("alpha"));
  if (name == "to_dense") return ToDense(s("input"));
  if (name == "to_sparse") return sparse::FromDense(d("input"), i("sparse_dim"));
  if (name == "transpose") return Transpose(s("input"), i("dim0"), i("dim1"));
  if (name == "unsqueeze") return Unsqueeze(s("input"), i("dim"));
  if (name == "cat") {
    std::vector<CooTensor> parts;
    for (const json& part : args.at("tensors")) parts.push_back(Must(Construct(part, device)));
    return Concat(parts, i("dim"));
  }
  if (name != "sum") throw std::invalid_argument("there is no function " + name);
  if (!args.contains("dim")) return Sum(s("input"));
  // PyTorch makes a result without sparse axes dense.
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sum, Sum(s("input"), ShapeFrom(args["dim"]).dims()));
  return sum.sparse_dim() == 0 ? Result(ToDense(sum)) : Result(sum);
}

void Check(const std::string& function, const json& c, Device* device) {
  const Result result = Call(function, c["args"], device);
  if (c.contains("error")) {
    EXPECT_THAT(result, StatusIs(absl::StatusCode::kInvalidArgument));
    return;
  }
  ASSERT_THAT(result.status(), IsOk());
  const json& expected = c["expected"];
  const Tolerance tolerance = {.rtol = c["rtol"].get<double>(), .atol = c["atol"].get<double>()};
  if (expected.is_boolean()) {
    EXPECT_EQ(std::get<bool>(*result), expected.get<bool>());
  } else if (expected.contains("indices")) {
    const CooTensor actual = Must(Coalesce(std::get<CooTensor>(*result)));
    EXPECT_EQ(actual.device(), device);
    EXPECT_EQ(actual.shape(), ShapeFrom(expected["shape"]));
    EXPECT_THAT(actual.indices(), TensorEq(TensorFrom(expected["indices"])));
    EXPECT_THAT(actual.values(), TensorNear(TensorFrom(expected["values"]), tolerance));
  } else {
    EXPECT_EQ(std::get<Tensor>(*result).device(), device);
    EXPECT_THAT(std::get<Tensor>(*result), TensorNear(TensorFrom(expected), tolerance));
  }
}

GRAPHKIT_TEST_F(SparseTest, GivesPyTorchsAnswers, .parameters = {{"coalesced", {false}}}) {
  const char* folder = std::getenv("GRAPHKIT_SPARSE_CASES");
  int count = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(folder != nullptr ? folder : "testdata/sparse")) {
    if (file.path().extension() != ".jsonl") continue;
    const std::string lines = Contents(file.path());
    for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
      const json c = json::parse(line);
      SCOPED_TRACE(c["name"].get<std::string>());
      Check(file.path().stem(), c, device());
      ++count;
    }
  }
  EXPECT_GT(count, 0);
  RecordProperty("cases", count);
}

}  // namespace
}  // namespace graphkit::test
