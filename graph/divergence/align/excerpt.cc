#include "graphkit/graph/divergence/align/excerpt.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/base/throwing.h"

// NOLINTBEGIN(misc-no-recursion): an expansion's steps are no deeper than the ops that define them.
namespace graphkit::divergence {
namespace {

class ExcerptWriter {
 public:
  using Copies = std::map<Endpoint, Endpoint>;

  Endpoint Input(const std::string& name, const Spec& spec) {
    if (graph_.Find(name) != kNoNode) return {.node = graph_.Find(name)};
    return {.node = AddNode(graph_, name, "Placeholder", {},
                            {{"dtype", spec.dtype}, {"shape", spec.shape}})};
  }

  // `copies` has the stretch's sources.
  Endpoint Copy(Replay& replay, const Tie::Stretch& stretch, Copies copies, Endpoint end) {
    for (const NodeId id : stretch.nodes) {
      std::vector<Endpoint> inputs;
      Tensors operands;
      const bool is_size = replay.SourcesOf(id).empty();
      for (const Endpoint input : is_size ? decltype(Node::inputs)() : replay.node(id).inputs) {
        const Tensor value = replay.Value(input);
        const bool varies = copies.contains(input) && !constants_.contains(copies[input].node);
        inputs.push_back(copies.contains(input) ? copies[input] : Constant(value));
        operands.push_back(varies ? Tensor::Abstract(value.spec()) : value);
      }
      if (std::ranges::all_of(inputs,
                              [&](Endpoint input) { return constants_.contains(input.node); })) {
        for (const Endpoint tensor : replay.OutputsOf(id))
          copies[tensor] = Constant(replay.Value(tensor));
        continue;
      }
      name_ = std::string(replay.node(id).name);
      for (int32_t port = 0;
           const Endpoint output : AddCall(replay.step(id).call, inputs, operands))
        copies[{id, port++}] = output;
    }
    return copies.at(end);
  }

  Endpoint Reorder(Endpoint x, const Shape& from, const Reordering& way, const Shape& to) {
    const DType dtype = DType::kFloat32;
    if (from == to && std::ranges::is_sorted(way.order)) return x;
    name_ = "reordered";
    const auto list = [&](const Dims& dims) {
      return Constant(Tensor::Of<int32_t>({std::ssize(dims)}, {dims.begin(), dims.end()}));
    };
    x = Add("Transpose", {Add("Reshape", {x, list(way.dims)}, {{"T", dtype}}), list(way.order)},
            {{"T", dtype}});
    return Add("Reshape", {x, list(to.dims())}, {{"T", dtype}});
  }

  Endpoint Cast(Endpoint x, DType from, DType to) {
    return from == to ? x : Add("Cast", {x}, {{"SrcT", from}, {"DstT", to}});
  }

  Endpoint Real(Replay& replay, Endpoint original, Endpoint x) {
    name_ = "real";
    const DType dtype = replay.Value(original).dtype();
    x = Cast(x, dtype, DType::kFloat32);
    const Quantizer* quantizer = replay.QuantizerOf(original);
    if (quantizer == nullptr || !IsInteger(dtype)) return x;
    x = Add("Sub", {x, Constant(Tensor::Scalar(static_cast<float>(quantizer->zero_point)))},
            {{"T", DType::kFloat32}});
    return Add("Mul", {x, Constant(Tensor::Scalar(quantizer->scale))}, {{"T", DType::kFloat32}});
  }

  std::string Finish(Endpoint result) && {
    constexpr int kProducer = 2000;
    if (const NodeId taken = graph_.Find("result"); taken != kNoNode)
      graph_.Rename(taken, FreeName(graph_, "result"));
    const NodeId last = AddNode(graph_, "result", "Identity", {result}, {{"T", DType::kFloat32}});
    return EncodeNodes(graph_, DependencyOrder(graph_, {last})) + EncodeProducerVersion(kProducer);
  }

 private:
  Endpoint Add(absl::string_view op, const std::vector<Endpoint>& inputs, const AttrList& attrs) {
    std::string name = name_.substr(0, name_.find(';'));
    std::ranges::replace_if(
        name, [](char c) { return !absl::ascii_isalnum(c) && c != '/' && c != '.'; }, '_');
    return {.node = AddNode(graph_,
                            Cat(name.empty() || !absl::ascii_isalnum(name[0]) ? "node" : "", name),
                            op, inputs, attrs)};
  }

  Endpoint Constant(const Tensor& value) {
    if (SizeOf(value.dtype()) == 0) Refuse("state in an excerpt");
    const Endpoint constant = {
        .node = AddNode(graph_, Cat("constant_", constants_.size()), "Const", {},
                        {{"dtype", value.dtype()}, {"value", Take(value.Contiguous())}})};
    constants_.insert(constant.node);
    return constant;
  }

  std::vector<Endpoint> AddCall(const Call& call, const std::vector<Endpoint>& inputs,
                                const Tensors& operands) {
    if (call.op->traits.types != nullptr) return Expand(call, inputs, operands);
    if (FindSignature(call.name) == nullptr || call.op->effect != Effect::kNone)
      Refuse("an excerpt with ", Printable(call.name));
    AttrList attrs;
    for (const auto& [name, value] : call.attrs.entries()) {
      if (std::holds_alternative<FunctionName>(value) ||
          std::holds_alternative<std::vector<FunctionName>>(value))
        Refuse("an excerpt with ", Printable(call.name));
      if (!absl::StartsWith(name, "_")) attrs.emplace_back(name, value);
    }
    const NodeId id = Add(call.name, inputs, attrs).node;
    std::vector<Endpoint> outputs;
    outputs.reserve(call.output_dtypes.size());
    for (int32_t port = 0; port < std::ssize(call.output_dtypes); ++port)
      outputs.push_back({id, port});
    return outputs;
  }

  std::vector<Endpoint> Expand(const Call& call, const std::vector<Endpoint>& inputs,
                               const Tensors& operands) {
    const auto refs = RefsTo(operands);
    const Expansion expansion = Take(Expansion::Of(call.op->traits.expand, call.attrs, refs));
    std::vector<std::vector<Endpoint>> made;
    const auto resolve = [&](const std::vector<Term>& terms) {
      std::vector<Endpoint> wires;
      wires.reserve(terms.size());
      for (const Term term : terms)
        wires.push_back((term.step == Term::kInput ? inputs : made[term.step]).at(term.port));
      return wires;
    };
    for (const Expansion::Step& step : expansion.steps())
      made.push_back(AddCall(step.call, resolve(step.inputs), {}));
    return resolve(expansion.results());
  }

  Graph graph_;
  std::set<NodeId> constants_;
  std::string name_;
};

}  // namespace

Excerpts Excerpts::Of(Replay& a, Replay& b, const Alignment& alignment, const Tie& fault) {
  if (fault.reference == nullptr) Refuse("an excerpt of tensors that cannot be compared");
  Excerpts excerpts;
  std::map<Endpoint, std::string> names;
  // Each input is one of A's tensors, as it was first computed.
  const auto from_a = [&](ExcerptWriter& writer, Endpoint in_a) {
    const Tie::Stretch moves =
        StretchTo(a, in_a, [&](Endpoint each) { return !alignment.origins.contains(each); });
    ExcerptWriter::Copies copies;
    for (const Endpoint source : moves.sources) {
      const auto [entry, is_new] = names.try_emplace(source, Cat("repro_input_", names.size()));
      if (is_new) excerpts.inputs.emplace_back(entry->second, a.Value(source));
      copies[source] = writer.Input(entry->second, a.Value(source).spec());
    }
    return writer.Copy(a, moves, std::move(copies), in_a);
  };

  Both<ExcerptWriter> writers;
  Both<ExcerptWriter::Copies> copies;
  for (const Endpoint source : fault.partner_stretch.sources)
    copies[0][source] = from_a(writers[0], source);
  for (const Endpoint source : fault.stretch.sources) {
    const auto tie = std::ranges::find(alignment.ties, source, &Tie::tensor);
    const DType dtype = b.Value(source).dtype();
    if (tie == alignment.ties.end() || tie->reference == nullptr ||
        (IsInteger(dtype) && b.QuantizerOf(source) != nullptr))
      Refuse("an excerpt with this input");
    const Endpoint real = writers[1].Real(a, tie->partner, from_a(writers[1], tie->partner));
    copies[1][source] = writers[1].Cast(
        writers[1].Reorder(real, a.Value(tie->partner).shape(), tie->reordering, tie->shape),
        DType::kFloat32, dtype);
  }
  const Endpoint in_a = writers[0].Real(
      a, fault.partner, writers[0].Copy(a, fault.partner_stretch, copies[0], fault.partner));
  const Endpoint in_b =
      writers[1].Real(b, fault.tensor, writers[1].Copy(b, fault.stretch, copies[1], fault.tensor));
  const Endpoint reordered =
      writers[0].Reorder(in_a, a.Value(fault.partner).shape(), fault.reordering, fault.shape);
  excerpts.encoded = {std::move(writers[0]).Finish(reordered), std::move(writers[1]).Finish(in_b)};
  return excerpts;
}

}  // namespace graphkit::divergence
// NOLINTEND(misc-no-recursion)
