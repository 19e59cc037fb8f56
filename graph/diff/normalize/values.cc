#include "graphkit/graph/diff/normalize/values.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/drift.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/kernels/tensor/gap.h"

namespace graphkit::diff {
namespace {

// Large tensors go by in pieces that fit in the cache. Digests depend on this number.
constexpr int64_t kChunk = 1 << 14;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

absl::string_view BytesOf(const Tensor& vector, int64_t start, int64_t count) {
  const int64_t width = SizeOf(vector.dtype());
  return {reinterpret_cast<const char*>(vector.bytes()) + start * width,
          static_cast<size_t>(count * width)};
}

// Stored numbers may be unaligned.
template <typename T>
decltype(auto) Load(const Tensor& vector, int64_t i) {
  if constexpr (std::is_same_v<T, std::string>) {
    return (vector.data<T>()[i]);
  } else {
    T x;
    std::memcpy(static_cast<void*>(&x), vector.bytes() + i * sizeof(T), sizeof(T));
    return T(x);
  }
}

template <typename T>
double AsDouble(T x) {
  if constexpr (Half<T>) {
    return static_cast<float>(x);
  } else {
    return static_cast<double>(x);
  }
}

// How far apart two elements are, or nothing if they are equal.
template <typename T>
std::optional<double> Distance(const T& a, const T& b, const Equality& equality) {
  if constexpr (std::is_same_v<T, std::string>) {
    return a == b ? std::nullopt : std::optional(0.0);
  } else if constexpr (Complex<T>) {
    const std::optional<double> real = Distance(a.real(), b.real(), equality);
    const std::optional<double> imaginary = Distance(a.imag(), b.imag(), equality);
    return real || imaginary ? std::optional(std::hypot(real.value_or(0), imaginary.value_or(0)))
                             : std::nullopt;
  } else if constexpr (std::is_integral_v<T>) {
    return a == b ? std::nullopt : std::optional(Gap(a, b));
  } else {
    const double x = AsDouble(a);
    const double y = AsDouble(b);
    if (std::bit_cast<std::array<char, sizeof(T)>>(a) ==
        std::bit_cast<std::array<char, sizeof(T)>>(b))
      return std::nullopt;
    if (std::isnan(x) && std::isnan(y))
      return equality.nans_by_bits ? std::optional(kInfinity) : std::nullopt;
    const double gap = Gap(x, y);
    const bool passes =
        !equality.is_exact() &&
        IsWithinTolerance(gap, std::max(std::abs(x), std::abs(y)), equality.rtol, equality.atol);
    return passes ? std::nullopt : std::optional(gap);
  }
}

struct Tally {
  int64_t count = 0;
  int64_t first = 0;
  int64_t worst = 0;
  double largest = -1;
  double squared_distance = 0;
  double squared_norm = 0;
};

// Of the finite elements.
template <typename T>
double SquaredNorm(const Tensor& stored, int64_t total) {
  double sum = 0;
  if constexpr (!Complex<T> && !std::is_same_v<T, std::string>) {
    const int64_t size = stored.size();
    const auto square = [&](int64_t i) {
      const double x = AsDouble(Load<T>(stored, i));
      return std::isfinite(x) ? x * x : 0;
    };
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < size; ++i) sum += square(i);
    sum += square(size - 1) * static_cast<double>(total - size);
  }
  return sum;
}

// Adds the stored elements from `start` to `end`, but not to the norm.
template <typename T>
void CountRange(const Tensor& a, const Tensor& b, int64_t start, int64_t end, int64_t total,
                const Equality& equality, Tally& tally) {
  const int64_t a_size = a.size();
  const int64_t b_size = b.size();
  if (!std::is_same_v<T, std::string> && end <= std::min(a_size, b_size) &&
      BytesOf(a, start, end - start) == BytesOf(b, start, end - start))
    return;
  for (int64_t i = start; i < end; ++i) {
    const std::optional<double> distance = Distance<T>(
        Load<T>(a, std::min(i, a_size - 1)), Load<T>(b, std::min(i, b_size - 1)), equality);
    if (!distance) continue;
    if (tally.count == 0) tally.first = i;
    if (*distance > tally.largest) tally.worst = i;
    tally.largest = std::max(tally.largest, *distance);
    // The last pair repeats.
    const int64_t repeats = i + 1 == std::max(a_size, b_size) ? total - i : 1;
    tally.count += repeats;
    tally.squared_distance += *distance * *distance * static_cast<double>(repeats);
  }
}

// Of the first `chunks`, on vectors and threads. Only a chunk that holds the first difference, the
// worst or a number that is not finite is looked at element by element.
Tally CountFloats(const Tensor& a, const Tensor& b, int64_t chunks, const Equality& equality) {
  std::vector<std::optional<Drift>> drifts(chunks);
  ParallelFor(chunks, kChunk / 16, [&](int64_t chunk, int64_t end) {
    for (; chunk < end; ++chunk) {
      const int64_t offset = chunk * kChunk * int64_t{sizeof(float)};
      drifts[chunk] = DriftOfFloats(a.bytes() + offset, b.bytes() + offset, kChunk, equality.rtol,
                                    equality.atol);
    }
  });
  double largest = 0;
  for (const std::optional<Drift>& drift : drifts)
    largest = std::max(largest, drift ? drift->largest : 0);
  Tally tally;
  for (int64_t start = 0; const std::optional<Drift>& drift : drifts) {
    const bool is_needed =
        !drift || tally.count == 0 || (drift->largest == largest && tally.largest < largest);
    if (is_needed && (!drift || drift->count > 0)) {
      CountRange<float>(a, b, start, start + kChunk, a.size(), equality, tally);
    } else {
      tally.count += drift->count;
      tally.squared_distance += drift->squared_distance;
    }
    tally.squared_norm +=
        drift ? drift->squared_norm : SquaredNorm<float>(a.Slice(0, start, kChunk), kChunk);
    start += kChunk;
  }
  return tally;
}

template <typename T>
Tally Count(const Tensor& a, const Tensor& b, int64_t total, const Equality& equality) {
  // The last stored element is left out of these, since it may repeat.
  const int64_t chunks = std::is_same_v<T, float>
                             ? std::max<int64_t>(std::min(a.size(), b.size()) - 1, 0) / kChunk
                             : 0;
  Tally tally = CountFloats(a, b, chunks, equality);
  const int64_t done = chunks * kChunk;
  const int64_t stored = std::max(a.size(), b.size());
  for (int64_t start = done; start < stored; start += kChunk)
    CountRange<T>(a, b, start, std::min(start + kChunk, stored), total, equality, tally);
  if (tally.count > 0)
    tally.squared_norm += SquaredNorm<T>(a.Slice(0, done, a.size() - done), total - done);
  return tally;
}

// Gives every NaN the same bits. Copies to `buffer` only if there is one.
template <typename Bits>
absl::string_view UnifyNans(absl::string_view bytes, Bits infinity, std::string& buffer) {
  constexpr Bits kMagnitude = std::numeric_limits<Bits>::max();
  const auto is_nan = [&](size_t at) {
    Bits bits = 0;
    std::memcpy(&bits, bytes.data() + at * sizeof(Bits), sizeof(Bits));
    return (bits & kMagnitude) > infinity;
  };
  const size_t count = bytes.size() / sizeof(Bits);
  Bits found = 0;
#pragma omp simd reduction(| : found)
  for (size_t i = 0; i < count; ++i) found |= static_cast<Bits>(is_nan(i));
  if (found == 0) return bytes;
  buffer.assign(bytes.begin(), bytes.end());
  for (size_t i = 0; i < count; ++i) {
    if (is_nan(i)) std::memcpy(&buffer[i * sizeof(Bits)], &kMagnitude, sizeof(Bits));
  }
  return buffer;
}

absl::string_view UnifyNans(DType dtype, absl::string_view bytes, std::string& buffer) {
  using enum DType;
  if (dtype == kFloat32 && std::ssize(bytes) == kChunk * int64_t{sizeof(float)} &&
      !HasNanFloat(reinterpret_cast<const std::byte*>(bytes.data()), kChunk))
    return bytes;
  if (dtype == kFloat32 || dtype == kComplex64)
    return UnifyNans<int32_t>(bytes, 0x7f800000, buffer);
  if (dtype == kFloat64 || dtype == kComplex128)
    return UnifyNans<int64_t>(bytes, int64_t{0x7ff} << 52, buffer);
  if (dtype == kFloat16) return UnifyNans<int16_t>(bytes, 0x7c00, buffer);
  if (dtype == kBFloat16) return UnifyNans<int16_t>(bytes, 0x7f80, buffer);
  return bytes;
}

Tensor WithoutRepeats(const Tensor& stored, bool nans_by_bits) {
  int64_t size = stored.size();
  GRAPHKIT_CHECK(Dispatch<AllTypes>(StorageType(stored.dtype()), [&]<typename T>() {
                   while (size > 1 &&
                          !Distance<T>(Load<T>(stored, size - 1), Load<T>(stored, size - 2),
                                       {.nans_by_bits = nans_by_bits}))
                     --size;
                 }).ok());
  return stored.Slice(0, 0, size);
}

}  // namespace

std::optional<ElementDifferences> CompareElements(const StoredTensor& a, const StoredTensor& b,
                                                  const Equality& equality) {
  const Shape& shape = a.spec.shape;
  Tally tally;
  GRAPHKIT_CHECK(Dispatch<AllTypes>(StorageType(a.spec.dtype), [&]<typename T>() {
                   tally = Count<T>(a.stored, b.stored, shape.num_elements(), equality);
                 }).ok());
  if (tally.count == 0) return std::nullopt;
  const auto element = [&](int64_t i) -> ElementDifferences::Element {
    return {.index = shape.IndexOf(i),
            .a = FormatElement(a.stored, std::min(i, a.stored.size() - 1)),
            .b = FormatElement(b.stored, std::min(i, b.stored.size() - 1))};
  };
  return ElementDifferences{.count = tally.count,
                            .total = shape.num_elements(),
                            .first = element(tally.first),
                            .worst = element(tally.worst),
                            .largest = tally.largest,
                            .distance = std::sqrt(tally.squared_distance),
                            .norm = std::sqrt(tally.squared_norm)};
}

Digest DigestOf(const StoredTensor& constant, bool nans_by_bits) {
  Digest digest = Digest::Of(ToString(constant.spec)).Then(constant.opaque);
  if (constant.stored.is_null()) return digest;
  const Tensor values = WithoutRepeats(constant.stored, nans_by_bits);
  if (values.dtype() == DType::kString) {
    for (const std::string& text : values.data<std::string>()) digest = digest.Then(text);
    return digest;
  }
  std::string buffer;
  for (int64_t start = 0; start < values.size(); start += kChunk) {
    const absl::string_view bytes = BytesOf(values, start, std::min(kChunk, values.size() - start));
    digest = digest.Then(nans_by_bits ? bytes : UnifyNans(values.dtype(), bytes, buffer));
  }
  return digest;
}

std::string Statistics(const StoredTensor& constant) {
  double low = kInfinity;
  double high = -kInfinity;
  double sum = 0;
  double count = 0;
  Dispatch<RealTypes::And<Float16, BFloat16>>(StorageType(constant.spec.dtype), [&]<typename T>() {
    const Tensor values = WithoutRepeats(constant.stored, false);
    const int64_t size = values.size();
    for (int64_t i = 0; i < size; ++i) {
      const double x = AsDouble(Load<T>(values, i));
      if (!std::isfinite(x)) continue;
      const auto repeats =
          static_cast<double>(i + 1 == size ? constant.spec.shape.num_elements() - i : 1);
      low = std::min(low, x);
      high = std::max(high, x);
      sum += x * repeats;
      count += repeats;
    }
  }).IgnoreError();
  return count == 0 ? "" : Cat("min ", low, ", max ", high, ", mean ", sum / count);
}

}  // namespace graphkit::diff
