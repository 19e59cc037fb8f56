#include "graphkit/testing/op_test_case.h"

#include <array>
#include <map>

#include "absl/strings/str_join.h"
#include "graphkit/graph/builder/call_op.h"
#include "graphkit/graph/builder/draft/draft.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/testing/evaluate.h"
#include "graphkit/testing/process.h"

namespace graphkit::test {
namespace {

// A way to give an op its operands.
struct Passing {
  const char* name;
  Expr (*pass)(const Tensor& value);
};

constexpr auto kPassings = std::to_array<Passing>({
    {.name = "constants", .pass = [](const Tensor& value) { return Constant(value); }},
    {.name = "feeds", .pass = [](const Tensor& value) { return Feed(value); }},
    {.name = "feeds of unknown sizes",
     .pass = [](const Tensor& value) { return Feed(value, Shape::UnknownDims(value.rank())); }},
    {.name = "feeds of unknown rank",
     .pass = [](const Tensor& value) { return Feed(value, Shape::UnknownRank()); }},
});

// The op settles the dtypes of literals, so its node tells them.
absl::StatusOr<std::vector<Tensor>> OperandsOf(const OpTestCase& test, Location location) {
  Inputs inputs;
  for (const Input& input : test.inputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, Evaluate(input));
    inputs.push_back(input.is_literal() ? input : Input(value));
  }
  const ModeScope graph({.mode = Mode::kGraph, .graph = {.infer_shapes = false}});
  const Expr call = CallOp(test.op, inputs, test.attrs, location);
  GRAPHKIT_RETURN_IF_ERROR(call.status());
  std::vector<Tensor> operands;
  for (const Endpoint input : call.draft()->graph().node(call.endpoint().node).inputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(operands.emplace_back(), call.draft()->ConstantValue(input));
  }
  return operands;
}

absl::Status CheckOutputs(const OpTestCase& test, const Exprs& outputs) {
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> values, EvaluateAll(outputs));
  if (values.front().is_null()) values.clear();
  GRAPHKIT_REQUIRE(values.size() == test.outputs.size(), "it has ",
                   Plural(std::ssize(values), "output"), ", not ", test.outputs.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const Spec inferred = outputs[i].spec();
    GRAPHKIT_REQUIRE(
        inferred.dtype == values[i].dtype() && inferred.shape.Admits(values[i].shape()), "output ",
        i, " is ", values[i].spec(), ", but the shape rule gave ", inferred);
    const internal::Verdict verdict = internal::Ask(test.outputs[i], values[i]);
    GRAPHKIT_REQUIRE(verdict.matches, "output ", i,
                     "\nExpected: ", ::testing::DescribeMatcher<const Tensor&>(test.outputs[i]),
                     "\n  Actual: ", internal::Continued(ToString(values[i]), verdict.why));
  }
  return absl::OkStatus();
}

// From each fault to the ways of running that show it.
std::map<std::string, std::vector<std::string>> FaultsOf(const OpTestCase& test,
                                                         const std::vector<Tensor>& operands,
                                                         Location location) {
  std::map<std::string, std::vector<std::string>> faults;
  for (const std::string device : {"cpu", "gpu"}) {
    if (device == "gpu" && !IsGpuAvailable()) continue;
    for (const Mode mode : {Mode::kEager, Mode::kGraph, Mode::kFunction}) {
      for (const Passing& passing : kPassings) {
        const ModeScope scope({.mode = mode, .session = {.device = device}});
        Exprs inputs;
        for (const Tensor& operand : operands) inputs.push_back(passing.pass(operand));
        const absl::Status status =
            CheckOutputs(test, CallMultiOp(test.op, inputs, test.attrs, location));
        if (!status.ok()) {
          faults[std::string(status.message())].push_back(
              Cat(device, ", ", mode, mode == Mode::kEager ? "" : Cat(" on ", passing.name)));
        }
        if (mode == Mode::kEager) break;
      }
    }
  }
  return faults;
}

}  // namespace

void ExpectPasses(const OpTestCase& test, Location location) {
  std::string report;
  if (const auto operands = OperandsOf(test, location); operands.ok()) {
    for (const auto& [fault, ways] : FaultsOf(test, *operands, location))
      report += Cat("\n", fault, "\n    Seen: ", absl::StrJoin(ways, "; "));
  } else {
    report = Cat(" ", operands.status().message());
  }
  if (!report.empty()) {
    ADD_FAILURE_AT(location.file_name(), location.line()) << test.op << " fails:" << report;
  }
}

}  // namespace graphkit::test
