#include "graphkit/graph/ops/random/philox.h"

#include <cmath>
#include <numbers>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

// The low bits of a word as a fraction.
float FractionOf(uint32_t word, int bits = 23) {
  return static_cast<float>(word % (1U << bits)) / static_cast<float>(1U << bits);
}

// Box and Muller's method.
template <typename T>
std::array<T, 2> NextNormals(Philox& stream) {
  const auto uniform = [&]() -> T {
    return sizeof(T) == 8 ? stream.NextDouble() : FractionOf(stream.Next());
  };
  const T radius = std::sqrt(-2 * std::log(std::max<T>(uniform(), 1e-7)));
  const auto angle = static_cast<T>(2 * std::numbers::pi * uniform());
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

// Numbers come in groups of 16 bytes, each of which has `blocks` of the stream to itself. So
// threads can draw them in any order. Calls draw(its part of the stream, a group).
template <typename T, typename Draw>
void ForEachGroup(const Philox& stream, uint64_t blocks, const Tensor& out, Draw draw) {
  constexpr int64_t kGroup = 16 / sizeof(T);
  const absl::Span<T> all = out.mutable_data<T>();
  ParallelFor((out.size() + kGroup - 1) / kGroup, 64, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Philox part = stream.Skipped(i * blocks);
      draw(part, all.subspan(i * kGroup, kGroup));
    }
  });
}

// Calls fill<T>(tensor). The 16-bit floats are drawn as float32.
template <typename Fill>
absl::Status FillFloats(const Tensor& out, Fill fill) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, SizeOf(out.dtype()) == 2
                                                   ? Tensor::Allocate(DType::kFloat32, out.shape())
                                                   : out);
  GRAPHKIT_RETURN_IF_ERROR(
      Dispatch<FloatTypes>(wide.dtype(), [&]<typename T>() { fill.template operator()<T>(wide); }));
  return wide.dtype() == out.dtype() ? absl::OkStatus() : CastInto(wide, out);
}

template <bool kTruncates>
absl::Status DrawNormals(const Philox& stream, const Tensor& out) {
  return FillFloats(out, [&]<typename T>(const Tensor& wide) {
    constexpr uint64_t kBlocks = kTruncates ? 1024 / sizeof(T) : 1;
    ForEachGroup<T>(stream, kBlocks, wide, [](Philox& part, absl::Span<T> group) {
      for (size_t filled = 0; filled < group.size();) {
        for (const T x : NextNormals<T>(part)) {
          if (filled < group.size() && (!kTruncates || std::abs(x) < 2)) group[filled++] = x;
        }
      }
    });
  });
}

}  // namespace

Philox Philox::Scrambled(uint64_t seed, uint64_t seed2) {
  Philox mixer(0x02461e293ec8f720, {seed, seed2});
  const uint64_t key = mixer.NextPair();
  return {key, {0, mixer.NextPair()}};
}

Philox Philox::Skipped(uint64_t blocks) const {
  const uint64_t low = counter_[0] + blocks;
  return {key_, {low, counter_[1] + (low < blocks ? 1 : 0)}};
}

uint32_t Philox::Next() {
  if (used_ < block_.size()) return block_[used_++];
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  block_ = {low(counter_[0]), high(counter_[0]), low(counter_[1]), high(counter_[1])};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * block_[0];
    const uint64_t second = uint64_t{0xcd9e8d57} * block_[2];
    block_ = {high(second) ^ block_[1] ^ (low(key_) + round * 0x9e3779b9), low(second),
              high(first) ^ block_[3] ^ (high(key_) + round * 0xbb67ae85), low(first)};
  }
  counter_ = Skipped(1).counter_;
  used_ = 1;
  return block_[0];
}

uint64_t Philox::NextPair() {
  const uint64_t low = Next();
  return low | uint64_t{Next()} << 32;
}

double Philox::NextDouble() {
  const uint64_t high = Next() % (1U << 20);
  return static_cast<double>(high << 32 | Next()) * 0x1p-52;
}

absl::Status DrawUniform(const Philox& stream, const Tensor& out) {
  const int bits = out.dtype() == DType::kFloat16 ? 10 : out.dtype() == DType::kBFloat16 ? 7 : 23;
  return FillFloats(out, [&]<typename T>(const Tensor& wide) {
    ForEachGroup<T>(stream, 1, wide, [bits](Philox& part, absl::Span<T> group) {
      for (T& x : group) x = sizeof(T) == 8 ? part.NextDouble() : FractionOf(part.Next(), bits);
    });
  });
}

absl::Status DrawNormal(const Philox& stream, const Tensor& out) {
  return DrawNormals<false>(stream, out);
}

absl::Status DrawTruncatedNormal(const Philox& stream, const Tensor& out) {
  return DrawNormals<true>(stream, out);
}

absl::Status DrawIntegers(const Philox& stream, uint64_t low, uint64_t count, const Tensor& out) {
  return Dispatch<Types<int32_t, int64_t, uint32_t, uint64_t>>(out.dtype(), [&]<typename T>() {
    ForEachGroup<T>(stream, 1, out, [&](Philox& part, absl::Span<T> group) {
      for (T& x : group) {
        const uint64_t bits = sizeof(T) == 8 ? part.NextPair() : part.Next();
        x = static_cast<T>(low + (count > 0 ? bits % count : bits));
      }
    });
  });
}

}  // namespace graphkit
