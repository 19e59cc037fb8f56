#include "graphkit/kernels/cpu/vector_math.h"

#include <array>
#include <numbers>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/rows.h"

// Highway compiles the first half of this file once per instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/vector_math.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "graphkit/kernels/cpu/floats-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE V KeepNan(V x, V otherwise) { return hn::IfThenElse(hn::IsNaN(x), x, otherwise); }

// Highway's own functions are right only within a range, and none keeps a NaN.

HWY_INLINE V SafeExp(V x) {
  return KeepNan(x, hn::Exp(kFloats, hn::Clamp(x, All(-105), All(100))));
}

HWY_INLINE V SafeLog(V x) {
  V y = hn::IfThenElse(hn::Eq(x, All(kInfinity)), x, hn::Log(kFloats, x));
  y = hn::IfThenElse(hn::Eq(x, All(0)), All(-kInfinity), y);
  return hn::IfThenElse(hn::Ge(x, All(0)), y, hn::NaN(kFloats));
}

template <typename... Rest>
HWY_INLINE V Polynomial(V x, float highest, Rest... rest) {
  V y = All(highest);
  ((y = hn::MulAdd(y, x, All(rest))), ...);
  return y;
}

// The polynomials below are least-squares fits, good to 1e-7.

// For sums and divisors. It is infinite from 88.4 on, a little before exp(x) is.
HWY_INLINE V QuickExp(V x) {
  // Adding this rounds to an integer, and leaves the bits of its exponent at the low end.
  constexpr float kRounder = (3 << 22) + 127;
  x = Clamp(x, All(-88), All(89));
  const V shifted = hn::MulAdd(x, All(std::numbers::log2e_v<float>), All(kRounder));
  const V n = hn::Sub(shifted, All(kRounder));
  // log(2) is in two parts, so that the first product is exact.
  const V rest = hn::MulAdd(n, All(2.12194440e-4F), hn::MulAdd(n, All(-0.693359375F), x));
  const V power =
      hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));
  return hn::Mul(power, Polynomial(rest, 0.00829022937F, 0.0418983884F, 0.166676402F, 0.499991447F,
                                   0.999999702F, 1.0F));
}

// x / (1 + exp(-gate))
HWY_INLINE V Gated(V x, V gate) { return hn::Div(x, hn::Add(All(1), QuickExp(hn::Neg(gate)))); }

// erfc(z) exp(z^2), for z from 0 to 10.5.
HWY_INLINE V ScaledErfc(V z) {
  const V t = hn::Div(All(2), hn::Add(z, All(2)));
  return hn::Mul(
      t, Polynomial(t, -0.0602052105F, 0.289904322F, -0.497749918F, 0.289532695F, -0.0340736797F,
                    0.205633965F, 0.242413428F, 0.282462454F, 0.282081893F));
}

HWY_INLINE V Gelu(V x) {
  const V z = hn::Min(hn::Mul(hn::Abs(x), All(std::numbers::sqrt2_v<float> / 2)), All(10.5F));
  const V tail = hn::Mul(QuickExp(hn::Mul(hn::Mul(x, All(-0.5F)), x)), ScaledErfc(z));
  return hn::Mul(hn::Mul(x, All(0.5F)),
                 hn::IfThenElse(hn::Lt(x, All(0)), tail, hn::Sub(All(2), tail)));
}

HWY_INLINE V TanhGelu(V x) {
  constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return Gated(x, hn::Mul(x, Polynomial(hn::Mul(x, x), 0.044715F * kSlope, kSlope)));
}

HWY_INLINE V Erfc(V x) {
  const V z = hn::Min(hn::Abs(x), All(10.5F));
  // The square of `high` is exact. Rounding that of z would cost the exponential its last digits.
  const V high = hn::Mul(hn::Round(hn::Mul(z, All(256))), All(1.0F / 256));
  const V rest = hn::Mul(hn::Sub(high, z), hn::Add(high, z));
  const V decay = hn::Mul(hn::Exp(kFloats, hn::Neg(hn::Mul(high, high))),
                          Polynomial(rest, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F));
  const V y = hn::Mul(decay, ScaledErfc(z));
  return KeepNan(x, hn::IfThenElse(hn::Lt(x, All(0)), hn::Sub(All(2), y), y));
}

HWY_INLINE V Erf(V x) {
  const V small =
      hn::Mul(x, Polynomial(hn::Mul(x, x), 7.84725913e-05F, -0.000800818932F, 0.00518809889F,
                            -0.0268536911F, 0.112835822F, -0.376126256F, 1.12837917F));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), All(1)), small, hn::Sub(All(1), Erfc(x)));
}

// The vector forms. For any other function it returns nothing.
template <ScalarFunction kFunction>
HWY_INLINE auto Compute([[maybe_unused]] V a, [[maybe_unused]] V b) {
  using enum ScalarFunction;
  // clang-format off
  if constexpr (kFunction == kAbs) return hn::Abs(a);
  if constexpr (kFunction == kCeil) return hn::Ceil(a);
  if constexpr (kFunction == kElu) return hn::IfThenElse(hn::Lt(a, All(0)), hn::Expm1(kFloats, hn::Clamp(a, All(-30), All(0))), a);
  if constexpr (kFunction == kErf) return Erf(a);
  if constexpr (kFunction == kErfc) return Erfc(a);
  if constexpr (kFunction == kExp) return SafeExp(a);
  if constexpr (kFunction == kFloor) return hn::Floor(a);
  if constexpr (kFunction == kGelu) return Gelu(a);
  if constexpr (kFunction == kLog) return SafeLog(a);
  if constexpr (kFunction == kNeg) return hn::Neg(a);
  if constexpr (kFunction == kReciprocal) return hn::Div(All(1), a);
  if constexpr (kFunction == kRelu) return hn::IfThenZeroElse(hn::Lt(a, All(0)), a);
  if constexpr (kFunction == kRelu6) return KeepNan(a, hn::Clamp(a, All(0), All(6)));
  if constexpr (kFunction == kRound) return hn::Round(a);
  if constexpr (kFunction == kRsqrt) return hn::Div(All(1), hn::Sqrt(a));
  if constexpr (kFunction == kSigmoid) return Gated(All(1), a);
  if constexpr (kFunction == kSqrt) return hn::Sqrt(a);
  if constexpr (kFunction == kSquare) return hn::Mul(a, a);
  if constexpr (kFunction == kSwish) return Gated(a, a);
  if constexpr (kFunction == kTanh) return KeepNan(a, hn::Tanh(kFloats, hn::Clamp(a, All(-15), All(15))));
  if constexpr (kFunction == kTanhGelu) return TanhGelu(a);
  if constexpr (kFunction == kAdd) return hn::Add(a, b);
  if constexpr (kFunction == kDiv) return hn::Div(a, b);
  if constexpr (kFunction == kLeakyRelu) return hn::IfThenElse(hn::Gt(a, All(0)), a, hn::Mul(a, b));
  if constexpr (kFunction == kMax) return KeepNan(b, hn::IfThenElse(hn::Lt(a, b), b, a));
  if constexpr (kFunction == kMin) return KeepNan(b, hn::IfThenElse(hn::Lt(b, a), b, a));
  if constexpr (kFunction == kMul) return hn::Mul(a, b);
  if constexpr (kFunction == kSquaredDifference) return hn::Mul(hn::Sub(a, b), hn::Sub(a, b));
  if constexpr (kFunction == kSub) return hn::Sub(a, b);
  // clang-format on
}

template <ScalarFunction kFunction>
void UnaryRow(const Row& row) {
  float* out = row.begin<float>(0);
  const float* x = row.begin<float>(1);
  const int64_t size = row.size;
  const auto lanes = static_cast<int64_t>(hn::Lanes(kFloats));
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    hn::StoreU(Compute<kFunction>(hn::LoadU(kFloats, x + i), All(0)), kFloats, out + i);
  }
  if (i < size) StoreSome(Compute<kFunction>(LoadSome(x + i, size - i), All(0)), out + i, size - i);
}

// An input's step is 1, or 0 where it is broadcast.
template <ScalarFunction kFunction>
void BinaryRow(const Row& row) {
  float* out = row.begin<float>(0);
  const float* a = row.begin<float>(1);
  const float* b = row.begin<float>(2);
  const bool a_moves = row.step[1] != 0;
  const bool b_moves = row.step[2] != 0;
  const V first_a = All(*a);
  const V first_b = All(*b);
  const int64_t size = row.size;
  const auto lanes = static_cast<int64_t>(hn::Lanes(kFloats));
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    const V x = a_moves ? hn::LoadU(kFloats, a + i) : first_a;
    const V y = b_moves ? hn::LoadU(kFloats, b + i) : first_b;
    hn::StoreU(Compute<kFunction>(x, y), kFloats, out + i);
  }
  if (i == size) return;
  const V x = a_moves ? LoadSome(a + i, size - i) : first_a;
  const V y = b_moves ? LoadSome(b + i, size - i) : first_b;
  StoreSome(Compute<kFunction>(x, y), out + i, size - i);
}

float SumRow(const float* x, int64_t size) {
  std::array<V, 4> sums = {All(0), All(0), All(0), All(0)};
  int64_t i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) sums[k] = hn::Add(sums[k], Load(x + i + k * kLanes));
  }
  for (; i < size; i += kLanes) sums[0] = hn::Add(sums[0], LoadSome(x + i, size - i, 0));
  return hn::GetLane(
      hn::SumOfLanes(kFloats, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
}

template <ScalarFunction kFunction>
constexpr RowFunction RowOf() {
  if constexpr (std::is_void_v<decltype(Compute<kFunction>(All(0), All(0)))>) {
    return nullptr;
  } else if constexpr (scalar::FactsOf(kFunction).operands == 1) {
    return UnaryRow<kFunction>;
  } else {
    return BinaryRow<kFunction>;
  }
}

RowFunction RowFor(ScalarFunction function) {
#define GRAPHKIT_ROW(name, ...) RowOf<ScalarFunction::k##name>(),
  static constexpr std::array kRows = {GRAPHKIT_SCALAR_FUNCTIONS(GRAPHKIT_ROW)};
#undef GRAPHKIT_ROW
  return kRows[static_cast<size_t>(function)];
}

void KeepOrFillRow(absl::Span<float> x, const bool* flags, bool keeps_where, float filler) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(flags);
  float* values = x.data();
#pragma omp simd
  for (size_t i = 0; i < x.size(); ++i)
    values[i] = (bytes[i] != 0) == keeps_where ? values[i] : filler;
}

// A NaN may be passed over.
HWY_INLINE V Largest(const float* x, int64_t size, float least) {
  std::array<V, 2> largest = {All(least), All(least)};
  int64_t i = 0;
  for (; i + 2 * kLanes <= size; i += 2 * kLanes)
    largest = {hn::Max(largest[0], Load(x + i)), hn::Max(largest[1], Load(x + i + kLanes))};
  for (; i < size; i += kLanes) largest[0] = hn::Max(largest[0], LoadSome(x + i, size - i, least));
  return hn::MaxOfLanes(kFloats, hn::Max(largest[0], largest[1]));
}

// Writes exp(x - largest), and gives the sum of that.
HWY_INLINE float Exponentiate(const float* x, int64_t size, V largest, float* out) {
  V sum = All(0);
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    const V weight = QuickExp(hn::Sub(Load(x + i), largest));
    sum = hn::Add(sum, weight);
    Store(weight, out + i);
  }
  if (i < size) {
    const V weight = QuickExp(hn::Sub(LoadSome(x + i, size - i, -kInfinity), largest));
    sum = hn::Add(sum, weight);
    StoreSome(weight, out + i, size - i);
  }
  return hn::GetLane(hn::SumOfLanes(kFloats, sum));
}

void SoftmaxRow(const float* x, float* out, int64_t size) {
  const V scale = All(1 / Exponentiate(x, size, Largest(x, size, -kInfinity), out));
  for (int64_t i = 0; i < size; i += kLanes)
    StoreSome(hn::Mul(LoadSome(out + i, size - i), scale), out + i, size - i);
}

// `largest` is never -inf, so a piece that is all masked out gives zeros, and not NaN.
float WeighRow(RunningSoftmax& softmax, float* scores, int64_t size) {
  const V largest = Largest(scores, size, softmax.largest);
  const float correction = hn::GetLane(QuickExp(hn::Sub(All(softmax.largest), largest)));
  softmax.largest = hn::GetLane(largest);
  softmax.sum = softmax.sum * correction + Exponentiate(scores, size, largest, scores);
  return correction;
}

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(RowFor);
HWY_EXPORT(SoftmaxRow);
HWY_EXPORT(KeepOrFillRow);
HWY_EXPORT(WeighRow);
HWY_EXPORT(SumRow);

RowFunction VectorFormOf(ScalarFunction function) { return HWY_DYNAMIC_DISPATCH(RowFor)(function); }
float Sum(const float* x, int64_t size) { return HWY_DYNAMIC_DISPATCH(SumRow)(x, size); }

void Apply(ScalarFunction function, const Tensor& a, const Tensor& b, const Tensor& out) {
  ForEachRow({&out, &a, &b}, VectorFormOf(function));
}

void ApplyInPlace(ScalarFunction function, absl::Span<float> x, const float* b, int64_t step) {
  auto* bytes = reinterpret_cast<std::byte*>(x.data());
  VectorFormOf(function)(
      {.data = {bytes, bytes, reinterpret_cast<std::byte*>(const_cast<float*>(b))},
       .step = {1, 1, step},
       .size = std::ssize(x)});
}

void KeepOrFill(absl::Span<float> x, const bool* flags, int64_t step, bool keeps_where,
                float filler) {
  if (step == 1) return HWY_DYNAMIC_DISPATCH(KeepOrFillRow)(x, flags, keeps_where, filler);
  if (*flags != keeps_where) std::ranges::fill(x, filler);
}

float RunningSoftmax::Weigh(absl::Span<float> scores) {
  return HWY_DYNAMIC_DISPATCH(WeighRow)(*this, scores.data(), std::ssize(scores));
}

void Softmax(const Tensor& logits, const Tensor& out) {
  if (out.size() == 0) return;
  const int64_t classes = logits.dim(-1);
  const float* x = logits.data<float>().data();
  float* y = out.mutable_data<float>().data();
  ParallelFor(out.size() / classes, 4 * classes, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      HWY_DYNAMIC_DISPATCH(SoftmaxRow)(x + row * classes, y + row * classes, classes);
    }
  });
}

}  // namespace graphkit::cpu
#endif
