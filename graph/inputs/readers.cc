#include "graphkit/graph/inputs/readers.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/parse/features.h"
#include "graphkit/graph/passes/deduce.h"
#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/cast.h"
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
  Meaning meaning = {
      .form = Form::kCsv,
      .delimiter = AttrAs<std::string>(graph, node, "field_delim").value_or(","),
      .missing_marks = {"", AttrAs<std::string>(graph, node, "na_value").value_or("")}};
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
  const std::string separator =
      given && given->spec() == Spec{DType::kString, {}} ? given->data<std::string>()[0] : "";
  std::set<std::string> choices;
  for (const char byte : separator)
    choices.insert(node.op == "StringSplit" ? std::string{byte} : separator);
  if (choices.empty()) choices = {" "};
  // Text that is split into words and then into characters is still just words.
  if (meaning.separators.empty() || meaning.separators[0] != choices)
    meaning.separators.insert(meaning.separators.begin(), std::move(choices));
  return meaning;
}

Meaning BoundariesMeaning(const Graph& graph, const Node& node) {
  Meaning meaning;
  for (const float x :
       AttrAs<std::vector<float>>(graph, node, "boundaries").value_or(std::vector<float>()))
    meaning.words.emplace_back(FormatNumber(double{x}), Meaning::kBoundary);
  std::ranges::sort(meaning.words);
  return meaning;
}

Form ImageFormFor(absl::string_view op) {
  if (absl::StrContains(op, "Jpeg")) return Form::kJpeg;
  return op == "DecodeImage" ? Form::kAnyImage : op == "DecodeBmp" ? Form::kBmp : Form::kPng;
}

std::optional<Meaning> ReadBy(const Graph& graph, const Node& node, UseOf use_of) {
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

// NOLINTBEGIN(misc-no-recursion): `depth` bounds it.

// Parsers can be chained so that the parts nest without limit, or double at each step.
bool IsWithin(const Meaning& meaning, int64_t depth, int64_t& parts_left) {
  depth -= std::ssize(meaning.separators) + 1;
  parts_left -= std::ssize(meaning.parts);
  return depth >= 0 && parts_left >= 0 && std::ranges::all_of(meaning.parts, [&](const Part& part) {
           return part.use.meaning == nullptr || IsWithin(*part.use.meaning, depth, parts_left);
         });
}

// A small constant, or what a few elementwise ops make of such, as in a Normalization layer.
std::optional<Tensor> Folded(const Graph& graph, Endpoint endpoint, int depth = 3) {
  const Node& node = graph.node(HolderOf(graph, endpoint).node);
  if (depth == 0 || !TraitsOf(node).function || node.inputs.size() > 2) {
    const std::optional<Tensor> value = ConstantAt(graph, endpoint);
    return value && IsSmall(value->spec()) ? value : std::nullopt;
  }
  Tensors inputs;
  DTypes dtypes;
  for (const Endpoint input : node.inputs) {
    const std::optional<Tensor> value = Folded(graph, input, depth - 1);
    if (!value) return std::nullopt;
    dtypes.push_back(inputs.emplace_back(*value).dtype());
  }
  const absl::StatusOr<Call> call = BindKernel(graph, node, dtypes);
  const absl::StatusOr<Deduced> deduced =
      call.ok() ? Deduce(*call, RefsTo(inputs), Folding::kSmall) : call.status();
  return deduced.ok() && deduced->is_folded ? std::optional(deduced->outputs[0]) : std::nullopt;
}

// NOLINTEND(misc-no-recursion)

// The operand in `slot` for which `function` gives `y`, or NaN.
double Inverse(ScalarFunction function, int slot, double y, double other) {
  using enum ScalarFunction;
  switch (function) {
    case kAbs:
    case kClip:
    case kMax:
    case kMin:
    case kRelu:
      return y;
    case kAdd:
      return y - other;
    case kSub:
      return slot == 0 ? y + other : other - y;
    case kMul:
      return y / other;
    case kDiv:
    case kDivNoNan:
    case kFloorDiv:
      return slot == 0 ? y * other : other / y;
    case kNeg:
      return -y;
    case kExp:
      return std::log(y);
    case kLog:
      return std::exp(y);
    case kLog1p:
      return std::expm1(y);
    case kSqrt:
      return y * y;
    case kSquare:
      return std::sqrt(y);
    default:
      return NAN;
  }
}

// An operand that is not known is taken for 1, which at least keeps the boundaries' order.
std::vector<Meaning::Word> BoundariesBefore(const Graph& graph, const Node& node, int slot,
                                            const Meaning& result) {
  constexpr size_t kMostBoundaries = 1 << 12;
  if (std::ranges::count(result.words, Meaning::kBoundary, &Meaning::Word::second) == 0) return {};
  const std::optional<Tensor> other =
      node.inputs.size() == 2 ? Folded(graph, node.inputs[1 - slot]) : std::nullopt;
  const Tensor one = Tensor::Scalar(1.0);
  std::vector<Meaning::Word> before;
  for (const double operand :
       Cast(other.value_or(one), DType::kFloat64).value_or(one).ToVector<double>()) {
    for (const auto& [text, id] : result.words) {
      double y = 0;
      if (id != Meaning::kBoundary || !absl::SimpleAtod(text, &y) ||
          before.size() == kMostBoundaries)
        continue;
      if (const double x = Inverse(*TraitsOf(node).function, slot, y, operand); std::isfinite(x))
        before.emplace_back(FormatNumber(x), id);
    }
  }
  return before;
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

std::optional<StoredTensor> StoredValueOf(const Graph& graph, const Node& node) {
  absl::StatusOr<StoredTensor> stored = TensorAttr(graph, node, "value");
  return stored.ok() ? std::optional(*std::move(stored)) : std::nullopt;
}

std::optional<Tensor> ConstantAt(const Graph& graph, Endpoint endpoint) {
  constexpr int64_t kMostElements = 1 << 14;
  const std::optional<StoredTensor> stored =
      StoredValueOf(graph, graph.node(HolderOf(graph, endpoint).node));
  if (!stored || stored->spec.shape.num_elements() > kMostElements) return std::nullopt;
  const absl::StatusOr<Tensor> value = stored->Expand();
  return value.ok() ? std::optional(value->Contiguous().value_or(*value)) : std::nullopt;
}

std::optional<Meaning> MeaningOfFirstInput(const Graph& graph, const Node& node, UseOf use_of) {
  constexpr int kDeepest = 6;
  int64_t parts_left = 1 << 17;
  std::optional<Meaning> meaning = ReadBy(graph, node, use_of);
  return !meaning || IsWithin(*meaning, kDeepest, parts_left) ? meaning
                                                              : Meaning{.form = Form::kOpaque};
}

std::shared_ptr<const Meaning> MeaningOfOperand(const Graph& graph, const Node& node, int slot,
                                                const Meaning* result) {
  const std::optional<ScalarFunction> function = TraitsOf(node).function;
  if (!function) return nullptr;
  const bool compares = function == ScalarFunction::kEqual || function == ScalarFunction::kNotEqual;
  Meaning meaning;
  if (compares && node.inputs.size() == 2 && TypeAttr(node, "T") == DType::kString) {
    const std::optional<Tensor> other = ConstantAt(graph, node.inputs[1 - slot]);
    if (!other || other->dtype() != DType::kString) return nullptr;
    for (const std::string& word : other->ToVector<std::string>())
      meaning.words.emplace_back(word, Meaning::kNoId);
  } else if (result != nullptr) {
    meaning.words = BoundariesBefore(graph, node, slot, *result);
  }
  std::ranges::sort(meaning.words);
  return meaning.words.empty() ? nullptr : std::make_shared<Meaning>(std::move(meaning));
}

}  // namespace graphkit::inputs
