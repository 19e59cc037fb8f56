// Lazy expressions over tensor views. Building one computes nothing; assigning it to a view or a
// container does, in one pass. An expression refers to its operands' memory, which must outlive it.
//
// Every expression is seen as a matrix: its last axis, and all the others as rows. It has
//
//   Element, kRank, Home  A scalar has rank 0 and no Home, and goes with any shape and device.
//   shape()               Throws std::invalid_argument if its operands do not agree.
//   Reads(place, aligned) Whether writing to `place` could change what is read later. With
//                         `aligned`, each element is read just before its like there is written.
//   Settled(temporaries)  The same with its products and reductions computed. That is plain data,
//                         which can be passed to a GPU, and it also has
//
//   Row(y)                A function from a column to an element.
//   IsFlat()              Whether Row(0) can be read on through all the elements.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <functional>
#include <optional>
#include <stdexcept>
#include <tuple>

#include "graphkit/kernels/device/everywhere.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

template <int kRank>
using Extents = std::array<int64_t, kRank>;

namespace lazy {

// Expressions derive from this, which also brings the operators below into play.
struct Node {};
template <typename E>
concept Expression = std::derived_from<E, Node>;

using Temporaries = std::vector<Tensor>;

// The memory of a view, in bytes.
struct Place {
  bool Overlaps(const Place& other) const {
    return std::less{}(begin, other.end) && std::less{}(other.begin, end);
  }
  friend bool operator==(const Place&, const Place&) = default;

  const void* begin;
  const void* end;
  int64_t pitch;
};

template <size_t kRank>
constexpr int64_t Count(const std::array<int64_t, kRank>& shape, size_t begin = 0,
                        size_t end = kRank) {
  int64_t count = 1;
  for (size_t axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

template <size_t kRank>
void ExpectSameShape(const std::array<int64_t, kRank>& a, const std::array<int64_t, kRank>& b) {
  if (a != b)
    throw std::invalid_argument(
        Cat("the shapes ", FormatDims(a), " and ", FormatDims(b), " differ"));
}

template <typename T>
struct Scalar : Node {
  using Element = T;
  using Home = void;
  static constexpr int kRank = 0;

  Scalar Settled(Temporaries& /*kept*/) const { return *this; }
  GRAPHKIT_EVERYWHERE auto Row(int64_t /*y*/) const {
    return [value = value](int64_t /*x*/) { return value; };
  }
  bool IsFlat() const { return true; }
  bool Reads(const Place& /*place*/, bool /*aligned*/) const { return false; }

  T value;
};

// What an expression keeps of an operand: a container's view, or a number as a T.
template <typename T, typename X>
auto Operand(const X& x) {
  if constexpr (requires { x.view(); }) {
    return x.view();
  } else if constexpr (Expression<X>) {
    return x;
  } else {
    return Scalar<T>{.value = static_cast<T>(x)};
  }
}

// The first that is not a number.
template <typename First, typename... Rest>
auto LeadOf() {
  if constexpr (requires { requires First::kRank > 0; }) {
    return std::type_identity<First>();
  } else {
    return LeadOf<Rest...>();
  }
}
template <typename... Xs>
using Lead = typename decltype(LeadOf<Xs...>())::type;

template <typename Function, typename... Operands>
struct Mapped : Node {
  using Element = std::invoke_result_t<Function, typename Operands::Element...>;
  using Home = typename Lead<Operands...>::Home;
  static constexpr int kRank = Lead<Operands...>::kRank;
  static_assert(((Operands::kRank == 0 || Operands::kRank == kRank) && ...),
                "the operands have different ranks");
  static_assert(((Operands::kRank == 0 || std::is_same_v<typename Operands::Home, Home>) && ...),
                "the operands are on different devices");

  Extents<kRank> shape() const {
    std::optional<Extents<kRank>> common;
    const auto check = [&]<typename E>(const E& operand) {
      if constexpr (E::kRank > 0)
        common ? ExpectSameShape(*common, operand.shape()) : void(common = operand.shape());
    };
    std::apply([&](const auto&... each) { (check(each), ...); }, operands);
    return *common;
  }
  auto Settled(Temporaries& kept) const {
    using Result = Mapped<Function, decltype(std::declval<Operands>().Settled(kept))...>;
    const auto settle = [&](const auto&... each) { return std::tuple(each.Settled(kept)...); };
    return Result{.function = function, .operands = std::apply(settle, operands)};
  }
  GRAPHKIT_EVERYWHERE auto Row(int64_t y) const {
    return RowOf(y, std::index_sequence_for<Operands...>());
  }
  template <size_t... kEach>
  GRAPHKIT_EVERYWHERE auto RowOf(int64_t y, std::index_sequence<kEach...> /*each*/) const {
    return [function = function, rows = std::tuple(std::get<kEach>(operands).Row(y)...)](
               int64_t x) { return function(std::get<kEach>(rows)(x)...); };
  }
  bool IsFlat() const {
    return std::apply([](const auto&... each) { return (each.IsFlat() && ...); }, operands);
  }
  bool Reads(const Place& place, bool aligned) const {
    return std::apply([&](const auto&... each) { return (each.Reads(place, aligned) || ...); },
                      operands);
  }

  Function function;
  std::tuple<Operands...> operands;
};

// function(x...) for each element. Operands have one shape, or are numbers. The function may be
// called from several threads, in any order.
//
//   a = Map([](float x, float y) { return std::max(x, y); }, b, 0);
template <typename Function, typename... Xs>
  requires(Expression<Xs> || ...)
auto Map(Function function, const Xs&... xs) {
  using T = typename Lead<Xs...>::Element;
  return Mapped<Function, decltype(Operand<T>(xs))...>{.function = function,
                                                       .operands = {Operand<T>(xs)...}};
}

template <typename X>
concept Number = std::is_arithmetic_v<X>;
template <typename A, typename B>
concept Combinable =
    (Expression<A> && (Expression<B> || Number<B>)) || (Number<A> && Expression<B>);

// clang-format off
template <typename A, typename B> requires Combinable<A, B>
auto operator+(const A& a, const B& b) { return Map(std::plus{}, a, b); }
template <typename A, typename B> requires Combinable<A, B>
auto operator-(const A& a, const B& b) { return Map(std::minus{}, a, b); }
template <typename A, typename B> requires Combinable<A, B>
auto operator*(const A& a, const B& b) { return Map(std::multiplies{}, a, b); }
template <typename A, typename B> requires Combinable<A, B>
auto operator/(const A& a, const B& b) { return Map(std::divides{}, a, b); }
template <Expression E>
auto operator-(const E& e) { return Map(std::negate{}, e); }
// clang-format on

template <int kAxis, int kResultRank, typename E>
struct Broadcasted : Node {
  using Element = typename E::Element;
  using Home = typename E::Home;
  static constexpr int kRank = kResultRank;
  static_assert(E::kRank == 1 && kAxis >= 0 && kAxis < kRank,
                "a vector is broadcast along one of the result's axes");

  Extents<kRank> shape() const {
    if (vector.shape()[0] != extents[kAxis])
      throw std::invalid_argument(Cat("shape ", FormatDims(vector.shape()), " is not axis ", kAxis,
                                      " of ", FormatDims(extents)));
    return extents;
  }
  auto Settled(Temporaries& kept) const {
    return Broadcasted<kAxis, kRank, decltype(vector.Settled(kept))>{.vector = vector.Settled(kept),
                                                                     .extents = extents};
  }
  GRAPHKIT_EVERYWHERE auto Row(int64_t y) const {
    if constexpr (kAxis == kRank - 1) {
      return vector.Row(0);
    } else {
      return Scalar<Element>{
          .value = vector.Row(0)(y / Count(extents, kAxis + 1, kRank - 1) % extents[kAxis])}
          .Row(0);
    }
  }
  bool IsFlat() const { return false; }
  bool Reads(const Place& place, bool /*aligned*/) const { return vector.Reads(place, false); }

  E vector;
  Extents<kRank> extents;
};

// A tensor of `shape` in which the vector runs along `kAxis`, and is repeated along the others.
//
//   images += Broadcast<1>(bias, images.shape());
template <int kAxis, Expression E, size_t kRank>
auto Broadcast(const E& vector, const std::array<int64_t, kRank>& shape) {
  return Broadcasted<kAxis, kRank, decltype(Operand<void>(vector))>{.vector = Operand<void>(vector),
                                                                    .extents = shape};
}

}  // namespace lazy

using lazy::Broadcast;
using lazy::Map;

}  // namespace graphkit
