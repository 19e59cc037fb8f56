// Philox-4x32-10, and TensorFlow's ways of turning its bits into numbers. Together they give the
// very numbers that TensorFlow's CPU kernels draw for a seed.
#pragma once

#include <array>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// A stream of words. Each block of four is a function of the key and of a counter.
class Philox {
 public:
  using Counter = std::array<uint64_t, 2>;  // The low half first.

  Philox(uint64_t key, Counter counter) : key_(key), counter_(counter) {}
  // As the stateless ops start from their two seeds.
  static Philox Scrambled(uint64_t seed, uint64_t seed2);

  uint64_t key() const { return key_; }
  Counter counter() const { return counter_; }

  // The stream from so many blocks after the last that was begun.
  Philox Skipped(uint64_t blocks) const;

  uint32_t Next();
  uint64_t NextPair();
  // In [0, 1).
  double NextDouble();

 private:
  uint64_t key_;
  Counter counter_;
  std::array<uint32_t, 4> block_{};
  size_t used_ = block_.size();
};

// Each fills a contiguous tensor. The first three are for floats.
absl::Status DrawUniform(const Philox& stream, const Tensor& out);
absl::Status DrawNormal(const Philox& stream, const Tensor& out);
// Within two standard deviations.
absl::Status DrawTruncatedNormal(const Philox& stream, const Tensor& out);
// Integers of 32 or 64 bits, in [low, low + count). A count of 0 stands for all that there are.
absl::Status DrawIntegers(const Philox& stream, uint64_t low, uint64_t count, const Tensor& out);

}  // namespace graphkit
