// The hash functions whose values TensorFlow's graphs depend on. No library that has them is
// packaged everywhere that graphkit builds, and their values can never change.
#pragma once

#include <array>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace graphkit {

// FarmHash's Fingerprint64.
uint64_t Fingerprint64(absl::string_view bytes);

// Makes one fingerprint of two, as a feature cross does.
uint64_t CombineFingerprints(uint64_t first, uint64_t second);

// SipHash-2-4.
uint64_t SipHash(const std::array<uint64_t, 2>& key, absl::string_view bytes);

// MurmurHash64A, with TensorFlow's seed.
uint64_t MurmurHash(absl::string_view bytes);

}  // namespace graphkit
