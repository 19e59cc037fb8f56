#include "graphkit/graph/lower/onnx/translate.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/lower/onnx/control_flow.h"
#include "graphkit/graph/lower/onnx/ops.h"
#include "graphkit/graph/lower/onnx/runtime_ops.h"
#include "graphkit/proto/meta_graph.pb.h"

// NOLINTBEGIN(misc-no-recursion): the Writer limits the depth.
namespace graphkit::lower::onnx {
namespace {

namespace format = graphkit::onnx;

constexpr absl::string_view kPrefix = "onnx::";
// Before it, broadcasting and much else had other rules.
constexpr int64_t kOldestOpset = 7;

const std::vector<NativeOp>& AllOps() {
  static const std::vector<NativeOp>& all = *[] {
    auto* ops = new std::vector<NativeOp>;
    for (const auto family :
         {AttentionOps, ConvolutionOps, ElementwiseOps, GeneratorOps, IndexingOps, NormalizationOps,
          ProductOps, QuantizationOps, RecurrentOps, ReductionOps, RegionOps, ResizeOps,
          SamplingOps, ShapeOps, SignalOps, TextOps})
      std::ranges::copy(family(), std::back_inserter(*ops));
    RegisterNativeOps(kPrefix, *ops);
    return ops;
  }();
  return all;
}

class OnnxTranslator final : public Translator {
 public:
  explicit OnnxTranslator(const MetaGraph& meta)
      : meta_(meta), opset_(format::OpsetOf(meta.header(), format::kStandardDomain)) {
    AllOps();
  }

  absl::string_view prefix() const override { return kPrefix; }

  Wires Translate(Writer& out, const Graph& graph, const Node& given, Wires inputs) override {
    if (given.op == format::kAttrsOfFunction) return {out.Constant(Tensor::Scalar(false))};
    const std::vector<Attr> attrs = WithReferencesResolved(given);
    Node node = given;
    node.attrs = attrs;
    if (const Function* function = meta_.FindFunction(node.op))
      return Call(out, *function, node, inputs);
    if (node.op == format::kInitializerOp) return {out.StoredConstant(graph, node)};
    const std::optional<std::string> domain = StringAttr(node, format::kDomain);
    if (domain == kRuntimeDomain)
      return {TranslateRuntimeOp(graph, node, inputs, std::bind_front(AddNewest, std::ref(out)))};
    if (domain) Refuse("the domain ", Quote(*domain));

    const proto::OpDef& signature = SignatureOf(node);
    if (node.op == "Constant") return {Constant(out, graph, node)};
    if (node.op == "Identity") return out.AddAll("Identity", inputs);
    if (node.op == "If") return TranslateIf(out, {meta_, graph, node, inputs});
    if (node.op == "Loop") return TranslateLoop(out, {meta_, graph, node, inputs});
    if (node.op == "Scan" && opset_ < 9) Refuse("opset ", opset_);
    if (node.op == "Scan") return TranslateScan(out, {meta_, graph, node, inputs});

    const bool is_variadic =
        !signature.input_arg().empty() && !signature.input_arg().rbegin()->number_attr().empty();
    Ensure(is_variadic || std::ssize(inputs) <= signature.input_arg_size(), "it takes up to ",
           Plural(signature.input_arg_size(), "input"));
    Ensure(!is_variadic || !inputs.empty(), "it has no input");
    if (node.op == "DequantizeLinear" || node.op == "Cast") Unpack(out, graph, node, inputs);
    return out.AddNative(node.op, inputs, native::OutputCountOf(graph, node),
                         SettingsOf(signature, opset_, node), node.attrs);
  }

 private:
  // A newer attr might change the meaning, so one that the opset lacks is not ignored.
  const proto::OpDef& SignatureOf(const Node& node) const {
    if (opset_ > format::kNewestOpset) Refuse("opset ", opset_);
    const proto::OpDef* signature = format::FindSignature(format::kStandardDomain, node.op, opset_);
    Ensure(signature != nullptr, "opset ", opset_, " has no such op");
    if (opset_ < kOldestOpset &&
        signature != format::FindSignature(format::kStandardDomain, node.op, kOldestOpset))
      Refuse("opset ", opset_);
    for (const Attr& attr : node.attrs) {
      Ensure(absl::StrContains(attr.name, '(') || node.op == "Constant" ||
                 std::ranges::count(signature->attr(), attr.name, &proto::OpDef::AttrDef::name) > 0,
             "opset ", opset_, " has no attr ", Quote(attr.name));
    }
    return *signature;
  }

  static Endpoint AddNewest(Writer& out, absl::string_view op, const Wires& inputs,
                            const AttrList& attrs, absl::Span<const Attr> kept) {
    const proto::OpDef& signature =
        *format::FindSignature(format::kStandardDomain, op, format::kNewestOpset);
    AttrList all = SettingsOf(signature, format::kNewestOpset, {.attrs = kept});
    std::erase_if(all, [&](const auto& entry) {
      return std::ranges::count(attrs, entry.first, &AttrList::value_type::first) > 0;
    });
    all.insert(all.end(), attrs.begin(), attrs.end());
    return out.AddNative(op, inputs, 1, std::move(all), kept)[0];
  }

  static AttrList SettingsOf(const proto::OpDef& signature, int64_t opset, const Node& node) {
    AttrList attrs = {{std::string(kOpset), opset}};
    for (const proto::OpDef::AttrDef& def : signature.attr()) {
      if (def.has_default_value() && node.FindAttr(def.name()) == nullptr)
        attrs.emplace_back(def.name(),
                           Take(DecodeAttr(Bytes::Own(SerializeBinary(def.default_value())))));
    }
    return attrs;
  }

  // Only one that a function's attr gives can still be spelt in another way than as a tensor.
  static Endpoint Constant(Writer& out, const Graph& graph, const Node& node) {
    for (const Attr& attr : node.attrs) {
      if (!absl::StartsWith(attr.name, "value_")) continue;
      const Tensor value = format::TensorOfConstant(attr.name, Take(DecodeAttr(graph, attr)));
      Ensure(!value.is_null(), "attr ", Quote(attr.name), " is of the wrong kind");
      return out.Constant(value);
    }
    return out.StoredConstant(graph, node);
  }

  // Stored integers of less than a byte can be widened for an op that only reads their values.
  static void Unpack(Writer& out, const Graph& graph, const Node& node, Wires& inputs) {
    for (size_t i = 0; const Endpoint source : native::InputsByPosition(graph, node)) {
      const Tensor value =
          source.node != kNoNode ? UnpackedValue(graph, graph.node(source.node)) : Tensor();
      if (!value.is_null()) inputs[i] = out.Constant(value);
      ++i;
    }
  }

  // An attr that refers to one which the call does not give is absent.
  std::vector<Attr> WithReferencesResolved(const Node& node) const {
    std::vector<Attr> attrs;
    for (const Attr& attr : node.attrs) {
      const std::string outer = calls_.empty() || TensorInAttr(attr.encoded)
                                    ? ""
                                    : Take(ParseAttr(attr.encoded)).placeholder();
      if (outer.empty()) {
        attrs.push_back(attr);
      } else if (const auto found = calls_.back().find(outer); found != calls_.back().end()) {
        attrs.push_back({attr.name, found->second.encoded, found->second.elements});
      }
    }
    return attrs;
  }

  Wires Call(Writer& out, const Function& function, const Node& node, const Wires& inputs) {
    if (node.FindAttr(format::kCaptures) != nullptr) Refuse("a subgraph as the attr of a function");
    std::map<absl::string_view, Attr> attrs;
    for (const Attr& attr : node.attrs) attrs[attr.name] = attr;
    for (const Node& holder : function.body.nodes()) {
      if (holder.op != format::kAttrsOfFunction) continue;
      for (const Attr& attr : holder.attrs) attrs.try_emplace(attr.name, attr);
    }
    const auto own =
        function.header->attr().find(Cat(native::kOpsetPrefix, format::kStandardDomain));
    const int64_t outer_opset =
        std::exchange(opset_, own != function.header->attr().end() ? own->second.i() : opset_);
    calls_.push_back(std::move(attrs));
    const absl::StatusOr<Wires> results =
        Attempt([&] { return out.Inline(function.body, inputs, function.name + "/"); });
    calls_.pop_back();
    opset_ = outer_opset;
    // The call has a node of its own, so that each of its outputs is a tensor of its own.
    return out.AddAll("IdentityN", Take(results));
  }

  const MetaGraph& meta_;
  int64_t opset_;
  std::vector<std::map<absl::string_view, Attr>> calls_;  // The attrs of those being inlined.
};

}  // namespace

std::unique_ptr<Translator> NewTranslator(const MetaGraph& meta) {
  return std::make_unique<OnnxTranslator>(meta);
}

std::vector<std::string> RunnableOps() {
  std::vector<std::string> names = RunnableRuntimeOps();
  names.insert(names.end(), {"Constant", "Identity", "If", "Loop", "Scan"});
  for (const NativeOp& op : AllOps()) {
    if (op.name[0] != '_') names.emplace_back(op.name);
  }
  return names;
}

}  // namespace graphkit::lower::onnx
// NOLINTEND(misc-no-recursion)
