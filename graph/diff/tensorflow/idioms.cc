#include "graphkit/graph/diff/tensorflow/idioms.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "graphkit/graph/diff/tensorflow/scopes.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit::diff {
namespace {

using Ops = std::initializer_list<absl::string_view>;

// No idiom has more nodes, which bounds every walk here.
constexpr size_t kMostNodes = 40;

struct Formula {
  absl::string_view name;
  double (*at)(double a, double b);
};

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double Relu6(double x) { return std::clamp(x, 0.0, 6.0); }

constexpr auto kArithmetic = std::to_array<Formula>({
    {"Add", [](double a, double b) { return a + b; }},
    {"AddV2", [](double a, double b) { return a + b; }},
    {"Cast", [](double a, double) { return a; }},
    {"Erf", [](double a, double) { return std::erf(a); }},
    {"Erfc", [](double a, double) { return std::erfc(a); }},
    {"Identity", [](double a, double) { return a; }},
    {"Mul", [](double a, double b) { return a * b; }},
    {"Neg", [](double a, double) { return -a; }},
    {"Pow", [](double a, double b) { return std::pow(a, b); }},
    {"RealDiv", [](double a, double b) { return a / b; }},
    {"Relu6", [](double a, double) { return Relu6(a); }},
    {"Sigmoid", [](double a, double) { return Logistic(a); }},
    {"Softplus", [](double a, double) { return std::log1p(std::exp(a)); }},
    {"Sqrt", [](double a, double) { return std::sqrt(a); }},
    {"Square", [](double a, double) { return a * a; }},
    {"Sub", [](double a, double b) { return a - b; }},
    {"Tanh", [](double a, double) { return std::tanh(a); }},
});

constexpr auto kActivations = std::to_array<Formula>({
    {"GELU", [](double x, double) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
    {"GELU (tanh)",
     [](double x, double) {
       return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
     }},
    {"GELU (sigmoid)", [](double x, double) { return x * Logistic(1.702 * x); }},
    {"swish", [](double x, double) { return x * Logistic(x); }},
    {"hard swish", [](double x, double) { return x * Relu6(x + 3) / 6; }},
    {"hard sigmoid", [](double x, double) { return Relu6(x + 3) / 6; }},
    {"mish", [](double x, double) { return x * std::tanh(std::log1p(std::exp(x))); }},
});

class IdiomFinder {
 public:
  IdiomFinder(const NormalForm& form, Spellings spellings)
      : form_(form), spellings_(spellings), is_taken_(form.size(), false) {}

  // From the outputs backwards, so that hard swish comes before the hard sigmoid inside it.
  std::vector<Idiom> Run() && {
    for (ElementId id = form_.size() - 1; id >= 0; --id) {
      if (form_.kind(id) != Kind::kNode || is_taken_[id]) continue;
      if (Is(id, {"Mul", "RealDiv"})) TryActivation(id);
      if (Is(id, {"Rsqrt", "Sqrt"})) TryNorm(id);
      if (Is(id, {"FusedBatchNormV3"})) TryFusedLayerNorm(id);
      if (Is(id, {"RandomUniform", "StatelessRandomUniformV2"})) TryDropout(id);
      if (Is(id, {"MatMul"}) && absl::EndsWith(NameScope(id), "Tensordot"))
        Add("MatMul", Around(id, [&](ElementId other) { return IsWithin(other, NameScope(id)); }));
    }
    return std::move(idioms_);
  }

 private:
  absl::string_view OpOf(ElementId id) const {
    const absl::string_view op = form_.label(id).op;
    const auto* found = std::ranges::find(spellings_, op, &Spellings::value_type::first);
    return found != spellings_.end() ? found->second : op;
  }
  bool Is(ElementId id, Ops ops) const { return std::ranges::count(ops, OpOf(id)) > 0; }
  absl::string_view NameScope(ElementId id) const {
    const absl::string_view name = form_.element(id).name;
    return name.substr(0, absl::StrContains(name, '/') ? name.rfind('/') : 0);
  }
  bool IsWithin(ElementId id, absl::string_view scope) const {
    return absl::StartsWith(form_.element(id).name, scope);
  }

  // kNoElement if it has no such input.
  ElementId Input(ElementId id, size_t slot) const {
    const absl::string_view role = slot == 0 ? "input 0" : "input 1";
    for (const Edge edge :
         id == kNoElement ? absl::Span<const Edge>() : form_.sources(id).subspan(0, kMostNodes)) {
      if (form_.role(edge.role).name == role) return edge.other;
    }
    return kNoElement;
  }

  std::optional<double> Scalar(ElementId id) {
    if (id == kNoElement || !form_.label(id).meaning.is_constant) return std::nullopt;
    const auto [entry, is_new] = scalars_.try_emplace(form_.element(id).label);
    const Property* property = form_.label(id).Find("value");
    if (!is_new || property == nullptr || property->type != Property::Type::kTensor ||
        property->is_weight)
      return entry->second;
    const absl::StatusOr<StoredTensor> value = form_.ValueOf(*property);
    if (!value.ok() || value->stored.is_null() || value->spec.shape.num_elements() != 1)
      return std::nullopt;
    double number = 0;
    if (absl::SimpleAtod(FormatElement(value->stored, 0), &number)) entry->second = number;
    return entry->second;
  }

  // `start`, and what can be reached from it through nodes that are inside.
  std::vector<ElementId> Around(ElementId start,
                                absl::FunctionRef<bool(ElementId)> is_inside) const {
    std::vector<ElementId> nodes = {start};
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const absl::Span<const Edge> edges : {form_.sources(nodes[i]), form_.users(nodes[i])}) {
        for (const auto [other, role] : edges.subspan(0, kMostNodes)) {
          if (nodes.size() < kMostNodes && form_.kind(other) == Kind::kNode && !is_taken_[other] &&
              std::ranges::count(nodes, other) == 0 && is_inside(other))
            nodes.push_back(other);
        }
      }
    }
    return nodes;
  }

  void Add(absl::string_view name, std::vector<ElementId> nodes) {
    for (const ElementId id : nodes) is_taken_[id] = true;
    idioms_.push_back({std::string(name), std::move(nodes)});
  }

  // The nodes that compute `result` from `x` and from scalars alone, each before its inputs.
  std::vector<ElementId> Formulas(ElementId result, ElementId x) {
    std::vector<ElementId> nodes = {result};
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (Scalar(nodes[i])) continue;
      if (nodes.size() > kMostNodes || Input(nodes[i], 0) == kNoElement ||
          std::ranges::count(kArithmetic, OpOf(nodes[i]), &Formula::name) == 0)
        return {};
      for (const ElementId input : {Input(nodes[i], 0), Input(nodes[i], 1)}) {
        if (input != kNoElement && input != x && std::ranges::count(nodes, input) == 0)
          nodes.push_back(input);
      }
    }
    std::ranges::sort(nodes, std::greater{});  // Elements are in dataflow order.
    return nodes;
  }

  double Evaluate(absl::Span<const ElementId> nodes, ElementId x, double point) {
    absl::InlinedVector<double, kMostNodes> values(nodes.size(), NAN);
    const auto value = [&](ElementId id) {
      if (id == kNoElement) return 0.0;
      return id == x ? point : values[std::ranges::find(nodes, id) - nodes.begin()];
    };
    for (size_t i = nodes.size(); i-- > 0;) {
      const auto* formula = std::ranges::find(kArithmetic, OpOf(nodes[i]), &Formula::name);
      values[i] = formula == kArithmetic.end()
                      ? Scalar(nodes[i]).value_or(NAN)
                      : formula->at(value(Input(nodes[i], 0)), value(Input(nodes[i], 1)));
    }
    return values[0];
  }

  void TryActivation(ElementId result) {
    // Its argument is a few steps above its last node.
    constexpr size_t kMostArguments = 8;
    std::vector<ElementId> arguments = {result};
    for (size_t i = 0; i < arguments.size() && i < kMostArguments; ++i) {
      const ElementId x = arguments[i];
      const std::vector<ElementId> nodes = i > 0 ? Formulas(result, x) : std::vector<ElementId>();
      const auto bends = [&](ElementId id) {
        return Is(id, {"Erf", "Erfc", "Relu6", "Sigmoid", "Tanh"});
      };
      for (const Formula& activation : std::ranges::any_of(nodes, bends)
                                           ? absl::MakeSpan(kActivations)
                                           : absl::Span<const Formula>()) {
        const bool fits =
            std::ranges::all_of(std::array{-4.0, -2.5, -0.7, 0.4, 1.9, 3.5}, [&](double point) {
              return std::abs(Evaluate(nodes, x, point) - activation.at(point, 0)) < 2e-5;
            });
        if (fits) return Add(activation.name, nodes);
      }
      if (std::ranges::count(kArithmetic, OpOf(x), &Formula::name) == 0) continue;
      for (const ElementId input : {Input(x, 0), Input(x, 1)}) {
        if (input != kNoElement && !Scalar(input) && std::ranges::count(arguments, input) == 0)
          arguments.push_back(input);
      }
    }
  }

  // The nodes of the same layer that have one of these ops.
  std::vector<ElementId> InLayer(ElementId id, Ops ops) const {
    const std::string layer = LayerScope(form_.element(id).name);
    return Around(id, [&](ElementId other) {
      return Is(other, ops) && (layer.empty() || IsWithin(other, layer + "/"));
    });
  }

  void TryNorm(ElementId root) {
    const ElementId variance = Input(Input(root, 0), 0);
    if (variance == kNoElement || !Is(variance, {"Mean"})) return;
    // Over several axes, or over the batch, it is another kind of norm.
    if (Scalar(Input(variance, 1)).value_or(0) == 0) return;
    std::vector<ElementId> nodes =
        InLayer(root, {"Add", "AddV2", "Mean", "Mul", "Neg", "Pow", "RealDiv", "Square",
                       "SquaredDifference", "StopGradient", "Sub"});
    const auto means = std::ranges::count_if(nodes, [&](ElementId id) { return Is(id, {"Mean"}); });
    if (means <= 2 && nodes.size() <= 16)
      Add(means == 2 ? "layer norm" : "RMS norm", std::move(nodes));
  }

  // Keras 2 runs a layer norm as a batch norm with a scale of ones.
  void TryFusedLayerNorm(ElementId id) {
    if (Input(id, 1) == kNoElement || !Is(Input(id, 1), {"Fill"})) return;
    Add("layer norm",
        InLayer(id, {"AddV2", "Fill", "Mul", "Pack", "Reshape", "Shape", "StridedSlice"}));
  }

  void TryDropout(ElementId id) {
    const std::string layer = LayerScope(form_.element(id).name);
    std::vector<ElementId> nodes = Around(id, [&](ElementId other) {
      return absl::StrContains(
                 NameScope(other).substr(std::min(layer.size(), NameScope(other).size())),
                 "dropout") &&
             LayerScope(form_.element(other).name) == layer;
    });
    if (std::ranges::any_of(nodes, [&](ElementId other) { return Is(other, {"GreaterEqual"}); }))
      Add("dropout", std::move(nodes));
  }

  const NormalForm& form_;
  const Spellings spellings_;
  std::vector<bool> is_taken_;
  absl::flat_hash_map<LabelId, std::optional<double>> scalars_;
  std::vector<Idiom> idioms_;
};

}  // namespace

std::vector<Idiom> FindTensorFlowIdioms(const NormalForm& form, Spellings spellings) {
  return IdiomFinder(form, spellings).Run();
}

}  // namespace graphkit::diff
