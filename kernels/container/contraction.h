// Expressions in which each element of the result comes from many: products and reductions. When
// one is the whole right side of `=` it writes straight to the left. Within a larger expression,
// its own result is computed first, into a temporary.
#pragma once

#include <limits>
#include <numeric>

#include "graphkit/kernels/container/matrix_product.h"
#include "graphkit/kernels/container/view.h"

namespace graphkit {
namespace lazy {

// `Recipe` has Element, kRank, Home, shape(), WriteTo(view) and Reads(place).
template <typename Recipe>
struct Computed : Node {
  using Element = typename Recipe::Element;
  using Home = typename Recipe::Home;
  static constexpr int kRank = Recipe::kRank;

  Extents<kRank> shape() const { return recipe.shape(); }
  void WriteTo(const TensorView<Home, kRank, Element>& out) const {
    if (out.size() > 0) recipe.WriteTo(out);
  }
  auto Settled(Temporaries& kept) const {
    const auto result = TemporaryFor(*this, kept);
    WriteTo(result);
    return result;
  }
  bool Reads(const Place& place, bool /*aligned*/) const { return recipe.Reads(place); }

  Recipe recipe;
};

template <typename A, typename B>
struct Product {
  using Element = typename A::Element;
  using Home = typename A::Home;
  static constexpr int kRank = 2;
  static_assert(A::kRank == 2 && B::kRank == 2 && std::is_same_v<Element, typename B::Element> &&
                    std::is_same_v<Home, typename B::Home>,
                "Dot takes two matrices of one type, on one device");
  static_assert(std::is_same_v<Home, Cpu> || std::is_floating_point_v<Element>,
                "a GPU multiplies floats and doubles");

  Extents<2> shape() const {
    if (a.shape()[1] != b.shape()[0]) {
      throw std::invalid_argument(Cat("cannot multiply ", FormatDims(a.shape()), " by ",
                                      FormatDims(b.shape()), ": inner dimensions must match"));
    }
    return {a.shape()[0], b.shape()[1]};
  }
  void WriteTo(const TensorView<Home, 2, Element>& out) const {
    Temporaries kept;
    OrThrow(MultiplyMatrices(InMemory(a, kept), InMemory(b, kept), out.AsTensor()));
  }
  bool Reads(const Place& place) const { return a.Reads(place, false) || b.Reads(place, false); }

  template <typename E>
  static Tensor InMemory(const E& matrix, Temporaries& kept) {
    if constexpr (requires { matrix.AsTensor(); }) {
      return matrix.AsTensor();
    } else {
      return (TemporaryFor(matrix, kept) = matrix).AsTensor();
    }
  }

  A a;
  B b;
};

// The matrix product. An operand may be any expression; a view or its T() is read where it lies.
template <Expression A, Expression B>
auto Dot(const A& a, const B& b) {
  using Recipe = Product<decltype(Operand<void>(a)), decltype(Operand<void>(b))>;
  return Computed<Recipe>{.recipe = {Operand<void>(a), Operand<void>(b)}};
}

// A settled expression in which each element of a reduction is a loop of its own.
template <int kAxis, typename Function, typename E>
struct Lines {
  // The row of the source that is step `k` for row `y` of the result, unless the axis is the last.
  constexpr int64_t SourceRow(int64_t y, int64_t k) const {
    const int64_t inner = Count(whole, kAxis + 1, E::kRank - 1);
    return (y / inner * whole[kAxis] + k) * inner + y % inner;
  }

  GRAPHKIT_EVERYWHERE auto Row(int64_t y) const {
    return [this, y](int64_t x) {
      auto total = identity;
      for (int64_t k = 0; k < whole[kAxis]; ++k) {
        total = function(total, kAxis == E::kRank - 1 ? source.Row(y * width + x)(k)
                                                      : source.Row(SourceRow(y, k))(x));
      }
      return total;
    };
  }
  bool IsFlat() const { return false; }

  E source;
  Function function;
  typename E::Element identity;
  Extents<E::kRank> whole;
  int64_t width;  // Of the result.
};

template <int kAxis, typename Function, typename E>
struct Reduction {
  using Element = typename E::Element;
  using Home = typename E::Home;
  static constexpr int kRank = std::max(E::kRank - 1, 1);
  static_assert(kAxis >= 0 && kAxis < E::kRank, "there is no such axis");

  Extents<kRank> shape() const {
    const Extents<E::kRank> whole = source.shape();
    Extents<kRank> kept = {1};
    std::copy(whole.begin() + kAxis + 1, whole.end(),
              std::copy_n(whole.begin(), kAxis, kept.begin()));
    return kept;
  }

  auto AsLines(Temporaries& kept) const {
    return Lines<kAxis, Function, decltype(source.Settled(kept))>{
        source.Settled(kept), function, identity, source.shape(), shape().back()};
  }

  void WriteTo(const TensorView<Home, kRank, Element>& out) const {
    Temporaries kept;
    const auto lines = AsLines(kept);
    const int64_t count = lines.whole[kAxis];
    const int64_t width = lines.width;
    if constexpr (!std::is_same_v<Home, Cpu>) {
      UpdateAll(Home{}, out, lines, Replace{});
    } else if constexpr (kAxis == E::kRank - 1) {
      ParallelFor(out.size(), count, [&](int64_t begin, int64_t end) {
        for (int64_t y = begin; y < end; ++y)
          out.data()[y / width * out.pitch() + y % width] = Fold(lines.source.Row(y), count);
      });
    } else {
      ParallelFor(out.size() / width, count * width, [&](int64_t begin, int64_t end) {
        for (int64_t y = begin; y < end; ++y) {
          Element* totals = out.data() + y * out.pitch();
          std::fill_n(totals, width, identity);
          for (int64_t k = 0; k < count; ++k)
            UpdateRun(totals, lines.source.Row(lines.SourceRow(y, k)), function, 0, width);
        }
      });
    }
  }
  bool Reads(const Place& place) const { return source.Reads(place, false); }

  // In several strands, which vectorise.
  template <typename Row>
  Element Fold(Row row, int64_t count) const {
    std::array<Element, kRunStep> strands;
    strands.fill(identity);
    for (int64_t x = 0; x < count; x += kRunStep)
      UpdateRun(
          strands.data(), [&](int64_t i) { return row(x + i); }, function, 0,
          std::min(kRunStep, count - x));
    return std::accumulate(strands.begin(), strands.end(), identity, function);
  }

  E source;
  Function function;
  Element identity;
};

// Combines the elements along an axis, which is dropped; a vector gives a vector of one. `function`
// must be associative and commutative, and leave a value as it is with `identity`.
template <int kAxis, Expression E, typename Function>
auto ReduceAlong(const E& e, Function function, typename E::Element identity) {
  using Recipe = Reduction<kAxis, Function, decltype(Operand<void>(e))>;
  return Computed<Recipe>{.recipe = {Operand<void>(e), function, identity}};
}

template <int kAxis, Expression E>
auto SumAlong(const E& e) {
  return ReduceAlong<kAxis>(e, std::plus{}, 0);
}

// NaN wins.
template <typename IsBefore>
struct Extreme {
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return IsBefore{}(a, b) || b != b ? b : a;
  }
};

template <int kAxis, Expression E>
auto MaxAlong(const E& e) {
  using Limits = std::numeric_limits<typename E::Element>;
  return ReduceAlong<kAxis>(e, Extreme<std::less<>>{},
                            Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
}

template <int kAxis, Expression E>
auto MinAlong(const E& e) {
  using Limits = std::numeric_limits<typename E::Element>;
  return ReduceAlong<kAxis>(e, Extreme<std::greater<>>{},
                            Limits::has_infinity ? Limits::infinity() : Limits::max());
}

}  // namespace lazy

using lazy::Dot;
using lazy::MaxAlong;
using lazy::MinAlong;
using lazy::ReduceAlong;
using lazy::SumAlong;

}  // namespace graphkit
