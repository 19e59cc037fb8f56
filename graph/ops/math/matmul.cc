// Matrix products, single and batched.
#include "graphkit/kernels/cpu/matmul.h"

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

bool IsTransposed(const ShapeContext& c, int i) {
  return c.attrs().GetOr(i == 0 ? "transpose_a" : "transpose_b", false) ||
         c.attrs().GetOr(i == 0 ? "adj_x" : "adj_y", false);
}

Shape BatchShape(const Shape& shape) { return SubShape(shape, 0, shape.rank() - 2); }

absl::StatusOr<Shapes> ProductOf(const ShapeContext& c, const Shape& a, const Shape& b) {
  const bool ta = IsTransposed(c, 0);
  const bool tb = IsTransposed(c, 1);
  const auto refuse = [&](absl::string_view why) {
    return Invalid("cannot multiply ", a, ta ? " transposed" : "", " by ", b,
                   tb ? " transposed" : "", ": ", why);
  };
  if (a.rank() < 2 || b.rank() < 2) return refuse("both must have at least rank 2");
  if (!Compatible(a[ta ? -2 : -1], b[tb ? -1 : -2])) return refuse("inner dimensions must match");
  const absl::StatusOr<Shape> batch = BroadcastShapes(BatchShape(a), BatchShape(b));
  if (!batch.ok()) return refuse("batch dimensions must broadcast");
  return Shapes{JoinShapes(*batch, {a[ta ? -1 : -2], b[tb ? -2 : -1]})};
}

absl::StatusOr<Shapes> MatMulShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape a, c.WithRank(0, 2, "each operand"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape b, c.WithRank(1, 2, "each operand"));
  return ProductOf(c, a, b);
}

absl::StatusOr<Shapes> ProductShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape a, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape b, c.Ranked(1));
  return ProductOf(c, a, b);
}

absl::StatusOr<Shapes> UnbroadcastProductShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shapes shapes, ProductShape(c));
  const std::optional<Shape> batch = MergeShapes(BatchShape(c.shape(0)), BatchShape(c.shape(1)));
  GRAPHKIT_REQUIRE(batch, "the batch dimensions of ", c.shape(0), " and ", c.shape(1), " differ");
  return Shapes{JoinShapes(*batch, SubShape(shapes[0], batch->rank()))};
}

// The batched ops take adjoints, so complex numbers are conjugated as well as transposed.
absl::StatusOr<Tensor> Operand(const KernelContext& c, int i) {
  if (!IsComplex(c.dtype(i)) || !c.attrs().GetOr(i == 0 ? "adj_x" : "adj_y", false))
    return c.input(i);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor conjugate, c.scratch().Take(c.dtype(i), c.shape(i)));
  using Conjugate = decltype([](auto z) { return std::conj(z); });
  GRAPHKIT_RETURN_IF_ERROR((MapElements<ComplexTypes, Conjugate>(conjugate, c.input(i))));
  return conjugate;
}

MatrixProduct Describe(const ShapeContext& c, const Shape& out) {
  return {.a = c.shape(0),
          .b = c.shape(1),
          .out = out,
          .transpose_a = IsTransposed(c, 0),
          .transpose_b = IsTransposed(c, 1)};
}

absl::StatusOr<Kernel> PrepareProduct(const ShapeContext& c, const Shapes& outputs) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Routine routine,
                            cpu::MatMul(c.dtype(0), Describe(c, outputs[0])));
  const auto run = [routine](const KernelContext& k) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor a, Operand(k, 0));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor b, Operand(k, 1));
    return routine.run(a, b, k.output(), k.scratch());
  };
  return Kernel{.run = run, .implementation = routine.implementation, .flops = routine.flops};
}

Op Multiplying(absl::string_view name, decltype(Op::shape) shape) {
  const auto on_gpu = [](const ShapeContext& c, const Tensors& outputs, const Target& target) {
    return KernelOf(gpu::MatMul(c.dtype(0), Describe(c, outputs[0].shape()), target));
  };
  return {.name = name,
          .shape = shape,
          .prepare = PrepareProduct,
          .widens_half = true,
          .gpu = {.prepare = on_gpu},
          .traits = {.kind = OpKind::kProduct}};
}

// The operands may have narrower dtypes than the result.
absl::Status ExpandMixedProduct(Expansion& e) {
  const auto* stated = e.attrs().Find<DType>("Tout");
  const DType dtype = stated != nullptr ? *stated : DType::kFloat32;
  return e.Return({e.Add(stated != nullptr ? "BatchMatMulV2" : "MatMul",
                         {e.Cast(e.input(0), dtype), e.Cast(e.input(1), dtype)}, e.attrs())});
}

}  // namespace

std::vector<Op> MatMulOps() {
  return {
      Multiplying("BatchMatMul", UnbroadcastProductShape),
      Multiplying("BatchMatMulV2", ProductShape),
      Composite<ExpandMixedProduct>("BatchMatMulV3"),
      Multiplying("MatMul", MatMulShape),
      Composite<ExpandMixedProduct>("SparseMatMul"),
  };
}

}  // namespace graphkit
