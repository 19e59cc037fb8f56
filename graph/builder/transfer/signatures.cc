#include "graphkit/graph/builder/transfer/signatures.h"

#include <algorithm>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::internal {
namespace {

using Infos = google::protobuf::Map<std::string, proto::TensorInfo>;
using TensorsByKey = std::map<std::string, Endpoint>;

// Collects the tensor names in `info`, under the keys that MetaGraph::signatures() gives the parts.
// NOLINTNEXTLINE(misc-no-recursion): protobuf's parser has bounded the depth.
void FindParts(const std::string& key, proto::TensorInfo& info,
               std::map<std::string, std::string*>& names) {
  if (info.has_coo_sparse()) {
    auto& sparse = *info.mutable_coo_sparse();
    names[key + ".indices"] = sparse.mutable_indices_tensor_name();
    names[key + ".values"] = sparse.mutable_values_tensor_name();
    names[key + ".dense_shape"] = sparse.mutable_dense_shape_tensor_name();
  } else if (info.has_composite_tensor()) {
    auto& components = *info.mutable_composite_tensor()->mutable_components();
    for (int i = 0; i < components.size(); ++i) FindParts(Cat(key, ".", i), components[i], names);
  } else {
    names[key] = info.mutable_name();
  }
}

// An input that was mapped gives way to the placeholders that its replacement is computed from. If
// there is just one, it takes over the key.
void MapInput(const std::string& key, Endpoint replacement, const Graph& graph,
              SignatureNodes& signature) {
  std::vector<NodeId> sources = DependencyOrder(graph, {replacement.node});
  std::erase_if(sources, [&](NodeId id) { return !IsPlaceholder(graph.node(id)); });
  for (const NodeId id : sources) {
    const auto is_it = [&](const auto& input) { return input.second.node == id; };
    if (std::ranges::any_of(signature.inputs, is_it)) continue;
    signature.inputs[sources.size() == 1 ? key : Cat(key, "/", graph.node(id).name)] = {.node = id};
  }
}

// `infos` has what an imported signature declared, which stays as far as it is still true.
void Describe(const Draft& draft, const TensorsByKey& tensors, Infos& infos) {
  TensorsByKey rest = tensors;
  for (auto entry = infos.begin(); entry != infos.end();) {
    std::map<std::string, std::string*> parts;
    FindParts(entry->first, entry->second, parts);
    if (!std::ranges::all_of(parts, [&](const auto& part) { return rest.contains(part.first); })) {
      entry = infos.erase(entry);
      continue;
    }
    for (const auto& [key, name] : parts) {
      // A name without a port may stand for an op that has no output.
      *name = draft.graph().TensorName(rest[key], /*terse=*/name->find(':') == std::string::npos);
      const Known* known = draft.Find(rest[key]);
      const proto::TensorInfo& info = entry->second;
      const bool is_outdated = known != nullptr && key == entry->first && info.has_tensor_shape() &&
                               !Compatible(known->spec().shape, ToShape(info.tensor_shape()));
      if (!is_outdated) rest.erase(key);
    }
    ++entry;
  }
  for (const auto& [key, tensor] : rest) {
    proto::TensorInfo& info = infos[key] = {};
    info.set_name(draft.graph().TensorName(tensor));
    if (const Known* known = draft.Find(tensor)) {
      info.set_dtype(static_cast<proto::DataType>(known->spec().dtype));
      WriteShape(known->spec().shape, *info.mutable_tensor_shape());
    }
  }
}

}  // namespace

void ImportSignatures(const MetaGraph& meta, const std::string& prefix,
                      const std::vector<Endpoint>& ids, const std::map<Endpoint, Endpoint>& mapped,
                      Draft& draft) {
  for (const auto& [wanted, original] : meta.signatures()) {
    if (wanted == kInitSignature) continue;
    proto::SignatureDef def = meta.header().signature_def().at(wanted);
    SignatureNodes signature;
    TensorsByKey replaced;
    bool is_whole = true;  // One that names a tensor that is not there could never run.
    for (const auto* tensors : {&original.inputs, &original.outputs}) {
      for (const auto& [key, named] : *tensors) {
        const absl::StatusOr<Endpoint> tensor = meta.graph().FindTensor(named.name);
        is_whole &= tensor.ok();
        if (!is_whole) break;
        const bool is_mapped = mapped.contains(*tensor);
        TensorsByKey& place = tensors == &original.outputs ? signature.outputs
                              : is_mapped                  ? replaced
                                                           : signature.inputs;
        place[key] = is_mapped ? mapped.at(*tensor) : Copied(ids, *tensor);
      }
    }
    if (!is_whole) continue;
    for (const auto& [key, replacement] : replaced) {
      def.mutable_inputs()->erase(key);
      def.mutable_defaults()->erase(key);
      MapInput(key, replacement, draft.graph(), signature);
    }
    signature.declared = SerializeBinary(def);
    std::string key = draft.signatures.contains(wanted) ? prefix + wanted : wanted;
    for (int number = 1; !draft.signatures.try_emplace(key, signature).second; ++number)
      key = Cat(prefix, wanted, "_", number);
  }
}

proto::SignatureDef ExportSignature(const Draft& draft, const SignatureNodes& signature) {
  proto::SignatureDef def;
  if (signature.declared) {
    GRAPHKIT_CHECK(ParseBinary(*signature.declared, def));
  } else {
    def.set_method_name("tensorflow/serving/predict");
  }
  Describe(draft, signature.inputs, *def.mutable_inputs());
  Describe(draft, signature.outputs, *def.mutable_outputs());
  return def;
}

}  // namespace graphkit::internal
