#include "graphkit/graph/diff/normalize/digest.h"

#include <array>

#include "absl/strings/str_format.h"
#include "xxhash.h"

namespace graphkit::diff {

Digest Digest::Of(absl::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {.high = hash.high64, .low = hash.low64};
}

Digest Digest::Then(Digest next) const {
  const std::array words = {high, low, next.high, next.low};
  return Of({reinterpret_cast<const char*>(words.data()), sizeof(words)});
}

std::string ToString(Digest digest) {
  return absl::StrFormat("%016x%016x", digest.high, digest.low);
}

}  // namespace graphkit::diff
