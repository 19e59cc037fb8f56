// Einsum of one or two operands, as sums, transposes and one batched matrix product.
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/cpu/matmul.h"
#include "graphkit/kernels/cpu/reduce.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

// A label for each axis: its letter, or -1, -2, ... back from the end of the ellipsis.
using Labels = Dims;

struct Equation {
  absl::InlinedVector<Labels, 2> inputs;
  Labels output;
  std::map<int64_t, int64_t> sizes;
};

bool Has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

// The ellipsis, if there is one, stands for `hidden` axes.
absl::StatusOr<Labels> ParseTerm(absl::string_view term, int64_t hidden) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(term, absl::MaxSplits("...", 1));
  Labels labels(parts.first.begin(), parts.first.end());
  if (parts.first.size() < term.size()) {
    for (int64_t back = hidden; back > 0; --back) labels.push_back(-back);
  }
  labels.insert(labels.end(), parts.second.begin(), parts.second.end());
  GRAPHKIT_REQUIRE(std::ranges::all_of(Cat(parts.first, parts.second), absl::ascii_isalnum),
                   Quote(term), " is not a list of letters");
  return labels;
}

absl::StatusOr<Equation> Parse(const ShapeContext& c) {
  const std::string text = absl::StrReplaceAll(c.attr<std::string>("equation"), {{" ", ""}});
  const std::vector<absl::string_view> sides = absl::StrSplit(text, "->");
  const std::vector<absl::string_view> terms = absl::StrSplit(sides[0], ',');
  GRAPHKIT_REQUIRE(sides.size() == 2 && std::ssize(terms) == c.num_inputs() && terms.size() <= 2,
                   "the equation ", Quote(text), " does not suit ",
                   Plural(c.num_inputs(), "input"));
  Equation equation;
  int64_t most_hidden = 0;
  for (int i = 0; i < c.num_inputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Labels letters, ParseTerm(terms[i], 0));
    if (!c.shape(i).has_rank() && letters.size() < terms[i].size()) return NotYetKnown();
    const Shape shape =
        c.shape(i).has_rank() ? c.shape(i) : Shape::UnknownDims(std::ssize(letters));
    const int64_t hidden = shape.rank() - std::ssize(letters);
    GRAPHKIT_ASSIGN_OR_RETURN(const Labels labels, ParseTerm(terms[i], hidden));
    GRAPHKIT_REQUIRE(std::ssize(labels) == shape.rank(), Quote(terms[i]), " does not suit shape ",
                     shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      int64_t& size = equation.sizes.try_emplace(labels[axis], shape[axis]).first->second;
      const bool broadcasts = labels[axis] < 0 && (size == 1 || shape[axis] == 1);
      GRAPHKIT_REQUIRE(Compatible(size, shape[axis]) || broadcasts, "axis ", axis, " of ", shape,
                       " must have size ", size, " in ", Quote(text));
      size = !broadcasts ? std::max(size, shape[axis]) : size == 1 ? shape[axis] : size;
    }
    most_hidden = std::max(most_hidden, hidden);
    equation.inputs.push_back(labels);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(equation.output, ParseTerm(sides[1], most_hidden));
  GRAPHKIT_REQUIRE(most_hidden == 0 || Has(equation.output, -1), "the output of ", Quote(text),
                   " needs an ellipsis");
  for (const int64_t label : equation.output) {
    GRAPHKIT_REQUIRE(equation.sizes.contains(label), "the output of ", Quote(text),
                     " has a letter that no input has");
  }
  return equation;
}

Shape SizesOf(const Equation& equation, const Labels& labels) {
  Dims dims;
  for (const int64_t label : labels) dims.push_back(equation.sizes.at(label));
  return dims;
}

absl::StatusOr<Shapes> EinsumShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Equation equation, Parse(c));
  return Shapes{SizesOf(equation, equation.output)};
}

Labels Joined(std::initializer_list<Labels> groups) {
  Labels all;
  for (const Labels& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

// A view of `x`, whose axes have `labels`, with one axis for each of `wanted`. A repeated label
// gives its diagonal, and a missing one is broadcast.
Tensor Arrange(const Equation& equation, const Tensor& x, const Labels& labels,
               const Labels& wanted) {
  Dims strides(wanted.size(), 0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) != 1)
      strides[std::ranges::find(wanted, labels[axis]) - wanted.begin()] += x.strides()[axis];
  }
  return x.Restride(SizesOf(equation, wanted), strides);
}

// Input `i` as a contiguous tensor with the axes `kept`, summed over those in `summed`.
absl::StatusOr<Tensor> Gathered(const KernelContext& c, const Equation& equation, int i,
                                const Labels& kept, const Labels& summed) {
  const Tensor x = Arrange(equation, c.input(i), equation.inputs[i], Joined({kept, summed}));
  if (summed.empty()) return c.scratch().Contiguous(x);
  absl::InlinedVector<bool, 8> reduced(kept.size(), false);
  reduced.resize(x.rank(), true);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor sums, c.scratch().Take(x.dtype(), SizesOf(equation, kept)));
  const auto reduce = x.device() != nullptr ? gpu::Reduce : cpu::Reduce;
  GRAPHKIT_RETURN_IF_ERROR(reduce(Reduction::kSum, x, reduced, sums, c.scratch()));
  return sums;
}

// The part that each label plays in the product.
struct Roles {
  Labels batch;
  Labels contracted;
  std::array<Labels, 2> free;
  std::array<Labels, 2> summed;
};

// In the order of the output, then of the inputs, so that the common equations move no data.
Roles AssignRoles(const Equation& equation) {
  Roles roles;
  Labels seen;
  const Labels& a = equation.inputs.front();
  const Labels b = equation.inputs.size() == 2 ? equation.inputs.back() : Labels{};
  for (const int64_t label : Joined({equation.output, a, b})) {
    if (Has(seen, label)) continue;
    seen.push_back(label);
    const bool kept = Has(equation.output, label);
    if (Has(a, label) && Has(b, label)) {
      (kept ? roles.batch : roles.contracted).push_back(label);
    } else {
      (kept ? roles.free : roles.summed)[Has(b, label)].push_back(label);
    }
  }
  return roles;
}

// Writes `values`, whose axes have `labels`. A label that the output repeats fills its diagonal.
void WriteOutput(const Equation& equation, const Tensor& values, const Labels& labels,
                 const Tensor& out) {
  if (labels.size() < equation.output.size()) FillWithZeros(out);
  Copy(values.Reshape(SizesOf(equation, labels)), Arrange(equation, out, equation.output, labels));
}

absl::StatusOr<Kernel> PrepareEinsum(const ShapeContext& c, const Target& target) {
  if (target.device != nullptr) GRAPHKIT_RETURN_IF_ERROR(gpu::ExpectFloats(c.dtype(0)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Equation equation, Parse(c));
  const Roles roles = AssignRoles(equation);
  if (c.num_inputs() == 1) {
    return Kernel{.run = [equation, roles](const KernelContext& k) -> absl::Status {
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor sums,
                                Gathered(k, equation, 0, roles.free[0], roles.summed[0]));
      WriteOutput(equation, sums, roles.free[0], k.output());
      return absl::OkStatus();
    }};
  }

  const auto size = [&](const Labels& labels) { return SizesOf(equation, labels).num_elements(); };
  const int64_t batch = size(roles.batch);
  const MatrixProduct product = {.a = {batch, size(roles.free[0]), size(roles.contracted)},
                                 .b = {batch, size(roles.contracted), size(roles.free[1])},
                                 .out = {batch, size(roles.free[0]), size(roles.free[1])}};
  GRAPHKIT_ASSIGN_OR_RETURN(const Routine multiply, target.device != nullptr
                                                        ? gpu::MatMul(c.dtype(0), product, target)
                                                        : cpu::MatMul(c.dtype(0), product));
  const auto run = [equation, roles, product, multiply](const KernelContext& k) -> absl::Status {
    const auto& [batched, contracted, free, summed] = roles;
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor a,
        Gathered(k, equation, 0, Joined({batched, free[0], contracted}), summed[0]));
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor b,
        Gathered(k, equation, 1, Joined({batched, contracted, free[1]}), summed[1]));
    const Labels labels = Joined({batched, free[0], free[1]});
    const bool in_place = labels == equation.output;
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor out, in_place
                                                    ? k.output().Reshape(product.out)
                                                    : k.scratch().Take(a.dtype(), product.out));
    GRAPHKIT_RETURN_IF_ERROR(
        multiply.run(a.Reshape(product.a), b.Reshape(product.b), out, k.scratch()));
    if (!in_place) WriteOutput(equation, out, labels, k.output());
    return absl::OkStatus();
  };
  return Kernel{.run = run, .implementation = multiply.implementation, .flops = multiply.flops};
}

}  // namespace

std::vector<Op> EinsumOps() {
  const auto on_cpu = [](const ShapeContext& c, const Shapes&) { return PrepareEinsum(c, {}); };
  const auto on_gpu = [](const ShapeContext& c, const Tensors&, const Target& target) {
    return PrepareEinsum(c, target);
  };
  return {{.name = "Einsum",
           .shape = EinsumShape,
           .prepare = on_cpu,
           .widens_half = true,
           .gpu = {.prepare = on_gpu},
           .traits = {.kind = OpKind::kEinsum}}};
}

}  // namespace graphkit
