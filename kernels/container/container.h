#pragma once

#include <istream>
#include <ostream>
#include <utility>

#include "graphkit/kernels/container/contraction.h"
#include "graphkit/kernels/container/view.h"
#include "graphkit/kernels/tensor/memory.h"
#include "graphkit/kernels/tensor/npy.h"

namespace graphkit {

enum class RowPadding : uint8_t {
  kNone,
  kAligned,  // Each row starts on a cache line.
};

// A tensor of fixed rank and type that owns its memory, as a std::vector does. It follows mshadow's
// class of this name.
//
//   TensorContainer<Cpu, 2, float> a({3, 4}), b({3, 4}, 1.0F), w({4, 4}, 0.5F);
//   a = Dot(b, w.T()) * 2 + b;
//   a[0] += SumAlong<0>(b);
//
// Like the standard containers, and unlike the rest of graphkit, it throws: see TensorView. Views
// and expressions of it are good until it is resized or destroyed.
template <typename Where, int kDims, typename Value>
class TensorContainer : public lazy::Node {
 public:
  using Element = Value;
  using Home = Where;
  static constexpr int kRank = kDims;
  using View = TensorView<Home, kRank, Value>;
  using ConstView = TensorView<Home, kRank, const Value>;

  explicit TensorContainer(RowPadding padding = RowPadding::kNone) : padding_(padding) {}
  // The elements start undefined.
  explicit TensorContainer(const Extents<kRank>& shape, RowPadding padding = RowPadding::kNone)
      : padding_(padding) {
    Resize(shape);
  }
  TensorContainer(const Extents<kRank>& shape, Value fill, RowPadding padding = RowPadding::kNone)
      : TensorContainer(shape, padding) {
    view() = fill;
  }

  // Shares the memory of a writable tensor of this device, dtype and rank, whose rows are
  // contiguous and evenly spaced.
  static absl::StatusOr<TensorContainer> Sharing(const Tensor& tensor) {
    GRAPHKIT_RETURN_IF_ERROR(CheckFits(tensor));
    GRAPHKIT_REQUIRE(tensor.device() == Home::device(), "a container on ",
                     DeviceName(Home::device()), " cannot share a tensor on ",
                     DeviceName(tensor.device()));
    GRAPHKIT_REQUIRE(tensor.has_data() && !tensor.is_read_only() && tensor.IsAligned(),
                     "the tensor is read-only or not aligned");
    TensorContainer shared;
    shared.memory_ = tensor;
    std::ranges::copy(tensor.shape().dims(), shared.shape_.begin());
    shared.pitch_ = tensor.IsContiguous() || kRank == 1 ? tensor.dim(-1)
                                                        : tensor.strides()[std::max(kRank - 2, 0)];
    const Dims strides = shared.AsTensor().strides();
    for (int axis = 0; axis < kRank && tensor.size() > 0; ++axis) {
      GRAPHKIT_REQUIRE(shared.pitch_ >= tensor.dim(-1) &&
                           (tensor.dim(axis) == 1 || tensor.strides()[axis] == strides[axis]),
                       "the strides ", FormatDims(tensor.strides()), " of ", tensor.spec(),
                       " are not those of rows");
    }
    shared.capacity_ =
        tensor.IsContiguous() ? tensor.size() : 0;  // What lies between rows is not ours.
    return shared;
  }
  // Shares the memory, and keeps it alive.
  Tensor AsTensor() { return view().AsTensor(std::make_shared<Tensor>(memory_)); }
  Tensor AsTensor() const { return view().AsTensor(std::make_shared<Tensor>(memory_)); }

  TensorContainer(const TensorContainer& other) : TensorContainer(other.shape_, other.padding_) {
    view() = other;
  }
  TensorContainer(TensorContainer&& other) noexcept : padding_(other.padding_) { Swap(other); }
  ~TensorContainer() = default;
  // These two take the other's shape.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): each element is written to itself.
  TensorContainer& operator=(const TensorContainer& other) {
    if (shape_ != other.shape_) return *this = TensorContainer(other);
    view() = other;
    return *this;
  }
  TensorContainer& operator=(TensorContainer&& other) noexcept {
    TensorContainer(std::move(other)).Swap(*this);
    return *this;
  }

  // An expression must have the container's shape, unless the container is empty or is one of its
  // operands, as in a = a.T().
  template <typename X>
  TensorContainer& operator=(const X& x) {
    if constexpr (lazy::Expression<X>) {
      const auto source = lazy::Operand<Value>(x);
      if (source.shape() != shape_ &&
          (size() == 0 || source.Reads(view().place(), /*aligned=*/false))) {
        TensorContainer result(source.shape(), padding_);
        result.view() = source;
        return *this = std::move(result);
      }
    }
    view() = x;
    return *this;
  }
  // clang-format off
  template <typename X> TensorContainer& operator+=(const X& x) { return view() += x, *this; }
  template <typename X> TensorContainer& operator-=(const X& x) { return view() -= x, *this; }
  template <typename X> TensorContainer& operator*=(const X& x) { return view() *= x, *this; }
  template <typename X> TensorContainer& operator/=(const X& x) { return view() /= x, *this; }
  // clang-format on

  // The elements become undefined. The memory is kept if it is large enough.
  void Resize(const Extents<kRank>& shape) {
    Dims dims(shape.begin(), shape.end());
    lazy::OrThrow(Shape(dims).Validate());
    if (padding_ == RowPadding::kAligned)
      dims.back() = RoundUp(dims.back(), kAlignment / sizeof(Value));
    if (const int64_t needed = Shape(dims).num_elements();
        needed > capacity_ || memory_.is_null()) {
      // A small block would not be aligned.
      const int64_t least =
          padding_ == RowPadding::kAligned ? kSmallBlock / int64_t{sizeof(Value)} + 1 : 0;
      memory_ = lazy::OrThrow(
          Tensor::Allocate(kDTypeOf<Value>, {std::max(needed, least)}, Home::device()));
      capacity_ = memory_.size();
    }
    shape_ = shape;
    pitch_ = dims.back();
  }
  void Resize(const Extents<kRank>& shape, Value fill) {
    Resize(shape);
    view() = fill;
  }

  const Extents<kRank>& shape() const { return shape_; }
  int64_t size(int axis) const { return shape_.at(axis); }
  int64_t size() const { return lazy::Count(shape_); }
  int64_t pitch() const { return pitch_; }
  int64_t capacity() const { return capacity_; }

  // clang-format off
  Value* data() { return reinterpret_cast<Value*>(memory_.mutable_bytes()); }
  const Value* data() const { return reinterpret_cast<const Value*>(memory_.bytes()); }
  View view() { return {data(), shape_, pitch_}; }
  ConstView view() const { return {data(), shape_, pitch_}; }
  decltype(auto) operator[](int64_t index) { return view()[index]; }
  decltype(auto) operator[](int64_t index) const { return view()[index]; }
  View Slice(int64_t begin, int64_t end) { return view().Slice(begin, end); }
  ConstView Slice(int64_t begin, int64_t end) const { return view().Slice(begin, end); }
  auto FlatTo2D() { return view().FlatTo2D(); }
  auto FlatTo2D() const { return view().FlatTo2D(); }
  auto T() const requires(kRank == 2) { return view().T(); }
  // clang-format on

  // As one .npy array, without the padding. Several can follow each other in a stream.
  absl::Status SaveBinary(std::ostream& stream) const { return WriteNpy(AsTensor(), stream); }
  // Takes the shape of the next array, which must have this dtype and rank. After an error the
  // container is as it was.
  absl::Status LoadBinary(std::istream& stream) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor loaded, ReadNpy(stream));
    GRAPHKIT_RETURN_IF_ERROR(CheckFits(loaded));
    Extents<kRank> shape;
    std::ranges::copy(loaded.shape().dims(), shape.begin());
    Resize(shape);
    lazy::Assign(loaded, view().AsTensor());
    return absl::OkStatus();
  }

 private:
  static absl::Status CheckFits(const Tensor& tensor) {
    GRAPHKIT_REQUIRE(tensor.dtype() == kDTypeOf<Value> && tensor.rank() == kRank, "a container of ",
                     Spec{kDTypeOf<Value>, Shape::UnknownDims(kRank)}, " cannot hold ",
                     tensor.spec());
    return absl::OkStatus();
  }

  void Swap(TensorContainer& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(shape_, other.shape_);
    std::swap(pitch_, other.pitch_);
    std::swap(capacity_, other.capacity_);
    std::swap(padding_, other.padding_);
  }

  Tensor memory_;
  Extents<kRank> shape_{};
  int64_t pitch_ = 0;
  int64_t capacity_ = 0;  // In elements.
  RowPadding padding_;
};

}  // namespace graphkit
