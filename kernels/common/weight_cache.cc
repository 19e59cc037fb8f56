#include "graphkit/kernels/common/weight_cache.h"

#include "xxhash.h"

namespace graphkit {

absl::StatusOr<WeightCache::Packed> WeightCache::Get(
    const std::string& layout, absl::Span<const Tensor* const> sources,
    absl::FunctionRef<absl::StatusOr<Tensor>()> pack) {
  // By content, because each plan folds its own constants and they have no lasting address.
  std::string key = layout;
  for (const Tensor* source : sources) {
    const XXH128_hash_t hash = XXH3_128bits(source->bytes(), source->byte_size());
    key += Cat(" ", source->shape(), hash.high64, ":", hash.low64);
  }
  const std::lock_guard lock(mutex_);
  std::weak_ptr<const Tensor>& entry = entries_[key];
  if (Packed packed = entry.lock()) return packed;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor tensor, pack());
  Packed packed = std::make_shared<const Tensor>(std::move(tensor));
  entry = packed;
  return packed;
}

}  // namespace graphkit
