#include "graphkit/graph/ops/registry.h"

#include <atomic>
#include <cstdlib>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/control/host.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/placement.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/proto/op.pb.h"
#include "graphkit/testing/internal/recorded_cases.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::HasSubstr;
using AttrDef = proto::OpDef::AttrDef;

TEST(Registry, EachOpHasASignatureAndOneRecord) {
  std::set<absl::string_view> names;
  for (const Op& op : BuiltinOps()) {
    EXPECT_NE(FindSignature(op.name), nullptr) << op.name;
    EXPECT_TRUE(names.insert(op.name).second) << op.name;
  }
}

TEST(Registry, EachOpHasARecordedCase) {
  // TensorFlow cannot give the answers of these, so they have tests of their own.
  std::set<absl::string_view> seen = {kHostCallOp, "InitializeTableFromTextFile",
                                      "InitializeTableFromTextFileV2"};
  for (const RecordedCase& c : RecordedCases()) {
    const MetaGraph& meta = c.model.meta_graphs()[0];
    for (const Node& node : meta.graph().nodes()) seen.insert(node.op);
    for (const Function& function : meta.functions()) {
      for (const Node& node : function.body.nodes()) seen.insert(node.op);
    }
  }
  for (const Op& op : BuiltinOps()) EXPECT_TRUE(seen.contains(op.name)) << op.name;
}

// A call that works, with its inputs.
struct Sample {
  Call call;
  Tensors inputs;
};

std::map<absl::string_view, Sample> CollectSamples() {
  std::map<absl::string_view, Sample> samples;
  for (const RecordedCase& c : RecordedCases()) {
    const Graph& graph = c.model.meta_graphs()[0].graph();
    for (const Node& node : graph.nodes()) {
      const Op* op = FindOp(node.op);
      if (c.fails || op == nullptr || op->effect != Effect::kNone || samples.contains(op->name) ||
          absl::StartsWith(op->name, "Ref"))
        continue;
      std::vector<std::string> names;
      for (const Endpoint input : node.inputs) names.push_back(graph.TensorName(input));
      const auto inputs =
          Must(Session::Create(c.model)).Run(c.feeds, names).value_or(std::vector<Tensor>());
      const auto is_plain = [](const Tensor& x) { return SizeOf(x.dtype()) > 0 && x.size() > 0; };
      if (inputs.empty() || !std::ranges::all_of(inputs, is_plain)) continue;
      DTypes dtypes;
      for (const Tensor& input : inputs) dtypes.push_back(input.dtype());
      samples[op->name] = {Must(BindKernel(graph, node, dtypes)), {inputs.begin(), inputs.end()}};
    }
  }
  return samples;
}

// Runs the sample again with `dtype` for the attr. Its values may then be wrong, which is no
// matter.
bool HasKernel(const Sample& sample, const proto::OpDef& signature, const AttrDef& def,
               DType dtype) {
  const std::vector<int> arguments =
      Must(AssignArguments(signature, sample.call.attrs, std::ssize(sample.inputs)));
  Tensors inputs = sample.inputs;
  DTypes dtypes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (signature.input_arg(arguments[i]).type_attr() == def.name())
      inputs[i] = Cast(inputs[i], dtype).value_or(Must(Tensor::Zeros(dtype, inputs[i].shape())));
    dtypes.push_back(inputs[i].dtype());
  }
  Attrs attrs;
  for (const auto& [name, value] : sample.call.attrs.entries())
    attrs.Add(name, name == def.name() ? AttrData(dtype) : value);
  const absl::StatusOr<Call> call = Bind(signature, attrs, dtypes);
  Scratch scratch;
  Resources resources;
  StandaloneEnvironment environment(resources);
  return call.ok() &&
         !absl::IsUnimplemented(call->Evaluate(RefsTo(inputs), {scratch, environment}).status());
}

std::string Abbreviate(std::vector<DType> dtypes) {
  using enum DType;
  const std::vector<std::pair<std::string, std::vector<DType>>> groups = {
      {"float", {kFloat16, kBFloat16, kFloat32, kFloat64}},
      {"int", {kInt8, kInt16, kInt32, kInt64}},
      {"uint", {kUInt8, kUInt16, kUInt32, kUInt64}},
      {"complex", {kComplex64, kComplex128}},
      {"quantised", {kQInt8, kQInt16, kQInt32, kQUInt8, kQUInt16}},
      {"bool", {kBool}},
      {"string", {kString}}};
  std::vector<std::string> words;
  size_t whole = 0;
  for (auto [name, members] : groups) {
    if (std::erase_if(members,
                      [&](DType dtype) { return std::ranges::count(dtypes, dtype) == 0; }) == 0) {
      words.push_back(name);
      ++whole;
    } else {
      for (const DType dtype : members) words.push_back(ToString(dtype));
    }
  }
  return whole == groups.size() ? "any" : absl::StrJoin(words, ", ");
}

// Of the op's main type attr, or else of its first input.
std::string DTypesOf(const Op& op, const Sample* sample) {
  const proto::OpDef& signature = *FindSignature(op.name);
  auto def = signature.attr().end();
  for (const char* name : {"T", "Tparams", op.name == "Range" ? "Tidx" : "", "SrcT", "Treal",
                           "Tcomplex", "dtype", "element_dtype"}) {
    if (def == signature.attr().end())
      def = std::ranges::find(signature.attr(), name, &AttrDef::name);
  }
  if (def == signature.attr().end() || def->type() != "type") {
    const auto first =
        static_cast<DType>(signature.input_arg().empty() ? 0 : signature.input_arg(0).type());
    return SizeOf(first) > 0 && op.effect == Effect::kNone ? ToString(first) : "any";
  }
  const auto& allowed = def->allowed_values().list().type();
  std::vector<DType> dtypes;
  for (int number = 0; number < 32; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (SizeOf(dtype) > 0 && (allowed.empty() || std::ranges::count(allowed, number) > 0) &&
        (sample == nullptr || HasKernel(*sample, signature, *def, dtype))) {
      dtypes.push_back(dtype);
    }
  }
  return Abbreviate(dtypes);
}

TEST(Registry, IsWhatTheManualLists) {
  const std::map<absl::string_view, Sample> samples = CollectSamples();
  const std::string manual = Contents("docs/ops.md");
  std::string page =
      manual.substr(0, manual.find("| Op |")) + "| Op | Dtypes | Devices |\n|---|---|---|\n";
  for (const Op& op : BuiltinOps())
    page += Cat("| ", op.name, " | ",
                DTypesOf(op, samples.contains(op.name) ? &samples.at(op.name) : nullptr),
                HasGpuKernel(op) || PassesOn(op) ? " | CPU, GPU |\n" : " | CPU |\n");
  EXPECT_THAT(page, MatchesGoldenText("../../docs/ops.md"));
}

// A program that brought its own kernel must go on working once graphkit has one too. This one
// gives the right answers, since it stays for the other tests.
TEST(Registry, LetsAUserReplaceAKernelThatCameAfterTheFirstRelease) {
  static std::atomic<int> calls = 0;
  const auto copy = [](const KernelContext& c) {
    ++calls;
    Copy(c.input(0), c.output());
    return absl::OkStatus();
  };
  const Op own = {.name = "DeepCopy", .shape = SameShape, .cpu = copy};
  ASSERT_THAT(RegisterOp(own), IsOk());
  EXPECT_THAT(RegisterOp(own), FailsWith(HasSubstr("has a kernel already")));
  const Model model = ModelOf(PlaceholderText("x") + OpText("y", "DeepCopy", {"x"}));
  EXPECT_THAT(Must(Must(Session::Create(model)).Run({{"x", Tensor::Scalar(2.0F)}}, {"y"}))[0],
              TensorEq(Tensor::Scalar(2.0F)));
  EXPECT_EQ(calls, 1);
}

TEST(Registry, RefusesAnOpThatCouldNotWork) {
  const auto cpu = [](const KernelContext& /*c*/) { return absl::OkStatus(); };
  const auto error = [&](absl::string_view name, const OpSignature& signature) {
    return ErrorOf(RegisterOp({.name = name, .shape = SameShape, .cpu = cpu}, signature));
  };
  EXPECT_EQ(error("Relu", {}), R"(op "Relu": has a kernel already)");
  EXPECT_THAT(error("Lgamma", {.inputs = {"x: T"}}), HasSubstr("leave the signature out"));
  EXPECT_THAT(error("Mine", {.inputs = {"x"}}), HasSubstr(R"("x" is neither)"));
  EXPECT_THAT(error("Mine", {.inputs = {"x: float"}}), HasSubstr(R"("float" is not a dtype)"));
  EXPECT_THAT(error("Mine", {.inputs = {"x: T"}, .attrs = {{"T", 1}}}),
              HasSubstr("both type and int"));
  EXPECT_THAT(RegisterOp({.name = "Mine", .cpu = cpu}), FailsWith(HasSubstr("needs a shape rule")));
  EXPECT_EQ(FindOp("Mine"), nullptr);
}

}  // namespace
}  // namespace graphkit::test
