// Matrix products, single and batched.
#include "graphkit/kernels/cpu/matmul.h"

#include "graphkit/graph/ops/elementwise.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

bool IsTransposed(const ShapeContext& c, int i) {
  return c.attrs().GetOr(i == 0 ? "transpose_a" : "transpose_b", false) ||
         c.attrs().GetOr(i == 0 ? "adj_x" : "adj_y", false);
}

Shape BatchShape(const Shape& shape) { return Dims(shape.dims().begin(), shape.dims().end() - 2); }

absl::StatusOr<Shapes> ProductShape(const ShapeContext& c) {
  const Shape& a = c.shape(0);
  const Shape& b = c.shape(1);
  const bool ta = IsTransposed(c, 0);
  const bool tb = IsTransposed(c, 1);
  const auto refuse = [&](absl::string_view why) {
    return Invalid("cannot multiply ", a, ta ? " transposed" : "", " by ", b,
                   tb ? " transposed" : "", ": ", why);
  };
  if (a.rank() < 2 || b.rank() < 2) return refuse("both must have at least rank 2");
  if (a[ta ? -2 : -1] != b[tb ? -1 : -2]) return refuse("inner dimensions must match");
  const absl::StatusOr<Shape> batch = BroadcastShapes(BatchShape(a), BatchShape(b));
  if (!batch.ok()) return refuse("batch dimensions must broadcast");
  Dims dims = batch->dims();
  dims.insert(dims.end(), {a[ta ? -1 : -2], b[tb ? -2 : -1]});
  return Shapes{dims};
}

absl::StatusOr<Shapes> MatMulShape(const ShapeContext& c) {
  for (const int i : {0, 1}) GRAPHKIT_RETURN_IF_ERROR(ExpectRank(c.shape(i), 2, "each operand"));
  return ProductShape(c);
}

absl::StatusOr<Shapes> UnbroadcastProductShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shapes shapes, ProductShape(c));
  GRAPHKIT_REQUIRE(BatchShape(c.shape(0)) == BatchShape(c.shape(1)), "the batch dimensions of ",
                   c.shape(0), " and ", c.shape(1), " differ");
  return shapes;
}

// The batched ops take adjoints, so complex numbers are conjugated as well as transposed.
absl::StatusOr<Tensor> Operand(const KernelContext& c, int i) {
  if (!IsComplex(c.dtype(i)) || !c.attrs().GetOr(i == 0 ? "adj_x" : "adj_y", false))
    return c.input(i);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor conjugate, c.scratch().Take(c.dtype(i), c.shape(i)));
  using Conjugate = decltype([](Complex64 z) { return std::conj(z); });
  GRAPHKIT_RETURN_IF_ERROR((MapElements<Types<Complex64>, Conjugate>(conjugate, c.input(i))));
  return conjugate;
}

absl::StatusOr<Kernel> PrepareProduct(const ShapeContext& c, const Shapes& outputs) {
  GRAPHKIT_ASSIGN_OR_RETURN(const cpu::Routine routine,
                            cpu::MatMul(c.dtype(0), {.a = c.shape(0),
                                                     .b = c.shape(1),
                                                     .out = outputs[0],
                                                     .transpose_a = IsTransposed(c, 0),
                                                     .transpose_b = IsTransposed(c, 1)}));
  const auto run = [routine](const KernelContext& k) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor a, Operand(k, 0));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor b, Operand(k, 1));
    return routine.run(a, b, k.output(), k.scratch());
  };
  return Kernel{.run = run, .implementation = routine.implementation};
}

}  // namespace

std::vector<Op> MatMulOps() {
  return {
      {.name = "BatchMatMul",
       .shape = UnbroadcastProductShape,
       .prepare = PrepareProduct,
       .widens_half = true},
      {.name = "BatchMatMulV2",
       .shape = ProductShape,
       .prepare = PrepareProduct,
       .widens_half = true},
      {.name = "MatMul", .shape = MatMulShape, .prepare = PrepareProduct, .widens_half = true},
  };
}

}  // namespace graphkit
