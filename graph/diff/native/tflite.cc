#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "graphkit/graph/diff/native/dialect.h"
#include "graphkit/graph/diff/tensorflow/idioms.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/formats/tflite/frontend.h"

namespace graphkit::diff {
namespace {

class TfLiteDialect final : public NativeDialect {
 public:
  using NativeDialect::NativeDialect;

  // A tensor that is quantised by blocks has its scales as inputs.
  Plumbing Survey(const GraphElements& graph, bool /*is_whole*/) override {
    const auto survey = [&](const Graph& body) {
      for (const Node& node : body.nodes()) {
        if (node.op != tflite::kConstantOp) continue;
        for (const Endpoint input : node.inputs) scales_.insert(&body.node(input.node));
      }
    };
    survey(graph.meta().graph());
    for (const Function& function : graph.meta().functions()) survey(function.body);
    return {};
  }

  // Quantised integers are weights, and their scales are not.
  void Refine(const Node& node, Label& label, Labelled& /*references*/,
              NormalForm& form) const override {
    const bool is_quantized = node.FindAttr("scale") != nullptr || !node.inputs.empty();
    for (Property& property : label.properties) {
      if (property.type != Property::Type::kTensor) continue;
      property.is_weight =
          label.meaning.is_constant && property.name == "value" && !scales_.contains(&node) &&
          (property.is_weight ||
           (is_quantized && form.ValueOf(property).value().spec.shape.num_elements() > 1));
    }
  }
  bool NeedsOwnLabel(const Node& node) const override { return scales_.contains(&node); }

  // A name joins those of all the TensorFlow nodes that were fused, the last of them first.
  std::string PlainName(absl::string_view name) const override {
    return WithoutCalls(name.substr(0, name.find(';')));
  }
  bool DescribesInputs(absl::string_view attr) const override {
    return attr == "dtype" || attr == "shape" || attr == "version" ||
           absl::EndsWith(attr, ".dtype") || absl::EndsWith(attr, ".shape");
  }
  std::vector<Idiom> FindIdioms(const NormalForm& form) const override {
    constexpr auto kSpellings =
        std::to_array<Spellings::value_type>({{"ADD", "Add"},
                                              {"DIV", "RealDiv"},
                                              {"LOGISTIC", "Sigmoid"},
                                              {"MEAN", "Mean"},
                                              {"MUL", "Mul"},
                                              {"NEG", "Neg"},
                                              {"POW", "Pow"},
                                              {"RELU6", "Relu6"},
                                              {"RSQRT", "Rsqrt"},
                                              {"SQRT", "Sqrt"},
                                              {"SQUARE", "Square"},
                                              {"SQUARED_DIFFERENCE", "SquaredDifference"},
                                              {"SUB", "Sub"},
                                              {"TANH", "Tanh"}});
    return FindTensorFlowIdioms(form, kSpellings);
  }

 private:
  absl::flat_hash_set<const Node*> scales_;
};

}  // namespace

std::unique_ptr<Dialect> NewTfLiteDialect(const DiffOptions& options) {
  return std::make_unique<TfLiteDialect>(options);
}

}  // namespace graphkit::diff
