// Makes single edits to four kinds of model. Whenever an edit changes the outputs for realistic
// inputs, CompareRuns must notice without being told anything.
#include <random>
#include <set>

#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr_data.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"
#include "graphkit/proto/graph.pb.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using enum DType;

constexpr int kEditsPerModel = 80;

uint64_t weights_seed = 0;

Tensor Weights(const Shape& shape, double size = 0.5) {
  return Must(RandomTensor({kFloat32, shape}, ++weights_seed, -size, size));
}

Tensor Drawn(const Spec& spec, double low, double high, uint64_t seed) {
  return Must(RandomTensor(spec, seed, low, high));
}

Expr Dense(const Expr& x, int64_t from, int64_t to) {
  return BatchMatMul(x, Weights({from, to})) + Weights({to});
}

struct Subject {
  std::string name;
  std::function<Expr()> build;
  std::function<Feeds(uint64_t seed)> realistic;
  GraphOptions options;
};

// Takes pixels from 0 to 255, in images whose sides are multiples of 4.
Expr Cnn() {
  const Expr image = Placeholder("image", kFloat32, {-1, -1, -1, 3});
  Expr x = Conv2D(image / 127.5 - 1, Weights({3, 3, 3, 4}, 2), {.padding = "SAME"});
  x = FusedBatchNorm(x, Weights({4}) + Constant(1.0F), Weights({4}), Weights({4}),
                     Abs(Weights({4})) + 0.5F)[0];
  const Expr skip = Relu6(x);
  x = MaxPool(skip, {4}, {.strides = {4}});
  x = Relu(BiasAdd(DepthwiseConv2D(x, Weights({3, 3, 4, 16}), {.padding = "SAME"}), Weights({64})));
  x = Conv2D(DepthToSpace(x, 4) + skip, Weights({3, 3, 4, 4}), {.strides = {2}});
  return Softmax(Dense(Mean(LeakyRelu(x), {1, 2}), 4, 5));
}

Expr LayerNorm(const Expr& x) {
  const Expr centred = x - Mean(x, -1, {.keep_dims = true});
  return centred * Rsqrt(Mean(Square(centred), -1, {.keep_dims = true}) + 1e-3F) *
         (Weights({8}) + Constant(1.0F));
}

// With 3,000 words and 96 positions, of which a few random ids would read hardly any.
Expr Transformer() {
  const Expr ids = Placeholder("ids", kInt32, {-1, -1});
  const Expr keep = Cast(Placeholder("keep", kInt32, {-1, -1}), kFloat32);
  const Expr positions = Arange(0, Gather(ShapeOf(ids), 1));
  Expr x = Gather(Weights({3000, 8}), ids) + Gather(Weights({96, 8}), positions);
  const Expr scores = BatchMatMul(Dense(x, 8, 8), Dense(x, 8, 8), {.transpose_b = true}) * 0.35F;
  const Expr attention = Softmax(scores + ExpandDims(1.0F - keep, 1) * -1e4F);
  x = LayerNorm(x + BatchMatMul(attention, Dense(x, 8, 8)));
  const Expr hidden = Dense(x, 8, 12);
  x = LayerNorm(x + Dense(hidden * 0.5F * (Erf(hidden * 0.7071F) + 1.0F), 12, 8));
  return Dense(Sum(x * ExpandDims(keep, -1), 1) / (Sum(keep, 1, {.keep_dims = true}) + 1.0F), 8, 2);
}

// A gated unit that stops at the end of each sequence.
Expr Rnn() {
  const Expr steps = Transpose(Placeholder("frames", kFloat32, {-1, -1, 4}), {1, 0, 2});
  const Expr lengths = ExpandDims(Placeholder("lengths", kInt32, {-1}), -1);
  const Expr count = Gather(ShapeOf(steps), 0);
  const Exprs last = While([&](const Exprs& v) { return v[0] < count; },
                           [&](const Exprs& v) {
                             const Expr both = Concat({Gather(steps, v[0]), v[1]}, 1);
                             const Expr gate = Sigmoid(Dense(both, 8, 4));
                             const Expr next =
                                 gate * v[1] + (1.0F - gate) * Tanh(Dense(both, 8, 4));
                             return Exprs{v[0] + 1, Select(v[0] < lengths, next, v[1])};
                           },
                           {0, ZerosLike(Gather(steps, 0))});
  return Dense(last[1], 4, 3);
}

// Its branches are for bright inputs and for many rounds, which the plainest inputs never are.
Expr Branching() {
  const Expr x = Placeholder("x", kFloat32, {-1, 6});
  const Expr rounds = Placeholder("rounds", kInt32, {});
  const Expr scaled = Cond(
      Mean(x) > 20.0F, [&] { return Dense(Minimum(x, 90.0F) / 100.0F, 6, 6); },
      [&] { return Elu(x - Mean(x, 0)); })[0];
  return While([&](const Exprs& v) { return v[0] < rounds; },
               [&](const Exprs& v) {
                 const Expr next = Cond(
                     v[0] > 2, [&] { return Sin(v[1]) + Weights({6}); },
                     [&] { return Tanh(v[1] * Weights({6}, 2)); })[0];
                 return Exprs{v[0] + 1, next};
               },
               {0, scaled})[1];
}

Feeds BranchingFeeds(uint64_t seed) {
  return {{"x", Drawn({kFloat32, {8, 6}}, 0, seed % 2 == 0 ? 100 : 1, seed)},
          {"rounds", Tensor::Scalar(static_cast<int32_t>(seed))}};
}

const std::array kSubjects = {
    Subject{"Cnn", Cnn,
            [](uint64_t seed) {
              return Feeds{{"image", Drawn({kFloat32, {2, 32, 24, 3}}, 0, 255, seed)}};
            }},
    Subject{"Transformer", Transformer,
            [](uint64_t seed) {
              // Between them, the sets use each word and each position.
              std::vector<int32_t> ids(6 * size_t{96});
              for (size_t i = 0; i < ids.size(); ++i) ids[i] = (seed * ids.size() + i) % 3000;
              return Feeds{{"ids", Tensor::Of({6, 96}, ids)},
                           {"keep", Drawn({kInt32, {6, 96}}, seed < 5 ? 1 : 0.8, 2, seed)}};
            }},
    Subject{"Rnn", Rnn,
            [](uint64_t seed) {
              return Feeds{{"frames", Drawn({kFloat32, {5, 20, 4}}, -3, 3, seed)},
                           {"lengths", Drawn({kInt32, {5}}, 1, 21, seed)}};
            }},
    Subject{"Branching", Branching, BranchingFeeds},
    Subject{"BranchingV1", Branching, BranchingFeeds, {.control_flow = ControlFlow::kV1}},
};

class Mutator {
 public:
  explicit Mutator(uint64_t seed) : random_(seed) {}

  // Makes one edit to a node of the graph or of a function, and says what it was.
  std::string Edit(proto::GraphDef& graph) {
    std::vector<proto::NodeDef*> nodes;
    for (proto::NodeDef& node : *graph.mutable_node()) nodes.push_back(&node);
    for (proto::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
      for (proto::NodeDef& node : *function.mutable_node_def()) nodes.push_back(&node);
    }
    while (true) {
      proto::NodeDef& node = *nodes[Below(nodes.size())];
      const uint64_t kind = Below(4);
      const std::string edit = node.op() == "Const" ? EditValue(node)
                               : kind < 2           ? EditOp(node)
                               : kind == 2          ? EditAttr(node)
                                                    : EditInputs(node);
      if (!edit.empty()) return Cat(node.name(), ": ", edit);
    }
  }

 private:
  uint64_t Below(uint64_t limit) { return random_() % limit; }

  std::string EditValue(proto::NodeDef& node) {
    proto::AttrValue& attr = node.mutable_attr()->at("value");
    const auto old = std::get<Tensor>(Must(DecodeAttr(Bytes::Own(SerializeBinary(attr)))));
    if (old.size() == 0) return "";
    const Tensor wide = Must(Must(graphkit::Cast(old, kFloat64)).Clone());
    const absl::Span<double> values = wide.mutable_data<double>();
    const uint64_t kind = IsFloat(old.dtype()) ? Below(6) : 0;
    const size_t place = Below(values.size());
    if (kind < 2) values[place] += Below(2) == 0 ? 1 : -1;
    if (kind == 2) values[place] *= 1.1;
    if (kind == 3) std::ranges::fill(values, 0);
    if (kind == 4) std::ranges::reverse(values);
    if (kind == 5) std::ranges::for_each(values, [](double& x) { x *= 1.05; });
    EXPECT_TRUE(ParseBinary(EncodeAttr(Must(graphkit::Cast(wide, old.dtype()))), attr));
    return Cat("value edit ", kind, " at ", place);
  }

  std::string EditOp(proto::NodeDef& node) {
    const std::vector<std::vector<std::string>> families = {
        {"Relu", "Relu6", "Elu", "LeakyRelu", "Identity"},
        {"Tanh", "Sigmoid", "Erf", "Sin", "Softsign", "Identity"},
        {"Abs", "Square", "Rsqrt", "Sqrt"},
        {"AddV2", "Sub", "Mul", "RealDiv", "Minimum", "Maximum"},
        {"Less", "LessEqual", "Greater", "GreaterEqual"},
        {"Mean", "Sum", "Max"},
        {"MaxPool", "AvgPool"},
        {"Softmax", "LogSoftmax", "Sigmoid"}};
    for (const std::vector<std::string>& family : families) {
      const std::string& other = family[Below(family.size())];
      if (std::ranges::count(family, node.op()) == 0 || other == node.op()) continue;
      node.set_op(other);
      return "becomes " + other;
    }
    return "";
  }

  std::string EditAttr(proto::NodeDef& node) {
    auto& attrs = *node.mutable_attr();
    for (const char* name : {"adj_x", "keep_dims", "is_training"}) {
      if (!attrs.contains(name) || Below(2) == 0) continue;
      attrs[name].set_b(!attrs[name].b());
      return Cat("flips ", name);
    }
    for (const char* name : {"alpha", "epsilon"}) {
      if (!attrs.contains(name)) continue;
      attrs[name].set_f(attrs[name].f() + 0.05F);
      return Cat("raises ", name);
    }
    if (!attrs.contains("padding")) return "";
    attrs["padding"].set_s(attrs["padding"].s() == "SAME" ? "VALID" : "SAME");
    return "other padding";
  }

  std::string EditInputs(proto::NodeDef& node) {
    if (node.input_size() < 2 || node.input(1).starts_with("^")) return "";
    const bool swaps = Below(2) == 0;
    swaps ? node.mutable_input()->SwapElements(0, 1) : node.set_input(1, node.input(0));
    return swaps ? "swaps its inputs" : "takes its first input twice";
  }

  std::mt19937_64 random_;
};

// An edit can make a loop endless.
std::chrono::steady_clock::time_point After(int milliseconds) {
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
}

absl::StatusOr<std::vector<Tensor>> RealisticOutputs(const Subject& subject, const Model& model) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model, {.threads = 1}));
  std::vector<Tensor> outputs;
  for (uint64_t seed = 0; seed < 7; ++seed) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        const std::vector<Tensor> results,
        session.Run(subject.realistic(seed), {"y"}, {.deadline = After(250)}));
    outputs.push_back(results[0]);
  }
  return outputs;
}

// Well beyond the default tolerances, so that no edit sits on the fence.
bool AreFarApart(const Tensor& a, const Tensor& b) {
  return a.spec() != b.spec() ||
         !std::ranges::equal(a.ToVector<float>(), b.ToVector<float>(), [](float x, float y) {
           return std::abs(x - y) <= 1e-4 + 1e-3 * std::abs(x);
         });
}

class Mutation : public ::testing::TestWithParam<Subject> {};

TEST_P(Mutation, EveryEditThatMattersIsCaught) {
  const Subject& subject = GetParam();
  weights_seed = 0;
  GraphBuilder builder(subject.options);
  {
    const GraphScope scope(builder);
    Identity(subject.build()).Named("y");
  }
  const proto::GraphDef graph = Must(builder.ToGraphDef());
  const Model original = Must(Model::FromProto(graph));
  const std::vector<Tensor> expected = Must(RealisticOutputs(subject, original));
  EXPECT_THAT(original, ComputesSameAs(original, {.b = {.optimize = false}}));

  std::set<std::string> seen;
  int mattering = 0;
  for (int seed = 0; mattering < kEditsPerModel; ++seed) {
    ASSERT_LT(seed, 20 * kEditsPerModel);
    proto::GraphDef edited = graph;
    const std::string edit = Mutator(seed).Edit(edited);
    if (!seen.insert(SerializeBinary(edited)).second) continue;
    const Model mutant = Must(Model::FromProto(edited));
    // A mutant that does not run is caught by anything.
    const absl::StatusOr<std::vector<Tensor>> outputs = RealisticOutputs(subject, mutant);
    if (!outputs.ok() || std::ranges::equal(expected, *outputs, std::not_fn(AreFarApart))) continue;
    ++mattering;
    const Diff diff = Must(CompareRuns(original, mutant,
                                       {.a = {.threads = 1},
                                        .b = {.threads = 1},
                                        .trace = false,
                                        .deadline = After(20'000),
                                        .allow_no_verdict = true}));
    EXPECT_TRUE(diff.run->outputs_differ()) << "seed " << seed << ", " << edit << "\n"
                                            << ToText(diff);
  }
}

INSTANTIATE_TEST_SUITE_P(Models, Mutation, ::testing::ValuesIn(kSubjects),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace graphkit::test
