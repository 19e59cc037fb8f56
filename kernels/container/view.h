#pragma once

#include <memory>

#include "graphkit/kernels/container/evaluate.h"

namespace graphkit {

template <typename Where, int kDims, typename Value>
class TensorView;

namespace lazy {

// Memory for the elements of an expression, which lives as long as `kept`.
template <typename E>
auto TemporaryFor(const E& e, Temporaries& kept) {
  using Element = typename E::Element;
  const Extents<E::kRank> shape = e.shape();
  kept.push_back(OrThrow(
      Tensor::Allocate(kDTypeOf<Element>, Dims(shape.begin(), shape.end()), E::Home::device())));
  return TensorView<typename E::Home, E::kRank, Element>(
      reinterpret_cast<Element*>(kept.back().mutable_bytes()), shape);
}

template <typename Where, typename T>
struct Transposed : Node {
  using Element = std::remove_const_t<T>;
  using Home = Where;
  static constexpr int kRank = 2;

  Extents<2> shape() const { return {matrix.size(1), matrix.size(0)}; }
  Transposed Settled(Temporaries& /*kept*/) const { return *this; }
  GRAPHKIT_EVERYWHERE auto Row(int64_t y) const {
    return [column = matrix.data() + y, pitch = matrix.pitch()](int64_t x) {
      return column[x * pitch];
    };
  }
  bool IsFlat() const { return false; }
  bool Reads(const Place& place, bool /*aligned*/) const { return matrix.Reads(place, false); }

  Tensor AsTensor() const { return matrix.AsTensor().Permute({1, 0}); }
  void WriteTo(const TensorView<Home, 2, Element>& out) const {
    Assign(AsTensor(), out.AsTensor());
  }

  TensorView<Home, 2, T> matrix;
};

}  // namespace lazy

// Elements that belong to something else: a shape, and rows that lie `pitch` elements apart. It is
// copied like a pointer, but assigning to it writes its elements. `Value` may be const.
//
// A mismatch of shapes throws std::invalid_argument, which names both, before anything is written.
// An index out of range throws std::out_of_range. The result is right even if the two sides
// overlap.
template <typename Where, int kDims, typename Value>
class TensorView : public lazy::Node {
 public:
  using Element = std::remove_const_t<Value>;
  using Home = Where;
  static constexpr int kRank = kDims;
  static_assert(kRank > 0 && kDTypeOf<Element> != DType::kInvalid &&
                std::is_trivially_copyable_v<Element>);

  TensorView() = default;
  TensorView(Value* data, const Extents<kRank>& shape) : TensorView(data, shape, shape.back()) {}
  TensorView(Value* data, const Extents<kRank>& shape, int64_t pitch)
      : data_(data), shape_(shape), pitch_(pitch) {}
  TensorView(const TensorView&) = default;
  template <typename Mutable>
    requires(std::is_const_v<Value> && std::is_same_v<Mutable, Element>)
  // NOLINTNEXTLINE(google-explicit-constructor): as from T* to const T*.
  TensorView(const TensorView<Home, kRank, Mutable>& other)
      : TensorView(other.data(), other.shape(), other.pitch()) {}

  constexpr Value* data() const { return data_; }
  const Extents<kRank>& shape() const { return shape_; }
  int64_t size(int axis) const { return shape_.at(axis); }
  int64_t size() const { return lazy::Count(shape_); }
  constexpr int64_t pitch() const { return pitch_; }

  // A view of one rank less, or an element.
  decltype(auto) operator[](int64_t index) const {
    CheckRange(index, index + 1);
    if constexpr (kRank == 1) {
      static_assert(kIsOnCpu,
                    "the host cannot read a GPU's elements: assign them to a Cpu container");
      return data_[index];
    } else {
      Extents<kRank - 1> inner;
      std::copy(shape_.begin() + 1, shape_.end(), inner.begin());
      return TensorView<Home, kRank - 1, Value>(data_ + index * outer_stride(), inner, pitch_);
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
  TensorView<Home, 2, Value> FlatTo2D() const { return {data_, {rows(), shape_.back()}, pitch_}; }
  // The transpose, as an expression.
  auto T() const
    requires(kRank == 2)
  {
    return lazy::Transposed<Home, Value>{.matrix = *this};
  }

  // The same elements. It keeps `owner` alive.
  Tensor AsTensor(std::shared_ptr<const void> owner = {}) const {
    Dims strides(kRank, 1);
    for (int axis = 0; axis < kRank - 1; ++axis)
      strides[axis] = pitch_ * lazy::Count(shape_, axis + 1, kRank - 1);
    const Shape dims = Dims(shape_.begin(), shape_.end());
    const Tensor tensor = Tensor::Borrow(kDTypeOf<Element>, dims, const_cast<Element*>(data_),
                                         std::move(owner), Home::device())
                              .Restride(dims, strides);
    return std::is_const_v<Value> ? tensor.ReadOnly() : tensor;
  }

  // The right side is an expression or a number.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): each element is written to itself.
  TensorView& operator=(const TensorView& other) { return Update<lazy::Replace>(other); }
  // clang-format off
  template <typename X> TensorView& operator=(const X& x) { return Update<lazy::Replace>(x); }
  template <typename X> TensorView& operator+=(const X& x) { return Update<std::plus<>>(x); }
  template <typename X> TensorView& operator-=(const X& x) { return Update<std::minus<>>(x); }
  template <typename X> TensorView& operator*=(const X& x) { return Update<std::multiplies<>>(x); }
  template <typename X> TensorView& operator/=(const X& x) { return Update<std::divides<>>(x); }
  // clang-format on

  // As an expression.
  TensorView Settled(lazy::Temporaries& /*kept*/) const { return *this; }
  GRAPHKIT_EVERYWHERE auto Row(int64_t y) const {
    return [row = data_ + y * pitch_](int64_t x) { return row[x]; };
  }
  bool IsFlat() const { return pitch_ == shape_.back() || rows() == 1; }
  bool Reads(const lazy::Place& other, bool aligned) const {
    return place().Overlaps(other) && !(aligned && place() == other);
  }
  // The module copies, so that needs no nvcc.
  template <typename Other>
    requires(!std::is_same_v<Home, Cpu> || !std::is_same_v<Other, Cpu>)
  void WriteTo(const TensorView<Other, kRank, Element>& out) const {
    lazy::Assign(AsTensor(), out.AsTensor());
  }
  lazy::Place place() const {
    return {.begin = data_,
            .end = size() == 0 ? data_ : data_ + (rows() - 1) * pitch_ + shape_.back(),
            .pitch = pitch_ * int64_t{sizeof(Value)}};
  }

 private:
  static constexpr bool kIsOnCpu = std::is_same_v<Home, Cpu>;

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
    using E = decltype(lazy::Operand<Element>(x));
    constexpr bool kReplaces = std::is_same_v<Combine, lazy::Replace>;
    static_assert(E::kRank == 0 || E::kRank == kRank, "the two sides have different ranks");
    const E source = lazy::Operand<Element>(x);
    if constexpr (E::kRank > 0) lazy::ExpectSameShape(shape_, source.shape());
    if (size() == 0) return *this;
    if constexpr (kReplaces && requires { source.WriteTo(*this); }) {
      Take(source);
    } else if constexpr (kReplaces && E::kRank == 0 && !kIsOnCpu) {
      lazy::Assign(Tensor::Scalar(source.value), AsTensor());
    } else {
      static_assert(E::kRank == 0 || std::is_same_v<typename E::Home, Home>,
                    "only a plain assignment can go from one device to another");
      Evaluate(source, Combine{});
    }
    return *this;
  }

  // For an expression that has a better way than element by element.
  template <typename E>
  void Take(const E& source) const {
    if (!source.Reads(place(), /*aligned=*/false)) return source.WriteTo(*this);
    lazy::Temporaries kept;
    const auto copy = lazy::TemporaryFor(*this, kept);
    source.WriteTo(copy);
    lazy::Assign(copy.AsTensor(), AsTensor());
  }

  template <typename E, typename Combine>
  void Evaluate(const E& source, Combine combine) const {
    lazy::Temporaries kept;
    const auto settled = source.Settled(kept);
    if constexpr (E::kRank > 0) {
      if (settled.Reads(place(), /*aligned=*/true)) {
        const auto copy = lazy::TemporaryFor(settled, kept);
        lazy::UpdateAll(Home{}, copy, settled, lazy::Replace{});
        return lazy::UpdateAll(Home{}, *this, copy, combine);
      }
    }
    lazy::UpdateAll(Home{}, *this, settled, combine);
  }

  Value* data_ = nullptr;
  Extents<kRank> shape_{};
  int64_t pitch_ = 0;
};

}  // namespace graphkit
