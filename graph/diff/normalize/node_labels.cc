#include "graphkit/graph/diff/normalize/node_labels.h"

#include <algorithm>

#include "graphkit/graph/diff/normalize/canonical_attr.h"
#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/graph.pb.h"

namespace graphkit::diff {
namespace {

using Type = Property::Type;

// Larger nodes hold weights, which seldom repeat.
constexpr size_t kMaxKeyBytes = 512;

Kind KindOf(Node::Role role) {
  using enum Node::Role;
  if (role == kOp) return Kind::kNode;
  if (role == kMissing) return Kind::kExternal;
  return role == kControlResult ? Kind::kControlResult : Kind::kParameter;
}

int64_t RepeatedControls(const Node& node) {
  auto controls = node.controls;
  std::ranges::sort(controls);
  return std::ssize(std::ranges::unique(controls));
}

}  // namespace

struct NodeLabeler::Draft {
  Label label;
  Labelled result;
};

absl::StatusOr<const Labelled*> NodeLabeler::LabelNode(const Node& node) {
  const bool may_repeat = !form_.dialect().NeedsOwnLabel(node) && MakeKey(node);
  if (may_repeat) {
    if (const auto found = seen_.find(key_); found != seen_.end()) return &found->second;
  }
  Draft draft;
  GRAPHKIT_RETURN_IF_ERROR(Describe(node, draft), graphkit::Describe(node));
  draft.result.label = form_.AddLabel(std::move(draft.label));
  return &((may_repeat ? seen_[key_] : unique_) = std::move(draft.result));
}

// False if the label depends on more than the key would hold.
bool NodeLabeler::MakeKey(const Node& node) {
  key_.assign(1, static_cast<char>(node.role));
  const auto append = [&](absl::string_view field) {
    if (key_.size() + field.size() > kMaxKeyBytes) return false;
    const auto size = static_cast<uint16_t>(field.size());
    key_.append(reinterpret_cast<const char*>(&size), sizeof(size))
        .append(field.data(), field.size());
    return true;
  };
  return (node.controls.size() < 2 || !options_.like_tensorflow) && append(node.op) &&
         append(node.device) && append(node.other_fields) &&
         std::ranges::all_of(node.attrs, [&](const Attr& attr) {
           return append(attr.name) && append(attr.encoded) && append(attr.elements);
         });
}

absl::Status NodeLabeler::Describe(const Node& node, Draft& draft) {
  Label& label = draft.label;
  label = {
      .kind = KindOf(node.role), .meaning = Frontend::Of(meta_).MeaningOf(node.op), .op = node.op};
  if (const Function* callee = options_.like_tensorflow ? nullptr : meta_.FindFunction(node.op)) {
    label.op = "(call)";
    label.meaning = {.is_call = true};
    draft.result.functions.emplace_back(form_.InternRole("function"), callee);
  }
  for (const Attr& attr : node.attrs) {
    if (label.kind == Kind::kParameter && attr.name == "index") continue;  // An edge says that.
    GRAPHKIT_ASSIGN_OR_RETURN(label.properties.emplace_back(),
                              AttrProperty(attr, NoiseOf(node.op, attr.name), draft), "attr ",
                              Quote(attr.name));
  }
  form_.dialect().Refine(node, label, draft.result, form_);
  for (Property& property : label.properties) {
    if (!property.is_weight) property.shape_digest = property.digest;
  }
  if (!options_.keep_default_attrs && !options_.like_tensorflow) AddDefaults(node.op, draft);

  // In parentheses, these cannot be the name of an attr.
  if (!node.device.empty()) {
    label.properties.push_back(
        PlainProperty("(device)", Type::kText, form_.Retain(Quote(node.device)),
                      options_.ignore_devices ? Noise::kDevices : Noise::kNone));
  }
  if (!options_.like_tensorflow && !node.other_fields.empty()) {
    label.properties.push_back(PlainProperty("(other fields)", Type::kBytes, node.other_fields));
  }
  if (const int64_t repeats = options_.like_tensorflow ? RepeatedControls(node) : 0; repeats > 0) {
    label.properties.push_back(
        PlainProperty("(repeated control inputs)", Type::kText, form_.Retain(Cat(repeats))));
  }
  return absl::OkStatus();
}

// The format's defaults come first, so that a graph is the same with and without the signatures
// that a model declares. Those of a later exporter may have more attrs.
void NodeLabeler::AddDefaults(absl::string_view op, Draft& draft) {
  std::vector<Property>& properties = draft.label.properties;
  std::vector<absl::string_view> settled;
  for (const proto::OpDef* signature : {meta_.FindOpSignature(op), meta_.FindDeclaredOp(op)}) {
    if (signature == nullptr) continue;
    for (const proto::OpDef::AttrDef& def : signature->attr()) {
      if (!def.has_default_value() || std::ranges::count(settled, def.name()) > 0) continue;
      settled.emplace_back(def.name());
      Draft unused;
      const absl::StatusOr<Property> implied = AttrProperty(
          {.name = def.name(), .encoded = form_.Retain(SerializeBinary(def.default_value()))},
          Noise::kImplied, unused);
      if (!implied.ok()) continue;
      const auto spelt = std::ranges::find(properties, def.name(), &Property::name);
      if (spelt == properties.end()) {
        properties.push_back(*implied);
      } else if (spelt->counts() && spelt->digest == implied->digest &&
                 spelt->type != Type::kRichAttr) {
        spelt->noise = Noise::kDefaultAttr;
      }
    }
  }
}

Noise NodeLabeler::NoiseOf(absl::string_view op, absl::string_view attr) const {
  if (std::ranges::count(options_.ignore_attrs, attr) > 0) return Noise::kChosenAttrs;
  return form_.dialect().NoiseOf(op, attr);
}

absl::StatusOr<Property> NodeLabeler::AttrProperty(const Attr& attr, Noise noise, Draft& draft) {
  if (const auto tensor = TensorInAttr(attr.encoded))
    return TensorProperty(attr.name, *tensor, attr.elements, noise);
  GRAPHKIT_ASSIGN_OR_RETURN(proto::AttrValue value, ParseAttr(attr.encoded));
  if (value.has_tensor() && EncodedUnknownFields(value).empty()) {  // It came in several pieces.
    return TensorProperty(attr.name, form_.Retain(SerializeBinary(value.tensor())), {}, noise);
  }
  if (!options_.like_tensorflow) {
    const auto stem_of = [&](const std::string& name) {
      return form_.dialect().StemOfFunction(name).value_or(name);
    };
    GRAPHKIT_RETURN_IF_ERROR(
        Canonicalize(attr.name, value, [&](const std::string& path, const std::string& name) {
          const Function* function = meta_.FindFunction(name);
          if (function != nullptr && noise == Noise::kNone)
            draft.result.functions.emplace_back(form_.InternRole(path), function);
          return function != nullptr ? "<function>" : stem_of(name);
        }));
    if (value.value_case() == proto::AttrValue::kS &&
        form_.dialect().HoldsFunctionName(draft.label.kind, attr.name))
      value.set_s(stem_of(value.s()));
  }
  std::string encoded = SerializeBinary(value);
  return PlainProperty(attr.name, IsPlain(value) ? Type::kAttr : Type::kRichAttr,
                       encoded == attr.encoded ? attr.encoded : form_.Retain(std::move(encoded)),
                       noise);
}

absl::StatusOr<Property> NodeLabeler::TensorProperty(absl::string_view name,
                                                     absl::string_view tensor,
                                                     absl::string_view elements,
                                                     Noise noise) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor constant,
                            StoredTensor::Decode({.view = tensor}, elements));
  return Property{
      .name = name,
      .type = Type::kTensor,
      .value = tensor,
      .elements = elements,
      .noise = noise,
      .is_weight = IsFloat(constant.spec.dtype) && constant.spec.shape.num_elements() > 1,
      .digest = DigestOf(constant, options_.like_tensorflow),
      .shape_digest = Digest::Of(ToString(constant.spec)).Then(constant.opaque)};
}

absl::StatusOr<Labelled> NodeLabeler::LabelFunction(const Function& function) {
  Draft draft{.label = {.kind = Kind::kFunction, .op = "function"}};
  const std::map<absl::string_view, const proto::AttrValue*> attrs =
      SortedByName(function.header->attr());
  for (const auto& [name, value] : attrs) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        draft.label.properties.emplace_back(),
        AttrProperty({.name = name, .encoded = form_.Retain(SerializeBinary(*value))},
                     NoiseOf("", name), draft),
        "attr ", Quote(name));
  }

  // What neither the attrs nor the body's arguments and results have covered.
  proto::FunctionDef rest;
  *rest.mutable_resource_arg_unique_id() = function.header->resource_arg_unique_id();
  proto::OpDef& signature = *rest.mutable_signature() = function.header->signature();
  if (signature.is_stateful())
    draft.label.properties.push_back(PlainProperty("(stateful)", Type::kText, "true"));
  signature.clear_is_stateful();
  signature.clear_name();
  signature.clear_input_arg();
  signature.clear_output_arg();
  signature.clear_control_output();
  if (signature.ByteSizeLong() == 0) rest.clear_signature();
  if (std::string bytes = SerializeBinary(rest) + EncodedUnknownFields(*function.header);
      !bytes.empty()) {
    draft.label.properties.push_back(
        PlainProperty("(other fields)", Type::kBytes, form_.Retain(std::move(bytes))));
  }
  draft.result.label = form_.AddLabel(std::move(draft.label));
  return std::move(draft.result);
}

}  // namespace graphkit::diff
