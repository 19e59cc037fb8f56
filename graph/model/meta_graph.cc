#include "graphkit/graph/model/meta_graph.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): protobuf's parser has bounded the depth.
void AddTensors(const std::string& key, const proto::TensorInfo& info,
                std::map<std::string, NamedTensor>& tensors) {
  const auto dtype = static_cast<DType>(info.dtype());
  constexpr int64_t kUnknown = Shape::kUnknownDim;
  if (info.has_coo_sparse()) {
    const auto& sparse = info.coo_sparse();
    tensors[key + ".indices"] = {sparse.indices_tensor_name(),
                                 {DType::kInt64, {kUnknown, kUnknown}}};
    tensors[key + ".values"] = {sparse.values_tensor_name(), {dtype, {kUnknown}}};
    tensors[key + ".dense_shape"] = {sparse.dense_shape_tensor_name(), {DType::kInt64, {kUnknown}}};
  } else if (info.has_composite_tensor()) {
    const auto& components = info.composite_tensor().components();
    for (int i = 0; i < components.size(); ++i)
      AddTensors(Cat(key, ".", i), components[i], tensors);
  } else {
    const Shape shape =
        info.has_tensor_shape() ? ToShape(info.tensor_shape()) : Shape::UnknownRank();
    tensors[key] = {info.name(), {dtype, shape}};
  }
}

Signature ToSignature(const proto::SignatureDef& def) {
  Signature signature{.method = def.method_name()};
  for (const auto& [key, info] : def.inputs()) AddTensors(key, info, signature.inputs);
  for (const auto& [key, info] : def.outputs()) AddTensors(key, info, signature.outputs);
  for (const auto& [key, value] : def.defaults()) {
    const auto input = signature.inputs.find(key);
    if (input == signature.inputs.end()) continue;
    const auto encoded = std::make_shared<const std::string>(SerializeBinary(value));
    input->second.default_value = StoredTensor::Decode({.view = *encoded, .owner = encoded})
                                      .value_or(StoredTensor{.spec = input->second.spec});
  }
  return signature;
}

}  // namespace

const Frontend& Frontend::Of(const MetaGraph& meta) {
  return meta.frontend_ != nullptr ? *meta.frontend_ : *Frontends().back();
}

MetaGraph Frontend::MakeMetaGraph(Graph graph, std::vector<Function> functions,
                                  std::shared_ptr<const proto::MetaGraphDef> header) const {
  MetaGraph meta;
  meta.frontend_ = this;
  meta.graph_ = std::move(graph);
  meta.functions_ = std::move(functions);
  meta.header_ = header != nullptr ? std::move(header) : std::make_shared<proto::MetaGraphDef>();
  for (const proto::OpDef& op : meta.header_->meta_info_def().stripped_op_list().op())
    meta.declared_ops_[op.name()] = &op;
  return meta;
}

const Function* MetaGraph::FindFunction(absl::string_view name) const {
  const auto found =
      std::ranges::lower_bound(functions_, name, std::less<absl::string_view>{}, &Function::name);
  return found != functions_.end() && found->name == name ? &*found : nullptr;
}

std::vector<std::string> MetaGraph::tags() const {
  const auto& listed = header_->meta_info_def().tags();
  std::vector<std::string> tags(listed.begin(), listed.end());
  std::ranges::sort(tags);
  return tags;
}

int MetaGraph::producer_version() const { return header_->graph_def().versions().producer(); }

std::map<std::string, Signature> MetaGraph::signatures() const {
  std::map<std::string, Signature> signatures;
  for (const auto& [key, def] : header_->signature_def()) signatures[key] = ToSignature(def);
  return signatures;
}

absl::StatusOr<Signature> MetaGraph::FindSignature(absl::string_view key) const {
  const auto& defs = header_->signature_def();
  if (const auto found = defs.find(std::string(key)); found != defs.end())
    return ToSignature(found->second);
  std::vector<std::string> keys;
  for (const auto& [known, signature] : signatures()) keys.push_back(Quote(known));
  return NotFound("there is no signature ", Quote(key), "; the model has ",
                  keys.empty() ? "none" : absl::StrJoin(keys, ", "));
}

const proto::OpDef* MetaGraph::FindOpSignature(absl::string_view op) const {
  if (const Function* function = FindFunction(op)) return &function->header->signature();
  const proto::OpDef* builtin = Frontend::Of(*this).FindSignature(op);
  return builtin != nullptr ? builtin : FindDeclaredOp(op);
}

const proto::OpDef* MetaGraph::FindDeclaredOp(absl::string_view op) const {
  const auto found = declared_ops_.find(op);
  return found == declared_ops_.end() ? nullptr : found->second;
}

}  // namespace graphkit
