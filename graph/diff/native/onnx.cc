#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/diff/native/dialect.h"
#include "graphkit/graph/diff/tensorflow/idioms.h"
#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/edit.h"

namespace graphkit::diff {
namespace {

// What each input of an op is to it: w for quantised weights, s for a setting such as a scale or a
// zero point, and - for anything else.
constexpr auto kInputRoles = std::to_array<std::pair<absl::string_view, absl::string_view>>({
    {"ConvInteger", "wwss"},
    {"DequantizeLinear", "wss"},
    {"DynamicQuantizeMatMul", "-wss"},
    {"MatMulInteger", "wwss"},
    {"MatMulIntegerToFloat", "wwssss"},
    {"MatMulNBits", "-wss"},
    {"QGemm", "wsswsswss"},
    {"QLinearAdd", "wsswssss"},
    {"QLinearConv", "wsswssssw"},
    {"QLinearMatMul", "wsswssss"},
    {"QLinearMul", "wsswssss"},
    {"QuantizeLinear", "-ss"},
    {"Resize", "-sss"},
    {"Upsample", "-s"},
});

bool AllAre(const Dims& list, int64_t value) {
  return std::ranges::all_of(list, [&](int64_t entry) { return entry == value; });
}

class OnnxDialect final : public NativeDialect {
 public:
  using NativeDialect::NativeDialect;

  Plumbing Survey(const GraphElements& graph, bool /*is_whole*/) override {
    SurveyGraph(graph.meta(), graph.meta().graph());
    for (const Function& function : graph.meta().functions())
      SurveyGraph(graph.meta(), function.body);
    return {};
  }

  Noise NoiseOf(absl::string_view /*op*/, absl::string_view attr) const override {
    if (attr == onnx::kDeclaredShape) return Noise::kImplied;
    return attr == onnx::kAxisNames && options().ignore_names ? Noise::kNames : Noise::kNone;
  }

  void Refine(const Node& node, Label& label, Labelled& /*references*/,
              NormalForm& /*form*/) const override {
    for (Property& property : label.properties) {
      if (property.counts() && implied_.contains({&node, property.name}))
        property.noise = Noise::kDefaultAttr;
      if (property.name == onnx::kDeclaredShape && stacked_.contains(&node))
        property.noise = Noise::kNone;
      if (property.type != Property::Type::kTensor) continue;
      property.is_weight = label.meaning.is_constant && !settings_.contains(&node) &&
                           (property.is_weight || quantized_.contains(&node));
    }
  }

  bool NeedsOwnLabel(const Node& node) const override {
    return stacked_.contains(&node) || settings_.contains(&node) || quantized_.contains(&node) ||
           node.op == "Conv" || node.op == "ConvTranspose";
  }

  std::string PlainName(absl::string_view name) const override {
    return WithoutCalls(absl::StripPrefix(name, "/"));
  }
  bool DescribesInputs(absl::string_view attr) const override {
    return attr == "dtype" || attr == "shape" || attr == "captures" || attr == "axis names";
  }
  std::vector<Idiom> FindIdioms(const NormalForm& form) const override {
    constexpr auto kSpellings = std::to_array<Spellings::value_type>({{"Div", "RealDiv"}});
    return FindTensorFlowIdioms(form, kSpellings);
  }

 private:
  void SurveyGraph(const MetaGraph& meta, const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      NoteRolesOfInputs(graph, node);
      if (node.op == "Loop" || node.op == "Scan") NoteStackedResults(meta, graph, node);
      const bool is_standard =
          node.FindAttr(onnx::kDomain) == nullptr && meta.FindDeclaredOp(node.op) != nullptr;
      if (is_standard && !options().keep_default_attrs) NoteImpliedAttrs(graph, node);
    }
  }

  // After no step at all, only its declared shape tells that of a result which the steps are
  // stacked into.
  void NoteStackedResults(const MetaGraph& meta, const Graph& graph, const Node& node) {
    const Function* body =
        meta.FindFunction(AttrAs<FunctionName>(graph, node, "body").value_or(FunctionName()).name);
    if (body == nullptr) return;
    const Dims captures = AttrAs<Dims>(graph, node, onnx::kCaptures).value_or(Dims());
    const int64_t others =
        node.op == "Loop" ? 1 : AttrAs<int64_t>(graph, node, "num_scan_inputs").value_or(0);
    int64_t carried = std::ranges::count(body->body.nodes(), Node::Role::kArgument, &Node::role) -
                      others - (captures.empty() ? 0 : captures[0]);
    for (const Node& each : body->body.nodes()) {
      if (each.role == Node::Role::kResult && carried-- <= 0) stacked_.insert(&each);
    }
  }

  void NoteRolesOfInputs(const Graph& graph, const Node& node) {
    const auto* roles = std::ranges::find(kInputRoles, node.op, &Spellings::value_type::first);
    if (roles != kInputRoles.end()) {
      const std::vector<Endpoint> inputs = native::InputsByPosition(graph, node);
      for (size_t i = 0; i < std::min(inputs.size(), roles->second.size()); ++i) {
        if (inputs[i].node == kNoNode) continue;
        const Node& source = graph.node(inputs[i].node);
        if (roles->second[i] == 's') settings_.insert(&source);
        if (roles->second[i] == 'w' && HasSeveralValues(graph, source)) quantized_.insert(&source);
      }
    }
    // Dynamic quantisation multiplies the scale of its input by those of the weights.
    const auto is_dynamic_scale = [&](Endpoint input) {
      return input.port == 1 && graph.node(input.node).op == "DynamicQuantizeLinear";
    };
    if (node.op == "Mul" && std::ranges::any_of(node.inputs, is_dynamic_scale)) {
      for (const Endpoint input : node.inputs) settings_.insert(&graph.node(input.node));
    }
  }

  static bool HasSeveralValues(const Graph& graph, const Node& node) {
    const absl::StatusOr<StoredTensor> value = TensorAttr(graph, node, "value");
    return value.ok() && value->spec.shape.num_elements() > 1;
  }

  // The standard gives these defaults in words, since they depend on the rank.
  void NoteImpliedAttrs(const Graph& graph, const Node& node) {
    const auto note_if = [&](absl::string_view attr, const auto& is_default) {
      const std::optional<Dims> list = AttrAs<Dims>(graph, node, attr);
      if (list && is_default(*list)) implied_.insert({&node, attr});
    };
    if (absl::StrContains(node.op, "Conv") || absl::StrContains(node.op, "Pool") ||
        node.op == "Col2Im" || node.op == "MaxUnpool") {
      for (const char* attr : {"strides", "dilations"})
        note_if(attr, [](const Dims& list) { return AllAre(list, 1); });
      for (const char* attr : {"pads", "output_padding"})
        note_if(attr, [](const Dims& list) { return AllAre(list, 0); });
    }
    if ((node.op == "Conv" || node.op == "ConvTranspose") && node.inputs.size() > 1) {
      const absl::StatusOr<StoredTensor> weights =
          TensorAttr(graph, graph.node(node.inputs[1].node), "value");
      note_if("kernel_shape", [&](const Dims& list) {
        return weights.ok() && weights->spec.shape.rank() == std::ssize(list) + 2 &&
               std::equal(list.begin(), list.end(), weights->spec.shape.dims().begin() + 2);
      });
    }
    if (node.op == "Transpose") {
      note_if("perm", [](const Dims& list) {
        return !list.empty() && list.front() == std::ssize(list) - 1 && list.back() == 0 &&
               std::ranges::adjacent_find(list, std::less_equal{}) == list.end();
      });
    }
  }

  absl::flat_hash_set<const Node*> stacked_;
  absl::flat_hash_set<const Node*> settings_;
  absl::flat_hash_set<const Node*> quantized_;
  absl::flat_hash_set<std::pair<const Node*, absl::string_view>> implied_;
};

}  // namespace

std::unique_ptr<Dialect> NewOnnxDialect(const DiffOptions& options) {
  return std::make_unique<OnnxDialect>(options);
}

}  // namespace graphkit::diff
