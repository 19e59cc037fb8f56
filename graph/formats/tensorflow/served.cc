#include "graphkit/graph/formats/tensorflow/served.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/tensorflow/identities.h"
#include "graphkit/graph/formats/tensorflow/inline.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/formats/tensorflow/served_state.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/references.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

// By key. That is empty for a graph's placeholders and evident outputs.
using Interfaces = std::map<std::string, Signature>;

// Besides the evident outputs: the other results of a list, and what only a group of steps waits
// for.
void AddOtherOutputs(const MetaGraph& meta, Signature& interface) {
  const Graph& graph = meta.graph();
  const auto add = [&](Endpoint tensor) {
    interface.outputs[graph.TensorName(tensor)].name = graph.TensorName(tensor);
  };
  std::vector<NodeId> outputs = EvidentOutputs(meta);
  std::vector<bool> is_used(graph.size(), false);
  for (const NodeId id : DependencyOrder(graph, outputs)) is_used[id] = true;
  for (const Node& node : graph.nodes()) {
    for (const Endpoint input : node.inputs) is_used[input.node] = true;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_used[id] && !graph.node(id).inputs.empty() &&
        Frontend::Of(meta).CanBeOutput(meta, graph.node(id)))
      outputs.push_back(id);
  }
  for (const NodeId id : outputs) {
    const int64_t count = graph.node(id).op == "IdentityN" ? std::ssize(graph.node(id).inputs) : 1;
    for (int32_t port = 0; port < count; ++port) add({.node = id, .port = port});
  }
}

absl::StatusOr<Interfaces> ChooseInterfaces(const MetaGraph& meta, const ServeOptions& options) {
  Interfaces all = meta.signatures();
  for (const char* reserved : {"__saved_model_init_op", "__saved_model_train_op"})
    all.erase(reserved);
  if (!all.empty() && options.signature.empty() && (options.by_key || all.size() == 1)) return all;
  const std::string key = all.empty()                 ? ""
                          : options.signature.empty() ? "serving_default"
                                                      : options.signature;
  GRAPHKIT_ASSIGN_OR_RETURN(Signature only, FindInterface(meta, key));
  if (all.empty()) AddOtherOutputs(meta, only);
  GRAPHKIT_REQUIRE(!only.outputs.empty(), "there is no output, so nothing is served");
  return Interfaces{{key, std::move(only)}};
}

// For each key of `own`, the name that `theirs` has for that tensor too; or else its place among
// the rest, by name. TensorFlow's freezing numbers outputs in that order.
std::map<std::string, std::string> Marks(const std::map<std::string, NamedTensor>& own,
                                         const std::map<std::string, NamedTensor>& theirs) {
  const auto names_of = [](const auto& entry) {
    return std::set<absl::string_view>{absl::StripSuffix(entry.first, ":0"),
                                       absl::StripSuffix(entry.second.name, ":0")};
  };
  std::set<absl::string_view> known;
  for (const auto& entry : theirs) known.merge(names_of(entry));
  std::map<std::string, std::string> marks;
  std::vector<std::string> rest;
  for (const auto& entry : own) {
    for (const absl::string_view name : names_of(entry)) {
      if (known.contains(name)) marks.try_emplace(entry.first, name);
    }
    if (!marks.contains(entry.first)) rest.push_back(entry.first);
  }
  std::ranges::stable_sort(rest, {}, [](const std::string& key) {
    const absl::string_view name = absl::StripSuffix(key, ":0");
    return absl::StartsWith(name, "Identity_")
               ? std::pair(absl::string_view("Identity_"), name.size())
               : std::pair(name, size_t{0});
  });
  for (size_t i = 0; i < rest.size(); ++i) marks[rest[i]] = Cat("number ", i + 1);
  return marks;
}

// The functions that a node's attrs name, at any depth.
void AddFunctionsOf(const Node& node, std::vector<std::string>& names) {
  for (const Attr& attr : node.attrs) {
    if (TensorInAttr(attr.encoded)) continue;
    const proto::AttrValue whole = ParseAttr(attr.encoded).value_or(proto::AttrValue());
    for (std::vector pending = {&whole}; !pending.empty();) {
      const proto::AttrValue& value = *pending.back();
      pending.pop_back();
      const auto add = [&](const proto::NameAttrList& function) {
        names.push_back(function.name());
        for (const auto& [name, inner] : function.attr()) pending.push_back(&inner);
      };
      if (value.has_func()) add(value.func());
      std::ranges::for_each(value.list().func(), add);
    }
  }
}

// Sorted by name.
std::vector<const Function*> FunctionsNeeded(const MetaGraph& meta, const Graph& graph,
                                             absl::Span<const NodeId> nodes) {
  if (meta.functions().empty()) return {};
  std::vector<std::string> pending;
  const auto visit = [&](const Node& node) {
    pending.emplace_back(node.op);
    AddFunctionsOf(node, pending);
  };
  for (const NodeId id : nodes) visit(graph.node(id));
  std::set<const Function*> needed;
  while (!pending.empty()) {
    const Function* function = meta.FindFunction(pending.back());
    pending.pop_back();
    if (function != nullptr && needed.insert(function).second)
      std::ranges::for_each(function->body.nodes(), visit);
  }
  return {needed.begin(), needed.end()};
}

class Server {
 public:
  Server(const Model& model, const MetaGraph& meta, const ServeOptions& options)
      : model_(model),
        meta_(meta),
        options_(options),
        graph_(meta.graph()),
        inliner_(meta, graph_, FindBuiltinSignature) {}

  absl::StatusOr<ServedParts> Run() && {
    GRAPHKIT_ASSIGN_OR_RETURN(interfaces_, ChooseInterfaces(meta_, options_));
    if (options_.peer != nullptr) {
      GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* peer, options_.peer->MainGraph());
      const Signature& own = interfaces_.begin()->second;
      // If the peer serves nothing, its own view fails.
      for (const auto& [key, theirs] : ChooseInterfaces(*peer, options_).value_or(Interfaces())) {
        input_marks_ = Marks(own.inputs, theirs.inputs);
        output_marks_ = Marks(own.outputs, theirs.outputs);
      }
    }
    for (const auto& [key, signature] : interfaces_)
      GRAPHKIT_RETURN_IF_ERROR(AddInterface(key, signature));
    GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Checkpoint> checkpoint, model_.OpenCheckpoint());
    GRAPHKIT_RETURN_IF_ERROR(AddInitializers(checkpoint.has_value()));

    const std::vector<NodeId> order = DependencyOrder(graph_, roots_);
    const std::vector<const Function*> functions = FunctionsNeeded(meta_, graph_, order);
    if (const NodeId rest = AttachStoredValues(meta_, checkpoint, functions, order, fed_, graph_);
        rest != kNoNode)
      roots_.push_back(rest);
    ServedParts parts{.reads_assets = NameAssets(order)};
    BypassIdentities(meta_, order, fed_, graph_);
    std::erase_if(roots_, [&](NodeId id) {
      return graph_.node(id).op == "NoOp" && graph_.node(id).controls.empty();
    });
    for (const Function* function : functions) parts.functions.push_back(*function);
    const std::vector<NodeId> ids = CopyNeeded(parts.graph);
    parts.header = MakeHeader(parts.graph, ids);
    return parts;
  }

 private:
  absl::StatusOr<Endpoint> Find(const std::string& name) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint tensor, graph_.FindTensor(name));
    GRAPHKIT_RETURN_IF_ERROR(inliner_.InlineBefore({tensor.node}));
    return tensor;
  }

  absl::Status AddInterface(const std::string& key, const Signature& signature) {
    const std::string prefix = interfaces_.size() > 1 ? key + "/" : "";
    const NodeId first_inlined = graph_.size();
    for (const auto& [name, input] : signature.inputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint tensor, Find(input.name), "input ", Quote(name));
      terminals_[{input.name, false}] = tensor;
      fed_.insert(tensor.node);
      roots_.push_back(tensor.node);
      const bool is_placeholder = IsPlaceholder(graph_.node(tensor.node));
      if (is_placeholder) names_.try_emplace(tensor.node, prefix + name);
      if (!options_.by_key)
        Mark(is_placeholder ? tensor : AddMarker("Input", "input " + name, tensor), input_marks_,
             name);
    }
    // One walk for all outputs, which may be thousands.
    std::vector<Endpoint> outputs;
    std::vector<NodeId> nodes;
    for (const auto& [name, output] : signature.outputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(outputs.emplace_back(), graph_.FindTensor(output.name), "output ",
                                Quote(name));
      nodes.push_back(outputs.back().node);
    }
    GRAPHKIT_RETURN_IF_ERROR(inliner_.InlineBefore(nodes));
    for (NodeId id = first_inlined; id < graph_.size(); ++id)
      names_.try_emplace(id, prefix + WithoutCalls(graph_.node(id).name));
    for (size_t i = 0; const auto& [name, output] : signature.outputs) {
      const Endpoint marker = AddMarker("Output", Cat(prefix, "output ", name), outputs[i++]);
      terminals_[{output.name, true}] = marker;
      Mark(marker, output_marks_, name);
    }
    return absl::OkStatus();
  }

  void Mark(Endpoint terminal, const std::map<std::string, std::string>& marks,
            const std::string& key) {
    if (marks.contains(key)) SetAttr(graph_, terminal.node, "known as", marks.at(key));
  }

  Endpoint AddMarker(absl::string_view op, const std::string& name, Endpoint tensor) {
    roots_.push_back(AddNode(graph_, name, op, {tensor}));
    // With a colon, a signature could not name it.
    names_[roots_.back()] = absl::StrReplaceAll(name, {{":0", ""}, {":", "_"}});
    return {.node = roots_.back()};
  }

  // What a SavedModel's loader runs first, or what the caller of another model must.
  absl::Status AddInitializers(bool has_checkpoint) {
    std::vector<NodeId> steps;
    for (const std::string& name : InitOps(model_, meta_)) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint op, graph_.FindTensor(name), "the init op");
      steps.push_back(op.node);
    }
    roots_.insert(roots_.end(), steps.begin(), steps.end());
    if (steps.empty() || model_.kind() != ModelKind::kSavedModel) {
      for (const NodeId id :
           FindInitializers(meta_, has_checkpoint, graph_, DependencyOrder(graph_, roots_))) {
        steps.push_back(id);
        roots_.push_back(id);
      }
    }
    return inliner_.InlineBefore(steps);
  }

  // A loader feeds these nodes the paths of assets. Returns whether any is needed.
  bool NameAssets(absl::Span<const NodeId> order) {
    std::map<NodeId, std::string> files;
    for (const proto::AssetFileDef& asset : AssetsOf(meta_.header()))
      files[graph_.Find(SplitTensorName(asset.tensor_info().name()).first)] = asset.filename();
    bool any = false;
    for (const NodeId id : order) {
      if (!files.contains(id)) continue;
      ChangeOp(graph_, id, "Asset", {{"file", files[id]}});
      any = true;
    }
    return any;
  }

  // Returns each node's id in `served`.
  std::vector<NodeId> CopyNeeded(Graph& served) {
    const std::vector<NodeId> order = DependencyOrder(graph_, roots_);
    std::vector<NodeId> ids(graph_.size(), kNoNode);
    for (NodeId next = 0; const NodeId id : order) ids[id] = next++;
    for (const NodeId id : order) {
      Node node = graph_.node(id);
      const std::string wanted = names_.contains(id) ? names_[id] : WithoutCalls(node.name);
      // The name with its calls still finds the node in the model.
      node.name =
          served.Retain(served.Find(wanted) == kNoNode ? wanted : FreeName(served, node.name));
      for (Endpoint& input : node.inputs) input.node = ids[input.node];
      for (NodeId& control : node.controls) control = ids[control];
      served.Add(std::move(node));
    }
    served.Retain(std::make_shared<const Graph>(graph_));
    return ids;
  }

  std::shared_ptr<proto::MetaGraphDef> MakeHeader(const Graph& served,
                                                  const std::vector<NodeId>& ids) const {
    auto header = std::make_shared<proto::MetaGraphDef>();
    *header->mutable_meta_info_def() = meta_.header().meta_info_def();
    *header->mutable_graph_def()->mutable_versions() = meta_.header().graph_def().versions();
    for (const auto& [key, signature] : interfaces_) {
      if (options_.by_key && !key.empty())
        (*header->mutable_signature_def())[key] = meta_.header().signature_def().at(key);
    }
    for (const SignatureTensor& tensor : SignatureTensors(*header)) {
      const auto found = terminals_.find({*tensor.name, tensor.is_output});
      if (found != terminals_.end())
        *tensor.name = served.TensorName({ids[found->second.node], found->second.port});
    }
    return header;
  }

  const Model& model_;
  const MetaGraph& meta_;
  const ServeOptions& options_;
  Graph graph_;
  Inliner inliner_;
  Interfaces interfaces_;
  std::vector<NodeId> roots_;
  std::set<NodeId> fed_;
  std::map<std::string, std::string> input_marks_, output_marks_;
  absl::flat_hash_map<NodeId, std::string> names_;
  // By a tensor's name in a signature, and whether it is an output there.
  std::map<std::pair<std::string, bool>, Endpoint> terminals_;
};

}  // namespace

absl::StatusOr<ServedParts> FindServed(const Model& model, const ServeOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(ServedParts parts, Server(model, *meta, options).Run(), model.name());
  return parts;
}

}  // namespace graphkit
