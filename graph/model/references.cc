#include "graphkit/graph/model/references.h"

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

void AddSignatureTensor(const std::string& place, bool is_output, proto::TensorInfo& whole,
                        std::multimap<std::string, SignatureTensor>& tensors) {
  const auto add = [&](std::string* name, DType dtype) {
    tensors.insert({place, {place, name, dtype, is_output}});
  };
  for (std::vector pending = {&whole}; !pending.empty();) {
    proto::TensorInfo& info = *pending.back();
    pending.pop_back();
    const auto dtype = static_cast<DType>(info.dtype());
    if (info.has_composite_tensor()) {
      for (proto::TensorInfo& part : *info.mutable_composite_tensor()->mutable_components())
        pending.push_back(&part);
    } else if (info.has_coo_sparse()) {
      add(info.mutable_coo_sparse()->mutable_indices_tensor_name(), DType::kInt64);
      add(info.mutable_coo_sparse()->mutable_values_tensor_name(), dtype);
      add(info.mutable_coo_sparse()->mutable_dense_shape_tensor_name(), DType::kInt64);
    } else if (!info.name().empty()) {
      add(info.mutable_name(), dtype);
    }
  }
}

// A collection can hold messages of any type, so each string at any depth is taken for a name.
void AddNamesWithin(const google::protobuf::Message& message, const std::string& place,
                    const Graph& graph, NodePlaces& places) {
  const std::string encoded = SerializeBinary(message);
  for (std::vector<absl::string_view> pending = {encoded}; !pending.empty();) {
    WireReader reader(pending.back());
    pending.pop_back();
    while (const WireField* field = reader.Next()) {
      if (field->type != WireField::kDelimited) continue;
      const absl::string_view name = SplitTensorName(field->payload).first;
      if (graph.Find(name) == kNoNode) {
        pending.push_back(field->payload);
      } else {
        // The lesser place wins, so that the order of a hash map does not show.
        std::string& known = places[{"", std::string(name)}];
        if (known.empty() || place < known) known = place;
      }
    }
  }
}

}  // namespace

std::vector<SignatureTensor> SignatureTensors(proto::MetaGraphDef& header) {
  std::multimap<std::string, SignatureTensor> sorted;
  for (auto& [key, signature] : *header.mutable_signature_def()) {
    for (auto& [name, info] : *signature.mutable_inputs())
      AddSignatureTensor(Cat("input ", Quote(name), " of signature ", Quote(key)), false, info,
                         sorted);
    for (auto& [name, info] : *signature.mutable_outputs())
      AddSignatureTensor(Cat("output ", Quote(name), " of signature ", Quote(key)), true, info,
                         sorted);
  }
  std::vector<SignatureTensor> tensors;
  tensors.reserve(sorted.size());
  for (auto& [place, tensor] : sorted) tensors.push_back(std::move(tensor));
  return tensors;
}

NodePlaces NodesNamedByMetadata(const MetaGraph& meta) {
  const proto::MetaGraphDef& header = meta.header();
  NodePlaces places;
  AddNamesWithin(header.saver_def(), "the saver", meta.graph(), places);
  for (const auto& [key, collection] : header.collection_def())
    AddNamesWithin(collection, Cat("collection ", Quote(key)), meta.graph(), places);
  for (const proto::AssetFileDef& asset : header.asset_file_def())
    AddNamesWithin(asset.tensor_info(), Cat("asset ", Quote(asset.filename())), meta.graph(),
                   places);
  for (const proto::SavedObject& object : header.object_graph_def().nodes()) {
    if (object.has_constant()) places[{"", object.constant().operation()}] = "a Python object";
    if (!object.has_captured_tensor()) continue;
    const proto::CapturedTensor& tensor = object.captured_tensor();
    places[{tensor.concrete_function(), std::string(SplitTensorName(tensor.name()).first)}] =
        "a Python object";
  }
  return places;
}

}  // namespace graphkit
