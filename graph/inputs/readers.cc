#include "graphkit/graph/inputs/readers.h"

#include "absl/strings/match.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/parse/features.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit::inputs {
namespace {

using Form = Meaning::Form;
using UseOf = absl::FunctionRef<FeedUse(int)>;

// A parser's keys and the defaults that mark a feature as required are constants.
absl::StatusOr<std::vector<Part>> FeatureParts(const Graph& graph, const Node& node, UseOf use_of) {
  const proto::OpDef& signature = *FindSignature(node.op);
  Attrs attrs;
  for (const auto& def : signature.attr()) {
    const Attr* attr = node.FindAttr(def.name());
    GRAPHKIT_ASSIGN_OR_RETURN(
        AttrData value,
        DecodeAttr(attr != nullptr ? graph.Share(attr->encoded)
                                   : Bytes::Own(def.default_value().SerializeAsString())));
    GRAPHKIT_REQUIRE(value.Settle(def.type()), "attr ", Quote(def.name()), " is damaged");
    attrs.Add(def.name(), std::move(value));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<int> arguments,
                            AssignArguments(signature, attrs, std::ssize(node.inputs)));
  Tensors inputs;
  for (const Endpoint input : node.inputs) {
    const auto dtype = static_cast<DType>(signature.input_arg(arguments[inputs.size()]).type());
    const std::optional<Tensor> value = ConstantAt(graph, input);
    const bool is_usable = value && (dtype == DType::kInvalid || dtype == value->dtype());
    inputs.push_back(is_usable ? *value : Tensor::Abstract({dtype, Shape::UnknownRank()}));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Feature> features,
                            FeaturesOf(node.op, {attrs, RefsTo(inputs)}));
  std::vector<Part> parts;
  for (const Feature& feature : features) {
    GRAPHKIT_REQUIRE(!feature.key.empty(), "a key is not a constant");
    parts.push_back(
        {.key = feature.key,
         .dtype = feature.dtype,
         .unit = feature.row_shape().num_elements(),
         .is_repeated = feature.layout != Feature::Layout::kDense || feature.is_padded(),
         .is_required = feature.is_required,
         .is_list = feature.is_list,
         .use = use_of(feature.values)});
  }
  return parts;
}

// A column that is not selected has no dtype, and stays empty.
Meaning CsvMeaning(const Graph& graph, const Node& node, UseOf use_of) {
  constexpr int64_t kMostColumns = 1 << 16;
  Meaning meaning = {.form = Form::kCsv,
                     .separator = AttrAs<std::string>(graph, node, "field_delim").value_or(",")};
  const auto dtypes =
      AttrAs<std::vector<DType>>(graph, node, "OUT_TYPE").value_or(std::vector<DType>());
  const Dims selected = AttrAs<Dims>(graph, node, "select_cols").value_or(Dims());
  for (int i = 0; i < std::min(std::ssize(dtypes), std::ssize(node.inputs) - 1); ++i) {
    const int64_t column = i < std::ssize(selected) ? std::min(selected[i], kMostColumns) : i;
    while (std::ssize(meaning.parts) < column)
      meaning.parts.push_back({.key = Cat(meaning.parts.size())});
    const std::optional<Tensor> fallback = ConstantAt(graph, node.inputs[i + 1]);
    meaning.parts.push_back({.key = Cat(column),
                             .dtype = dtypes[i],
                             .is_required = !fallback || fallback->size() == 0,
                             .use = use_of(i)});
  }
  return meaning;
}

Meaning OfOutput(UseOf use_of, int output) {
  const FeedUse use = use_of(output);
  return use.meaning != nullptr ? *use.meaning : Meaning();
}

Meaning SplitMeaning(const Graph& graph, const Node& node, UseOf use_of) {
  Meaning meaning = OfOutput(use_of, 1);
  const std::optional<Tensor> given =
      node.inputs.size() > 1 ? ConstantAt(graph, node.inputs[1]) : std::nullopt;
  std::string separator =
      given && given->spec() == Spec{DType::kString, {}} ? given->data<std::string>()[0] : "";
  if (node.op == "StringSplit")
    separator = separator.substr(0, 1);  // Any one of its bytes will do.
  meaning.separator = separator.empty() ? " " : separator;
  return meaning;
}

Meaning BoundariesMeaning(const Graph& graph, const Node& node) {
  Meaning meaning;
  for (const float x :
       AttrAs<std::vector<float>>(graph, node, "boundaries").value_or(std::vector<float>()))
    meaning.words.emplace_back(FormatNumber(double{x}), -1);
  std::ranges::sort(meaning.words);
  return meaning;
}

Form ImageFormFor(absl::string_view op) {
  if (absl::StrContains(op, "Jpeg")) return Form::kJpeg;
  return op == "DecodeImage" ? Form::kAnyImage : op == "DecodeBmp" ? Form::kBmp : Form::kPng;
}

}  // namespace

Endpoint HolderOf(const Graph& graph, Endpoint endpoint) {
  for (;;) {
    const Node& node = graph.node(endpoint.node);
    const Op* op = FindOp(node.op);
    const bool passes_on = KindOf(node) == OpKind::kReadVariable || KindOf(node) == OpKind::kCast ||
                           (op != nullptr && internal::ForwardsInputs(*op));
    if (!passes_on || endpoint.port >= std::ssize(node.inputs)) return endpoint;
    endpoint = node.inputs[endpoint.port];
  }
}

std::optional<Tensor> ConstantAt(const Graph& graph, Endpoint endpoint) {
  return AttrAs<Tensor>(graph, graph.node(HolderOf(graph, endpoint).node), "value");
}

std::optional<Meaning> MeaningOfFirstInput(const Graph& graph, const Node& node, UseOf use_of) {
  Meaning meaning;
  switch (KindOf(node)) {
    case OpKind::kBucketize:
      return BoundariesMeaning(graph, node);
    case OpKind::kDecodeBase64:
      meaning = OfOutput(use_of, 0);
      meaning.is_base64 = true;
      return meaning;
    case OpKind::kDecodeBytes:
      return Meaning{.form = Form::kOpaque};
    case OpKind::kDecodeCsv:
      return CsvMeaning(graph, node, use_of);
    case OpKind::kDecodeImage:
      return Meaning{.form = ImageFormFor(node.op)};
    case OpKind::kDecodeWav:
      return Meaning{.form = Form::kWav};
    case OpKind::kHashText:
      if (node.op == "StringToHashBucketFast")
        meaning.buckets = {AttrAs<int64_t>(graph, node, "num_buckets").value_or(0)};
      return meaning;
    case OpKind::kParseExample: {
      const absl::StatusOr<std::vector<Part>> parts = FeatureParts(graph, node, use_of);
      return parts.ok() ? Meaning{.form = Form::kExample, .parts = *parts}
                        : Meaning{.form = Form::kOpaque};
    }
    case OpKind::kParseNumber:
      return Meaning{
          .form = Form::kNumbers,
          .parts = {{.dtype = AttrAs<DType>(graph, node, "out_type").value_or(DType::kFloat32),
                     .use = use_of(0)}}};
    case OpKind::kPrintNumber:
      meaning = OfOutput(use_of, 0);
      meaning.is_printed = true;
      return meaning;
    case OpKind::kSplitText:
      return SplitMeaning(graph, node, use_of);
    default:
      return std::nullopt;
  }
}

}  // namespace graphkit::inputs
