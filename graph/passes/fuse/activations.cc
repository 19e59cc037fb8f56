#include "graphkit/graph/passes/fuse/activations.h"

#include <cmath>
#include <numbers>
#include <set>

#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/graph/passes/fuse/rewriter.h"

namespace graphkit {
namespace {

using enum ScalarFunction;

// By power of x. No operation here ever adds two terms of one power: they could cancel, and a graph
// may count on how that rounds.
struct Polynomial {
  static constexpr size_t kTerms = 4;

  static std::optional<Polynomial> Sum(Polynomial a, const Polynomial& b) {
    for (size_t i = 0; i < kTerms; ++i) {
      if (!a.Put(i, b.terms[i])) return std::nullopt;
    }
    return a;
  }

  static std::optional<Polynomial> Product(const Polynomial& a, const Polynomial& b) {
    Polynomial product;
    for (size_t i = 0; i < kTerms * kTerms; ++i) {
      if (!product.Put(i / kTerms + i % kTerms, a.terms[i / kTerms] * b.terms[i % kTerms]))
        return std::nullopt;
    }
    return product;
  }

  bool Put(size_t power, double term) {
    if (term == 0) return true;
    return power < kTerms && std::exchange(terms[power], term) == 0;
  }

  // To within the rounding of a few float32 constants.
  bool IsNear(const Polynomial& other) const {
    return std::ranges::equal(terms, other.terms, [](double a, double b) {
      return std::abs(a - b) <= 2e-7 * std::abs(b);
    });
  }

  std::array<double, kTerms> terms{};
};

// plain(x) + factor(x) * gate(argument(x))
struct Formula {
  bool has_gate() const { return gate != kIdentity; }

  Polynomial plain, factor;
  ScalarFunction gate = kIdentity;
  Polynomial argument;
};

constexpr Formula kX = {.plain = {{0, 1}}};

Formula Number(double value) { return {.plain = {{value}}}; }

std::optional<Formula> Sum(Formula a, Formula b) {
  if (b.has_gate()) std::swap(a, b);
  const std::optional<Polynomial> plain = Polynomial::Sum(a.plain, b.plain);
  if (b.has_gate() || !plain) return std::nullopt;
  a.plain = *plain;
  return a;
}

std::optional<Formula> Product(Formula a, Formula b) {
  if (b.has_gate()) std::swap(a, b);
  const std::optional<Polynomial> plain = Polynomial::Product(a.plain, b.plain);
  const std::optional<Polynomial> factor = Polynomial::Product(a.factor, b.plain);
  if (b.has_gate() || !plain || !factor) return std::nullopt;
  return Formula{*plain, *factor, a.gate, a.argument};
}

// `b_value` is that of the second operand, if it is a constant.
std::optional<Formula> Apply(ScalarFunction function, const Formula& a, const Formula& b,
                             std::optional<double> b_value) {
  const auto times_a = [&](const std::optional<Formula>& other) {
    return other ? Product(a, *other) : std::nullopt;
  };
  switch (function) {
    case kAdd:
      return Sum(a, b);
    case kSub:
      return Sum(a, *Product(b, Number(-1)));
    case kNeg:
      return times_a(Number(-1));
    case kMul:
      return times_a(b);
    case kDiv:
      return b_value ? times_a(Number(1 / *b_value)) : std::nullopt;
    case kSquare:
      return times_a(a);
    case kPow:
      return b_value == 3 ? times_a(times_a(a)) : b_value == 2 ? times_a(a) : std::nullopt;
    case kErf:
    case kErfc:
    case kSigmoid:
    case kTanh:
      if (a.has_gate()) return std::nullopt;
      return Formula{.factor = {{1}}, .gate = function, .argument = a.plain};
    default:
      return std::nullopt;
  }
}

std::optional<ScalarFunction> ActivationOf(const Formula& formula) {
  constexpr double kRootHalf = std::numbers::sqrt2 / 2;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr Polynomial kHalfX = {{0, 0.5}};
  constexpr auto kKnown = std::to_array<std::pair<ScalarFunction, Formula>>({
      {kGelu, {kHalfX, kHalfX, kErf, {{0, kRootHalf}}}},
      {kGelu, {{}, kHalfX, kErfc, {{0, -kRootHalf}}}},
      {kTanhGelu, {kHalfX, kHalfX, kTanh, {{0, kSlope, 0, 0.044715 * kSlope}}}},
      {kSwish, {{}, kX.plain, kSigmoid, kX.plain}},
  });
  for (const auto& [activation, known] : kKnown) {
    if (formula.gate == known.gate && formula.plain.IsNear(known.plain) &&
        formula.factor.IsNear(known.factor) && formula.argument.IsNear(known.argument))
      return activation;
  }
  return std::nullopt;
}

// A node's value as a formula of an earlier one.
struct Derived {
  Endpoint x;
  Formula formula;
  std::set<size_t> steps;  // On the way from x, as positions in the order.
};

class Deriver {
 public:
  explicit Deriver(const Rewriter& rewriter) : rewriter_(rewriter), program_(rewriter.program()) {}

  // There may be several, since a scaled value can itself be the x of an activation.
  std::vector<Derived> Derive(size_t position) const {
    const NodeId id = program_.order[position];
    const Endpoints& inputs = program_.graph.node(id).inputs;
    const std::optional<ScalarFunction> function = program_.steps[id].traits().function;
    if (!function || scalar::FactsOf(*function).operands != std::ssize(inputs) ||
        !rewriter_.CanFuse(id) || program_.value({id})->dtype() != DType::kFloat32 ||
        program_.value({id})->size() == 0)
      return {};
    const Endpoint varying = NumberAt(inputs.front()) ? inputs.back() : inputs.front();
    std::vector<Derived> all;
    for (const Derived& way : WaysTo(varying)) {
      if (std::optional<Derived> derived = DeriveFrom(way.x, position, *function))
        all.push_back(*std::move(derived));
    }
    return all;
  }

  absl::flat_hash_map<NodeId, std::vector<Derived>> known;

 private:
  std::vector<Derived> WaysTo(Endpoint value) const {
    const auto found = known.find(value.node);
    std::vector<Derived> ways = found != known.end() ? found->second : std::vector<Derived>();
    ways.push_back({value, kX});
    return ways;
  }

  std::optional<Derived> DeriveFrom(Endpoint x, size_t position, ScalarFunction function) const {
    constexpr size_t kMostSteps = 12;
    const NodeId id = program_.order[position];
    const Endpoints& inputs = program_.graph.node(id).inputs;
    Derived derived = {.x = x, .steps = {position}};
    absl::InlinedVector<Formula, 2> operands;
    for (const Endpoint input : inputs) {
      if (const std::optional<double> number = input != x ? NumberAt(input) : std::nullopt) {
        operands.push_back(Number(*number));
        continue;
      }
      const std::vector<Derived> ways = WaysTo(input);
      const auto from = std::ranges::find(ways, x, &Derived::x);
      if (from == ways.end() || program_.value(input)->spec() != program_.value({id})->spec())
        return std::nullopt;
      derived.steps.insert(from->steps.begin(), from->steps.end());
      operands.push_back(from->formula);
    }
    const std::optional<Formula> formula =
        Apply(function, operands.front(), operands.back(), NumberAt(inputs.back()));
    if (!formula || derived.steps.size() > kMostSteps) return std::nullopt;
    derived.formula = *formula;
    return derived;
  }

  // A constant of a size that leads to no overflow or underflow of its own.
  std::optional<double> NumberAt(Endpoint value) const {
    const Tensor* constant = program_.constant(value);
    if (constant == nullptr || constant->size() != 1 || constant->dtype() != DType::kFloat32)
      return std::nullopt;
    const double number = constant->ToVector<float>()[0];
    return std::abs(number) > 0.01 && std::abs(number) < 100 ? std::optional(number) : std::nullopt;
  }

  const Rewriter& rewriter_;
  const Program& program_;
};

}  // namespace

void FuseActivations(Program& program) {
  Rewriter rewriter(program);
  Deriver deriver(rewriter);
  for (size_t position = 0; position < program.order.size(); ++position) {
    std::vector<Derived> ways = deriver.Derive(position);
    const auto found = std::ranges::find_if(
        ways, [](const Derived& way) { return ActivationOf(way.formula).has_value(); });
    if (found != ways.end()) {
      std::vector<NodeId> nodes;
      for (const size_t step : found->steps) nodes.push_back(program.order[step]);
      rewriter.Replace(nodes, FusedActivationCall(*ActivationOf(found->formula)), {found->x});
    } else if (!ways.empty()) {
      deriver.known.emplace(program.order[position], std::move(ways));
    }
  }
  program.Sweep();
}

}  // namespace graphkit
