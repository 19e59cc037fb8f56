#pragma once

#include <memory>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/container/expression.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// The device of a view or a container.
struct Cpu {};

template <typename Device, int kDims, typename Value>
class TensorView;

namespace lazy {

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (absl::IsResourceExhausted(result.status())) throw std::bad_alloc();
  if (!result.ok()) throw std::invalid_argument(std::string(result.status().message()));
  return *std::move(result);
}

inline constexpr int64_t kRunStep = 16;

// out[x] = combine(out[x], row(x)) up to `end`. An inner loop of fixed length, known to carry no
// dependence, is vectorised even at -O2.
template <typename T, typename Row, typename Combine>
void UpdateRun(T* out, Row row, Combine combine, int64_t x, int64_t end) {
  for (; x + kRunStep <= end; x += kRunStep) {
#if !defined(__clang__)
#pragma GCC ivdep
#pragma GCC unroll 4
#endif
    for (int64_t i = 0; i < kRunStep; ++i)
      out[x + i] = static_cast<T>(combine(out[x + i], row(x + i)));
  }
  for (; x < end; ++x) out[x] = static_cast<T>(combine(out[x], row(x)));
}

// The elements of an expression, in memory of their own.
template <int kRank, typename T>
struct Temporary {
  explicit Temporary(const Extents<kRank>& shape)
      : memory(OrThrow(Tensor::Allocate(kDTypeOf<T>, Dims(shape.begin(), shape.end())))),
        view(memory.mutable_data<T>().data(), shape) {}

  Tensor memory;
  TensorView<Cpu, kRank, T> view;
};

template <typename T>
struct Transposed : Node {
  using Element = std::remove_const_t<T>;
  static constexpr int kRank = 2;

  Extents<2> shape() const { return {matrix.size(1), matrix.size(0)}; }
  void Prepare() {}
  auto Row(int64_t y) const {
    return [column = matrix.data() + y, pitch = matrix.pitch()](int64_t x) {
      return column[x * pitch];
    };
  }
  bool IsFlat() const { return false; }
  bool Reads(const Place& place, bool /*aligned*/) const { return matrix.Reads(place, false); }

  Tensor AsTensor() const { return matrix.AsTensor().Permute({1, 0}); }
  void WriteTo(const TensorView<Cpu, 2, Element>& out) const { Copy(AsTensor(), out.AsTensor()); }

  TensorView<Cpu, 2, T> matrix;
};

}  // namespace lazy

// Elements that belong to something else: a shape, and rows that lie `pitch` elements apart. It is
// copied like a pointer, but assigning to it writes its elements. `Value` may be const.
//
// A mismatch of shapes throws std::invalid_argument, which names both, before anything is written.
// An index out of range throws std::out_of_range. The result is right even if the two sides
// overlap.
template <typename Device, int kDims, typename Value>
class TensorView : public lazy::Node {
 public:
  using Element = std::remove_const_t<Value>;
  static constexpr int kRank = kDims;
  static_assert(std::is_same_v<Device, Cpu> && kRank > 0 && kDTypeOf<Element> != DType::kInvalid &&
                std::is_trivially_copyable_v<Element>);

  TensorView() = default;
  TensorView(Value* data, const Extents<kRank>& shape) : TensorView(data, shape, shape.back()) {}
  TensorView(Value* data, const Extents<kRank>& shape, int64_t pitch)
      : data_(data), shape_(shape), pitch_(pitch) {}
  TensorView(const TensorView&) = default;
  // NOLINTNEXTLINE(google-explicit-constructor): as from T* to const T*.
  operator TensorView<Device, kRank, const Element>() const { return {data_, shape_, pitch_}; }

  Value* data() const { return data_; }
  const Extents<kRank>& shape() const { return shape_; }
  int64_t size(int axis) const { return shape_.at(axis); }
  int64_t size() const { return lazy::Count(shape_); }
  int64_t pitch() const { return pitch_; }

  // A view of one rank less, or an element.
  decltype(auto) operator[](int64_t index) const {
    CheckRange(index, index + 1);
    if constexpr (kRank == 1) {
      return data_[index];
    } else {
      Extents<kRank - 1> inner;
      std::copy(shape_.begin() + 1, shape_.end(), inner.begin());
      return TensorView<Device, kRank - 1, Value>(data_ + index * outer_stride(), inner, pitch_);
    }
  }
  // [begin, end) of the first axis.
  TensorView Slice(int64_t begin, int64_t end) const {
    CheckRange(begin, end);
    Extents<kRank> part = shape_;
    part[0] = end - begin;
    return {data_ + begin * outer_stride(), part, pitch_};
  }
  // All axes but the last as one.
  TensorView<Device, 2, Value> FlatTo2D() const { return {data_, {rows(), shape_.back()}, pitch_}; }
  // The transpose, as an expression.
  auto T() const
    requires(kRank == 2)
  {
    return lazy::Transposed<Value>{.matrix = *this};
  }

  // The same elements. It keeps `owner` alive.
  Tensor AsTensor(std::shared_ptr<const void> owner = {}) const {
    Dims strides(kRank, 1);
    for (int axis = 0; axis < kRank - 1; ++axis)
      strides[axis] = pitch_ * lazy::Count(shape_, axis + 1, kRank - 1);
    const Shape dims = Dims(shape_.begin(), shape_.end());
    const Tensor tensor =
        Tensor::Borrow(kDTypeOf<Element>, dims, const_cast<Element*>(data_), std::move(owner))
            .Restride(dims, strides);
    return std::is_const_v<Value> ? tensor.ReadOnly() : tensor;
  }

  // The right side is an expression or a number.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): each element is written to itself.
  TensorView& operator=(const TensorView& other) { return Update<Replace>(other); }
  // clang-format off
  template <typename X> TensorView& operator=(const X& x) { return Update<Replace>(x); }
  template <typename X> TensorView& operator+=(const X& x) { return Update<std::plus<>>(x); }
  template <typename X> TensorView& operator-=(const X& x) { return Update<std::minus<>>(x); }
  template <typename X> TensorView& operator*=(const X& x) { return Update<std::multiplies<>>(x); }
  template <typename X> TensorView& operator/=(const X& x) { return Update<std::divides<>>(x); }
  // clang-format on

  // As an expression.
  void Prepare() {}
  auto Row(int64_t y) const {
    return [row = data_ + y * pitch_](int64_t x) { return row[x]; };
  }
  bool IsFlat() const { return pitch_ == shape_.back() || rows() == 1; }
  bool Reads(const lazy::Place& other, bool aligned) const {
    return place().Overlaps(other) && !(aligned && place() == other);
  }
  lazy::Place place() const {
    return {.begin = data_,
            .end = size() == 0 ? data_ : data_ + (rows() - 1) * pitch_ + shape_.back(),
            .pitch = pitch_ * int64_t{sizeof(Value)}};
  }

 private:
  struct Replace {
    template <typename X>
    X operator()(Element /*old*/, X value) const {
      return value;
    }
  };

  int64_t rows() const { return lazy::Count(shape_, 0, kRank - 1); }
  int64_t outer_stride() const {
    return kRank == 1 ? 1 : pitch_ * lazy::Count(shape_, 1, kRank - 1);
  }

  void CheckRange(int64_t begin, int64_t end) const {
    if (begin < 0 || begin > end || end > shape_[0]) [[unlikely]]
      throw std::out_of_range(
          Cat("[", begin, ", ", end, ") is outside shape ", FormatDims(shape_)));
  }

  template <typename Combine, typename X>
  TensorView& Update(const X& x) {
    auto source = lazy::Operand<Element>(x);
    using E = decltype(source);
    static_assert(E::kRank == 0 || E::kRank == kRank, "the two sides have different ranks");
    if constexpr (E::kRank > 0) {
      lazy::ExpectSameShape(shape_, source.shape());
      if (size() == 0) return *this;
      // Some expressions have a better way than element by element.
      if constexpr (std::is_same_v<Combine, Replace> && requires { source.WriteTo(*this); }) {
        if (!source.Reads(place(), /*aligned=*/false)) return source.WriteTo(*this), *this;
      }
      if (source.Reads(place(), /*aligned=*/true)) {
        lazy::Temporary<kRank, typename E::Element> copy(shape_);
        copy.view.Evaluate(source, typename decltype(copy.view)::Replace{});
        return Evaluate(copy.view, Combine{});
      }
    }
    return Evaluate(source, Combine{});
  }

  template <typename E, typename Combine>
  TensorView& Evaluate(E source, Combine combine) {
    source.Prepare();
    const int64_t width = IsFlat() && source.IsFlat() ? size() : shape_.back();
    ParallelFor(size(), 1, [&](int64_t begin, int64_t end) {
      for (int64_t y = begin / width; y * width < end; ++y)
        lazy::UpdateRun(data_ + y * pitch_, source.Row(y), combine,
                        std::max<int64_t>(begin - y * width, 0), std::min(end - y * width, width));
    });
    return *this;
  }

  template <typename, int, typename>
  friend class TensorView;

  Value* data_ = nullptr;
  Extents<kRank> shape_{};
  int64_t pitch_ = 0;
};

}  // namespace graphkit
