// The members of MetaGraph that read TensorFlow's messages.
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/frontend.h"
#include "graphkit/graph/formats/tensorflow/index.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

using proto::GraphDef;
using proto::MetaGraphDef;

struct FunctionParts {
  std::shared_ptr<proto::FunctionDef> header = std::make_shared<proto::FunctionDef>();
  std::vector<absl::string_view> nodes;
};

// Sorted by name. Like TensorFlow, accepts a function twice if it is the same both times.
absl::StatusOr<std::map<std::string, FunctionParts>> SplitFunctions(
    absl::Span<const absl::string_view> function_defs) {
  std::map<std::string, FunctionParts> functions;
  for (const absl::string_view& function_def : function_defs) {
    FunctionParts parts;
    const auto split = SplitMessage({function_def}, proto::FunctionDef::kNodeDefFieldNumber);
    GRAPHKIT_REQUIRE(split.ok() && ParseBinary(split->rest, *parts.header), "function number ",
                     &function_def - function_defs.data() + 1, " is damaged");
    parts.nodes = split->payloads;
    const std::string& name = parts.header->signature().name();
    const auto [first, is_new] = functions.try_emplace(name, parts);
    GRAPHKIT_REQUIRE(
        is_new || (first->second.nodes == parts.nodes &&
                   SerializeBinary(*first->second.header) == SerializeBinary(*parts.header)),
        "two functions are named ", Quote(name));
  }
  return functions;
}

}  // namespace

absl::StatusOr<MetaGraph> MetaGraph::FromGraphDef(const Bytes& bytes) {
  return Index({bytes.view}, "", bytes.owner);
}

absl::StatusOr<MetaGraph> MetaGraph::FromMetaGraphDef(const Bytes& bytes) {
  GRAPHKIT_ASSIGN_OR_RETURN(const SplitFields graph_defs,
                            SplitMessage({bytes.view}, MetaGraphDef::kGraphDefFieldNumber));
  return Index(graph_defs.payloads, graph_defs.rest, bytes.owner);
}

absl::StatusOr<MetaGraph> MetaGraph::Index(absl::Span<const absl::string_view> graph_defs,
                                           absl::string_view other_fields,
                                           const std::shared_ptr<const void>& owner) {
  std::vector<absl::string_view> nodes;
  std::vector<absl::string_view> libraries;
  std::string graph_fields;
  GRAPHKIT_RETURN_IF_ERROR(ForEachField(graph_defs, [&](const WireField& field) {
    if (field.IsDelimited(GraphDef::kNodeFieldNumber)) {
      nodes.push_back(field.payload);
    } else if (field.IsDelimited(GraphDef::kLibraryFieldNumber)) {
      libraries.push_back(field.payload);
    } else if (!field.IsDelimited(GraphDef::kDebugInfoFieldNumber)) {
      graph_fields.append(field.encoded.data(), field.encoded.size());
    }
  }));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const SplitFields library,
      SplitMessage(libraries, proto::FunctionDefLibrary::kFunctionFieldNumber),
      "the function library");
  graph_fields += DelimitedField(GraphDef::kLibraryFieldNumber, library.rest);

  MetaGraph meta;
  meta.frontend_ = &TensorFlowFrontend();
  const auto header = std::make_shared<MetaGraphDef>();
  GRAPHKIT_REQUIRE(
      ParseBinary(other_fields, *header) && ParseBinary(graph_fields, *header->mutable_graph_def()),
      "the data around the graph is damaged");
  meta.header_ = header;
  for (const proto::OpDef& op : header->meta_info_def().stripped_op_list().op()) {
    meta.declared_ops_[op.name()] = &op;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(meta.graph_, IndexGraph(nodes, owner));

  // A body may call any function, so all signatures come first.
  GRAPHKIT_ASSIGN_OR_RETURN(const auto functions, SplitFunctions(library.payloads));
  for (const auto& [name, parts] : functions) {
    meta.functions_.push_back({.name = name, .header = parts.header});
  }
  const auto find_signature = [&meta](absl::string_view op) { return meta.FindOpSignature(op); };
  for (Function& function : meta.functions_) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        function.body,
        IndexFunction(functions.at(function.name).nodes, owner, function.header, find_signature),
        "function ", Quote(function.name));
  }
  return meta;
}

Spec MetaGraph::PlaceholderSpec(const Node& placeholder) const {
  Spec spec{TypeAttr(placeholder, "dtype").value_or(DType::kInvalid),
            ShapeAttr(placeholder, "shape").value_or(Shape::UnknownRank())};
  // Until then a Placeholder could not tell a scalar from an unknown shape.
  constexpr int kLastAmbiguousVersion = 21;
  if (placeholder.op == "Placeholder" && spec.shape.rank() == 0 &&
      producer_version() <= kLastAmbiguousVersion) {
    spec.shape = Shape::UnknownRank();
  }
  return spec;
}

}  // namespace graphkit
