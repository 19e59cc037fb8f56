#include "graphkit/graph/formats/tensorflow/index.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/kernels/base/locality.h"
#include "graphkit/proto/graph.pb.h"

namespace graphkit {
namespace {

using proto::NodeDef;
using Role = Node::Role;

// Builds a Graph in two sweeps, because a node may come before its inputs.
class Indexer {
 public:
  Indexer(std::shared_ptr<const void> owner, size_t expected_nodes) {
    graph_.Retain(std::move(owner));
    graph_.Retain(attrs_);
    // With some room for arguments, results and missing nodes.
    ReserveLarge(nodes_, expected_nodes + expected_nodes / 32);
    ReserveLarge(*attrs_, 2 * expected_nodes);
    ReserveLarge(inputs_, 2 * expected_nodes);
    ends_.reserve(expected_nodes + 1);
  }

  Graph& graph() { return graph_; }

  absl::Status AddNodeDefs(absl::Span<const absl::string_view> node_defs) {
    for (size_t i = 0; i < node_defs.size(); ++i) {
      Node node;
      GRAPHKIT_REQUIRE(Read(node_defs[i], node), "node ",
                       node.name.empty() ? Cat("number ", i + 1) : Quote(node.name), " is damaged");
      GRAPHKIT_REQUIRE(!node.name.empty(), "node number ", i + 1, " has no name");
      Add(std::move(node));
    }
    return absl::OkStatus();
  }

  // These two describe the node that the next Add() completes.
  void AddInput(absl::string_view input) { inputs_.push_back(input); }
  void AddAttr(absl::string_view name, const proto::AttrValue& value) {
    attrs_->push_back({.name = name, .encoded = graph_.Retain(SerializeBinary(value))});
  }

  void Add(Node node) {
    SortNewAttrs();
    ends_.push_back({.inputs = inputs_.size(), .attrs = attrs_->size()});
    nodes_.push_back(std::move(node));
  }

  // `source_of` gives the name of the node in the text of a data input, and `port_of` the port.
  absl::StatusOr<Graph> Finish(absl::FunctionRef<absl::string_view(absl::string_view)> source_of,
                               absl::FunctionRef<int32_t(absl::string_view, const Node&)> port_of) {
    const NodeId duplicate = graph_.Assign(std::move(nodes_));
    GRAPHKIT_REQUIRE(duplicate == kNoNode, "two nodes are named ",
                     Quote(graph_.node(duplicate).name));
    std::vector<absl::string_view> names = inputs_;
    for (absl::string_view& name : names) {
      if (!absl::ConsumePrefix(&name, "^")) name = source_of(name);
    }
    std::vector<NodeId> sources = graph_.FindAll(names);
    for (size_t i = 0; i < names.size(); ++i) {
      if (sources[i] == kNoNode) sources[i] = graph_.Find(names[i]);
      if (sources[i] == kNoNode)
        sources[i] = graph_.Add({.name = names[i], .role = Role::kMissing});
    }

    for (NodeId id = 0; id < std::ssize(ends_) - 1; ++id) {
      Node& node = graph_.node(id);
      node.attrs = {attrs_->data() + ends_[id].attrs, ends_[id + 1].attrs - ends_[id].attrs};
      for (size_t i = ends_[id].inputs; i < ends_[id + 1].inputs; ++i) {
        if (absl::StartsWith(inputs_[i], "^")) {
          node.controls.push_back(sources[i]);
        } else {
          node.inputs.push_back(
              {.node = sources[i], .port = port_of(inputs_[i], graph_.node(sources[i]))});
        }
      }
    }
    return std::move(graph_);
  }

 private:
  bool Read(absl::string_view node_def, Node& node) {
    std::string other_fields;
    WireReader reader(node_def);
    while (const WireField* field = reader.Next()) {
      switch (field->type == WireField::kDelimited ? field->number : 0) {
        case NodeDef::kNameFieldNumber:
          node.name = field->payload;
          break;
        case NodeDef::kOpFieldNumber:
          node.op = field->payload;
          break;
        case NodeDef::kInputFieldNumber:
          AddInput(field->payload);
          break;
        case NodeDef::kDeviceFieldNumber:
          node.device = field->payload;
          break;
        case NodeDef::kAttrFieldNumber:
          if (!ReadAttr(field->payload)) return false;
          break;
        case NodeDef::kExperimentalDebugInfoFieldNumber:
          break;
        default:
          other_fields.append(field->encoded.data(), field->encoded.size());
      }
    }
    if (!other_fields.empty()) node.other_fields = graph_.Retain(std::move(other_fields));
    return reader.ok();
  }

  bool ReadAttr(absl::string_view map_entry) {
    Attr& attr = attrs_->emplace_back();
    std::string merged;
    WireReader reader(map_entry);
    while (const WireField* field = reader.Next()) {
      if (field->IsDelimited(1)) attr.name = field->payload;
      if (!field->IsDelimited(2)) continue;
      // Protobuf merges a value that is given twice, as if the two were one message.
      if (!attr.encoded.empty()) merged.append(attr.encoded.data(), attr.encoded.size());
      attr.encoded = field->payload;
    }
    if (!merged.empty()) attr.encoded = graph_.Retain(Cat(merged, attr.encoded));
    return reader.ok();
  }

  // Of attrs with one name, the last one counts.
  void SortNewAttrs() {
    const auto first = attrs_->begin() + static_cast<ptrdiff_t>(ends_.back().attrs);
    const auto end = attrs_->end();
    if (std::ranges::adjacent_find(first, end, std::greater_equal{}, &Attr::name) == end) return;
    std::reverse(first, end);
    std::ranges::stable_sort(first, end, std::less{}, &Attr::name);
    attrs_->erase(std::ranges::unique(first, end, std::equal_to{}, &Attr::name).begin(), end);
  }

  struct Ends {
    size_t inputs;
    size_t attrs;
  };

  Graph graph_;
  std::vector<Node> nodes_;
  std::shared_ptr<std::vector<Attr>> attrs_ = std::make_shared<std::vector<Attr>>();
  std::vector<absl::string_view> inputs_;
  std::vector<Ends> ends_ = {{.inputs = 0, .attrs = 0}};
};

// Adds an argument or a result, with the attrs that TensorFlow gives one when it instantiates.
void AddParameter(Indexer& indexer, Role role, const proto::OpDef::ArgDef& arg, int index) {
  proto::AttrValue value;
  value.set_i(index);
  indexer.AddAttr("index", value);
  if (arg.type_attr().empty()) {
    value.set_type(arg.type());
  } else {
    value.set_placeholder(arg.type_attr());
  }
  indexer.AddAttr("T", value);

  if (!arg.handle_data().empty()) {
    proto::AttrValue shapes;
    value.Clear();
    for (const auto& held : arg.handle_data()) {
      value.mutable_list()->add_type(held.dtype());
      *shapes.mutable_list()->add_shape() = held.shape();
    }
    indexer.AddAttr("handle_dtypes", value);
    indexer.AddAttr("handle_shapes", shapes);
  }

  proto::OpDef::ArgDef other = arg;
  other.clear_handle_data();
  other.clear_name();
  other.clear_description();
  other.clear_type();
  other.clear_type_attr();
  indexer.Add({.name = arg.name(),
               .op = role == Role::kArgument ? "_Arg" : "_Retval",
               .other_fields = indexer.graph().Retain(SerializeBinary(other)),
               .role = role});
}

void AddParameters(Indexer& indexer, const proto::FunctionDef& header) {
  const proto::OpDef& signature = header.signature();
  for (int i = 0; i < signature.input_arg_size(); ++i) {
    if (const auto attrs = header.arg_attr().find(i); attrs != header.arg_attr().end()) {
      for (const auto& [name, value] : attrs->second.attr()) indexer.AddAttr(name, value);
    }
    AddParameter(indexer, Role::kArgument, signature.input_arg(i), i);
  }
  for (int i = 0; i < signature.output_arg_size(); ++i) {
    const auto source = header.ret().find(signature.output_arg(i).name());
    if (source != header.ret().end()) indexer.AddInput(source->second);
    AddParameter(indexer, Role::kResult, signature.output_arg(i), i);
  }
  std::map<absl::string_view, absl::string_view> control_results;
  for (const auto& [name, node] : header.control_ret()) control_results[name] = node;
  for (const auto& [name, node] : control_results) {
    indexer.AddInput(indexer.graph().Retain(Cat("^", node)));
    indexer.Add({.name = name, .op = "_ControlRetval", .role = Role::kControlResult});
  }
}

}  // namespace

absl::StatusOr<Graph> IndexGraph(absl::Span<const absl::string_view> node_defs,
                                 std::shared_ptr<const void> owner) {
  Indexer indexer(std::move(owner), node_defs.size());
  GRAPHKIT_RETURN_IF_ERROR(indexer.AddNodeDefs(node_defs));
  return indexer.Finish(
      [](absl::string_view input) { return SplitTensorName(input).first; },
      [](absl::string_view input, const Node&) { return SplitTensorName(input).second; });
}

absl::StatusOr<Graph> IndexFunction(
    absl::Span<const absl::string_view> node_defs, std::shared_ptr<const void> owner,
    const std::shared_ptr<const proto::FunctionDef>& header,
    absl::FunctionRef<const proto::OpDef*(absl::string_view)> find_signature) {
  Indexer indexer(std::move(owner), node_defs.size());
  Graph& graph = indexer.graph();
  graph.Retain(header);
  GRAPHKIT_RETURN_IF_ERROR(indexer.AddNodeDefs(node_defs));
  AddParameters(indexer, *header);
  const auto port_of = [&](absl::string_view input, const Node& source) {
    const auto [prefix, index] = SplitTensorName(input);
    const size_t colon = prefix.find(':');
    if (colon == absl::string_view::npos) return index;
    const proto::OpDef* signature = find_signature(source.op);
    const std::optional<int32_t> port =
        signature ? OutputPort(*signature, source, prefix.substr(colon + 1), index) : std::nullopt;
    return port ? *port : graph.AddNamedPort(input.substr(colon + 1));
  };
  return indexer.Finish([](absl::string_view input) { return input.substr(0, input.find(':')); },
                        port_of);
}

}  // namespace graphkit
