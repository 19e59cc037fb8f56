#include "graphkit/graph/inputs/given.h"

#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/kernels/base/suggest.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::inputs {

absl::StatusOr<std::string> ResolveName(const std::string& name,
                                        const std::map<std::string, NamedTensor>& tensors,
                                        const MetaGraph& meta, const std::string& signature) {
  if (const auto found = tensors.find(name); found != tensors.end()) return found->second.name;
  absl::StatusOr<std::string> path = PathToTensor(meta, name, signature);
  if (!absl::IsNotFound(path.status())) return path;
  const Graph& graph = meta.graph();
  std::vector<absl::string_view> keys;
  for (const auto& [key, tensor] : tensors) {
    if (graph.LocateTensor(key).node == kNoNode) keys.emplace_back(key);
  }
  const std::string near_key = DidYouMean(name, keys);
  return near_key.empty() ? path.status() : NotFound("there is no such key or node", near_key);
}

std::optional<Spec> DeclaredSpec(const MetaGraph& meta, absl::string_view tensor) {
  const NodeId id = meta.graph().LocateTensor(tensor).node;
  if (id == kNoNode || !Frontend::Of(meta).MeaningOf(meta.graph().node(id).op).must_be_fed)
    return std::nullopt;
  return meta.PlaceholderSpec(meta.graph().node(id));
}

absl::StatusOr<Tensor> AdaptDType(const Tensor& given, DType wanted) {
  const DType dtype = given.dtype();
  if (dtype == wanted) return given;
  if (dtype == StorageType(wanted)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, given.Contiguous());
    return dense.Bitcast(wanted, given.shape());
  }
  const bool integers = dtype == DType::kInt64 && wanted == DType::kInt32;
  const bool floats = (dtype == DType::kFloat64 && IsFloat(wanted)) ||
                      (IsFloat(dtype) && wanted == DType::kBFloat16);
  if (!integers && !floats) return given;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor converted, Cast(given, wanted));
  GRAPHKIT_REQUIRE(
      floats || std::ranges::equal(converted.ToVector<int32_t>(), given.ToVector<int64_t>()),
      "the values do not fit in ", wanted);
  return converted;
}

}  // namespace graphkit::inputs
