// Copying a model into a graph that is being built.
#include "absl/strings/strip.h"
#include "graphkit/graph/builder/draft/draft.h"
#include "graphkit/graph/builder/graph_builder.h"
#include "graphkit/graph/builder/transfer/import_state.h"
#include "graphkit/graph/builder/transfer/signatures.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

using internal::Draft;

absl::StatusOr<internal::Definitions> FunctionsOf(const MetaGraph& meta) {
  const auto find_signature = [&](absl::string_view op) {
    const proto::OpDef* signature = meta.FindOpSignature(op);
    return signature != nullptr ? signature : FindSignature(op);
  };
  internal::Definitions definitions;
  for (const Function& function : meta.functions()) {
    GRAPHKIT_ASSIGN_OR_RETURN(definitions.functions[function.name],
                              EncodeFunction(function, find_signature));
  }
  return definitions;
}

// From tensors of the model to tensors of the draft.
absl::StatusOr<std::map<Endpoint, Endpoint>> MapInputs(const MetaGraph& meta,
                                                       const ImportOptions& options, Draft& draft) {
  const std::vector<Knowns> known =
      options.inputs.empty() ? std::vector<Knowns>() : InferShapes(meta, meta.graph());
  std::map<Endpoint, Endpoint> mapped;
  for (const auto& [name, expr] : options.inputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint from, meta.graph().FindTensor(name), "input ",
                              Quote(name));
    GRAPHKIT_ASSIGN_OR_RETURN(mapped[from], draft.Adopt(expr), "input ", Quote(name));
    if (known[from.node].empty()) continue;
    GRAPHKIT_REQUIRE(from.port < std::ssize(known[from.node]), "there is no tensor ", Quote(name));
    const Spec& wanted = known[from.node][from.port].spec();
    GRAPHKIT_REQUIRE(
        expr.dtype() == Dereferenced(wanted.dtype) && Compatible(expr.shape(), wanted.shape),
        "input ", Quote(name), " is ", wanted, ", but is given ", expr.spec());
  }
  return mapped;
}

absl::Status CheckNothingDangles(const Graph& source, const std::map<Endpoint, Endpoint>& mapped) {
  for (const Node& node : source.nodes()) {
    const auto check = [&](NodeId id) -> absl::Status {
      GRAPHKIT_REQUIRE(!IsMissing(source.node(id)), Describe(node), ": needs ",
                       Quote(source.node(id).name), ", which is not in the graph");
      return absl::OkStatus();
    };
    for (const Endpoint input : node.inputs) {
      if (!mapped.contains(input)) GRAPHKIT_RETURN_IF_ERROR(check(input.node));
    }
    for (const NodeId control : node.controls) GRAPHKIT_RETURN_IF_ERROR(check(control));
  }
  return absl::OkStatus();
}

// Some attrs hold names, or mean something else at another version.
void AdaptAttrs(const MetaGraph& meta, const std::vector<Endpoint>& ids, NodeId copy, Graph& graph,
                absl::string_view prefix) {
  if (auto groups = AttrAs<std::vector<std::string>>(graph, graph.node(copy), "_class")) {
    for (std::string& group : *groups) {
      const NodeId other = meta.graph().Find(absl::StripPrefix(group, "loc:@"));
      if (other != kNoNode) group = Cat("loc:@", graph.node(ids[other].node).name);
    }
    SetAttr(graph, copy, "_class", *groups);
  }
  if (const auto frame = AttrAs<std::string>(graph, graph.node(copy), "frame_name"))
    SetAttr(graph, copy, "frame_name", Cat(prefix, *frame));
  if (IsPlaceholder(graph.node(copy)))
    SetAttr(graph, copy, "shape", meta.PlaceholderSpec(graph.node(copy)).shape);
}

// Those that list nodes. The variables and the init op are listed afresh when the graph is
// exported.
void ImportCollections(const MetaGraph& meta, const std::vector<Endpoint>& ids,
                       const std::map<Endpoint, Endpoint>& mapped, Draft& draft) {
  for (const auto& [name, collection] : meta.header().collection_def()) {
    if (name == "variables" || name == "trainable_variables" || name == "saved_model_main_op" ||
        name == "legacy_init_op")
      continue;
    for (const std::string& entry : collection.node_list().value()) {
      const absl::StatusOr<Endpoint> tensor = meta.graph().FindTensor(entry);
      if (!tensor.ok()) continue;
      draft.collections[name].push_back(mapped.contains(*tensor) ? mapped.at(*tensor)
                                                                 : Copied(ids, *tensor));
    }
  }
}

absl::StatusOr<std::string> ImportGraph(const Model& model, const MetaGraph& meta,
                                        const ImportOptions& options, Draft& draft) {
  const Graph& source = meta.graph();
  if (!options.prefix.empty()) GRAPHKIT_RETURN_IF_ERROR(internal::CheckNodeName(options.prefix));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto mapped, MapInputs(meta, options, draft));
  GRAPHKIT_RETURN_IF_ERROR(CheckNothingDangles(source, mapped));
  GRAPHKIT_ASSIGN_OR_RETURN(internal::Definitions definitions, FunctionsOf(meta));
  GRAPHKIT_RETURN_IF_ERROR(definitions.Merge(draft.definitions));
  GRAPHKIT_ASSIGN_OR_RETURN(internal::Imported state, FindState(model, meta, draft));
  draft.definitions = std::move(definitions);

  std::string prefix =
      options.prefix.empty() ? "" : draft.UniqueName(absl::StripSuffix(options.prefix, "/")) + "/";
  Graph& graph = draft.graph();
  // Loops must not share a name even if there is no prefix.
  const std::string frame_prefix =
      prefix.empty() && graph.size() > 0 ? draft.UniqueName("import") + "/" : prefix;
  std::vector<Endpoint> ids(source.size());
  const NodeId first = graph.size();
  CopyNodes(source, prefix, graph, ids);
  for (NodeId id = 0; id < source.size(); ++id) {
    const auto& inputs = source.node(id).inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const auto found = mapped.find(inputs[i]); found != mapped.end())
        graph.node(ids[id].node).inputs[i] = found->second;
    }
    AdaptAttrs(meta, ids, ids[id].node, graph, frame_prefix);
  }
  AddState(std::move(state), prefix, first, ids, draft);
  draft.known() = InferShapes(meta, graph, std::move(draft.known()));
  if (options.signatures) ImportSignatures(meta, prefix, ids, mapped, draft);
  ImportCollections(meta, ids, mapped, draft);
  return prefix;
}

}  // namespace

absl::StatusOr<std::string> GraphBuilder::Import(const Model& model, const ImportOptions& options) {
  GRAPHKIT_RETURN_IF_ERROR(internal::ExpectTensorFlow(model, "imported"));
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(std::string prefix, ImportGraph(model, *meta, options, *draft_),
                            model.name());
  return prefix;
}

}  // namespace graphkit
