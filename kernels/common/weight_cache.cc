#include "graphkit/kernels/common/weight_cache.h"

#include "xxhash.h"

namespace graphkit {

absl::StatusOr<WeightCache::Packed> WeightCache::Get(
    const std::string& layout, absl::Span<const Tensor* const> sources,
    absl::FunctionRef<absl::StatusOr<Tensor>()> pack) {
  const std::lock_guard lock(mutex_);
  // By content, because a plan may fold its own constants, which have no lasting address.
  std::string key = layout;
  for (const Tensor* source : sources) key += Cat(" ", source->shape(), DigestOf(*source));
  std::weak_ptr<const Tensor>& entry = entries_[key];
  if (Packed packed = entry.lock()) return packed;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor tensor, pack());
  Packed packed = std::make_shared<const Tensor>(std::move(tensor));
  entry = packed;
  return packed;
}

std::shared_ptr<const void> WeightCache::Pin(const Tensor& constant) {
  const std::lock_guard lock(mutex_);
  std::weak_ptr<Pinned>& entry = pinned_[{constant.bytes(), constant.byte_size()}];
  std::shared_ptr<Pinned> pinned = entry.lock();
  if (pinned == nullptr) entry = pinned = std::make_shared<Pinned>(Pinned{constant});
  return pinned;
}

std::string WeightCache::DigestOf(const Tensor& source) {
  const auto found = pinned_.find({source.bytes(), source.byte_size()});
  const std::shared_ptr<Pinned> pinned = found != pinned_.end() ? found->second.lock() : nullptr;
  if (pinned != nullptr && !pinned->digest.empty()) return pinned->digest;
  const XXH128_hash_t hash = XXH3_128bits(source.bytes(), source.byte_size());
  std::string digest = Cat(hash.high64, ":", hash.low64);
  if (pinned != nullptr) pinned->digest = digest;
  return digest;
}

}  // namespace graphkit
