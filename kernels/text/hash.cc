#include "graphkit/kernels/text/hash.h"

#include <bit>
#include <cstring>
#include <utility>

namespace graphkit {
namespace {

using std::rotl;
using std::rotr;

constexpr uint64_t kMurmurPrime = 0xc6a4a7935bd1e995;
constexpr std::array<uint64_t, 3> kFarmPrimes = {0xc3a5c85c97cb3127, 0xb492b66fbe98f273,
                                                 0x9ae16a3b2f90404f};

// Little-endian.
uint64_t Word(absl::string_view bytes, size_t at, size_t width = 8) {
  uint64_t word = 0;
  if (width > 0) std::memcpy(&word, bytes.data() + at, width);
  return word;
}

uint64_t Fold(uint64_t x) { return x ^ x >> 47; }

uint64_t MixPair(uint64_t a, uint64_t b, uint64_t factor) {
  return Fold((b ^ Fold((a ^ b) * factor)) * factor) * factor;
}

uint64_t FingerprintOfShort(absl::string_view bytes) {
  const auto [p0, p1, p2] = kFarmPrimes;
  const size_t size = bytes.size();
  const uint64_t factor = p2 + 2 * size;
  if (size == 0) return p2;
  if (size < 4) {
    const uint64_t start = Word(bytes, 0, 1) + (Word(bytes, size / 2, 1) << 8);
    return Fold(start * p2 ^ (size + (Word(bytes, size - 1, 1) << 2)) * p0) * p2;
  }
  if (size < 8) return MixPair(size + (Word(bytes, 0, 4) << 3), Word(bytes, size - 4, 4), factor);
  const uint64_t last = Word(bytes, size - 8);
  if (size <= 16) {
    const uint64_t first = Word(bytes, 0) + p2;
    return MixPair(rotr(last, 37) * factor + first, (rotr(first, 25) + last) * factor, factor);
  }
  // Gives a sum of four words, and their hash.
  const auto mix = [factor](const std::array<uint64_t, 4>& w, uint64_t salt) {
    const uint64_t sum = rotr(w[0] + w[1], 43) + rotr(w[2], 30) + w[3];
    return std::pair(sum, MixPair(sum, w[0] + rotr(w[1] + salt, 18) + w[2], factor));
  };
  const uint64_t first = Word(bytes, 0) * (size <= 32 ? p1 : p2);
  const auto [sum, hash] =
      mix({first, Word(bytes, 8), last * factor, Word(bytes, size - 16) * p2}, p2);
  if (size <= 32) return hash;
  return mix({Word(bytes, 16) * factor, Word(bytes, 24), (sum + Word(bytes, size - 32)) * factor,
              (hash + Word(bytes, size - 24)) * factor},
             first)
      .second;
}

// For over 64 bytes, which it takes in blocks of that many. The last overlaps the one before.
class LongFingerprint {
 public:
  static uint64_t Of(absl::string_view bytes) {
    const auto [p0, p1, p2] = kFarmPrimes;
    constexpr uint64_t kSeed = 81;
    LongFingerprint state;
    auto& [x, y, z, low, high] = state;
    x = kSeed * p2 + Word(bytes, 0);
    y = kSeed * p1 + 113;
    z = Fold(y * p2 + 113) * p2;
    for (size_t at = 0; at + 64 < bytes.size(); at += 64) state.Absorb(bytes.substr(at), p1, 1);

    const uint64_t factor = p1 + 2 * (z & 0xff);
    high[0] += (bytes.size() - 1) % 64;
    low[0] += high[0];
    high[0] += low[0];
    state.Absorb(bytes.substr(bytes.size() - 64), factor, 9);
    return MixPair(MixPair(low[0], high[0], factor) + Fold(y) * p0 + z,
                   MixPair(low[1], high[1], factor) + x, factor);
  }

 private:
  using Lane = std::array<uint64_t, 2>;

  static Lane AbsorbHalf(absl::string_view half, uint64_t a, uint64_t b) {
    const uint64_t start = a + Word(half, 0);
    const uint64_t sum = start + Word(half, 8) + Word(half, 16);
    return {sum + Word(half, 24), rotr(b + start + Word(half, 24), 21) + rotr(sum, 44) + start};
  }

  void Absorb(absl::string_view block, uint64_t factor, uint64_t weight) {
    x_ = rotr(x_ + y_ + low_[0] + Word(block, 8), 37) * factor ^ high_[1] * weight;
    y_ = rotr(y_ + low_[1] + Word(block, 48), 42) * factor + low_[0] * weight + Word(block, 40);
    z_ = rotr(z_ + high_[0], 33) * factor;
    low_ = AbsorbHalf(block, low_[1] * factor, x_ + high_[0]);
    high_ = AbsorbHalf(block.substr(32), z_ + high_[1], y_ + Word(block, 16));
    std::swap(x_, z_);
  }

  uint64_t x_ = 0, y_ = 0, z_ = 0;
  Lane low_{}, high_{};
};

}  // namespace

uint64_t Fingerprint64(absl::string_view bytes) {
  return bytes.size() <= 64 ? FingerprintOfShort(bytes) : LongFingerprint::Of(bytes);
}

uint64_t CombineFingerprints(uint64_t first, uint64_t second) {
  const uint64_t mixed = first ^ kMurmurPrime ^ Fold(second * kMurmurPrime) * kMurmurPrime;
  return Fold(Fold(mixed * kMurmurPrime) * kMurmurPrime);
}

uint64_t SipHash(const std::array<uint64_t, 2>& key, absl::string_view bytes) {
  std::array<uint64_t, 4> v = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                               key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
  const auto rounds = [&](int count) {
    for (int half = 0; half < 2 * count; ++half) {
      v[0] += v[1];
      v[2] += v[3];
      v[1] = rotl(v[1], half % 2 == 0 ? 13 : 17) ^ v[0];
      v[3] = rotl(v[3], half % 2 == 0 ? 16 : 21) ^ v[2];
      v[0] = std::exchange(v[2], rotl(v[0], 32));
    }
  };
  for (size_t at = 0; at <= bytes.size(); at += 8) {
    const size_t left = bytes.size() - at;
    const uint64_t word =
        left >= 8 ? Word(bytes, at) : Word(bytes, at, left) | uint64_t{bytes.size()} << 56;
    v[3] ^= word;
    rounds(2);
    v[0] ^= word;
  }
  v[2] ^= 0xff;
  rounds(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t MurmurHash(absl::string_view bytes) {
  uint64_t hash = 0xdecafcaffe ^ bytes.size() * kMurmurPrime;
  for (; bytes.size() >= 8; bytes.remove_prefix(8))
    hash = (hash ^ Fold(Word(bytes, 0) * kMurmurPrime) * kMurmurPrime) * kMurmurPrime;
  if (!bytes.empty()) hash = (hash ^ Word(bytes, 0, bytes.size())) * kMurmurPrime;
  return Fold(Fold(hash) * kMurmurPrime);
}

}  // namespace graphkit
