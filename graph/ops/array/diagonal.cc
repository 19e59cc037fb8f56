// Ops on the diagonals of matrices. Diagonal 0 is the main one, and those above it count upwards.
#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

// Some neighbouring diagonals. Packed, they are rows of one length, with the highest first.
struct Band {
  // From input `i`, or the main diagonal if there is no such input.
  static absl::StatusOr<Band> Of(const ShapeContext& c, int i) {
    if (c.num_inputs() <= i) return Band();
    GRAPHKIT_ASSIGN_OR_RETURN(const Dims k, c.Ints(i));
    GRAPHKIT_REQUIRE(c.shape(i).rank() <= 1 && !k.empty() && k.size() <= 2 && k[0] <= k.back(),
                     "k must be one diagonal, or the lowest and the highest, not ", FormatDims(k));
    return Band{.low = k[0], .high = k.back()};
  }

  int packed_rank() const { return low == high ? 1 : 2; }

  // That of the packed diagonals of `matrices`.
  absl::StatusOr<Shape> PackedShape(const Shape& matrices) const {
    GRAPHKIT_REQUIRE(matrices.rank() >= 2, "the input must have at least rank 2, not shape ",
                     matrices);
    const int64_t rows = matrices[-2];
    const int64_t columns = matrices[-1];
    GRAPHKIT_REQUIRE(
        (low >= 0 || Reaches(rows, 1 - low)) && (high <= 0 || Reaches(columns, high + 1)),
        "diagonals ", low, " to ", high, " are not all in ", matrices);
    const int64_t length = rows < 0 || columns < 0 ? kUnknownDim
                                                   : std::min(rows + std::min<int64_t>(high, 0),
                                                              columns - std::max<int64_t>(low, 0));
    return JoinShapes(SubShape(matrices, 0, matrices.rank() - 2),
                      low == high ? Shape{length} : Shape{high - low + 1, length});
  }

  // Calls visit(a diagonal of all the matrices, its place in `packed`).
  void ForEach(const Attrs& attrs, const Tensor& matrices, const Tensor& packed,
               absl::FunctionRef<void(const Tensor&, const Tensor&)> visit) const {
    if (matrices.size() == 0) return;
    const int64_t rows = matrices.dim(-2);
    const int64_t columns = matrices.dim(-1);
    const Tensor flat = AsRows(matrices, matrices.rank() - 2);
    const Tensor all = packed.Reshape({flat.dim(0), packed.size() / flat.dim(0)});
    // The attr has the alignment above the main diagonal, and then that below it.
    const auto align = attrs.GetOr<std::string>("align", "LEFT_LEFT");
    for (int64_t d = low; d <= high; ++d) {
      const int64_t length =
          std::min(rows + std::min<int64_t>(d, 0), columns - std::max<int64_t>(d, 0));
      const bool is_left = d > 0 ? absl::StartsWith(align, "LEFT") : absl::EndsWith(align, "LEFT");
      const int64_t start = (high - d) * packed.dim(-1) + (is_left ? 0 : packed.dim(-1) - length);
      visit(flat.Slice(1, d > 0 ? d : -d * columns, length, columns + 1),
            all.Slice(1, start, length));
    }
  }

  int64_t low = 0;
  int64_t high = 0;
};

// The padding is input `i`, or zero if there is no such input.
absl::Status FillWithPadding(const KernelContext& c, int i) {
  if (c.num_inputs() <= i) {
    FillWithZeros(c.output());
    return absl::OkStatus();
  }
  GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(i, "the padding value"));
  Copy(c.input(i).Reshape({}), c.output());
  return absl::OkStatus();
}

void UnpackInto(const Tensor& diagonal, const Tensor& packed) { Copy(packed, diagonal); }

absl::StatusOr<Shapes> DiagonalPartShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape matrices, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Band band, Band::Of(c, 1));
  GRAPHKIT_ASSIGN_OR_RETURN(Shape packed, band.PackedShape(matrices));
  return Shapes{std::move(packed)};
}

absl::Status DiagonalPartCpu(const KernelContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(FillWithPadding(c, 2));
  Band::Of(c, 1)->ForEach(c.attrs(), c.input(0), c.output(), Copy);
  return absl::OkStatus();
}

absl::StatusOr<Shapes> SetDiagonalShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape matrices, c.Ranked(0));
  if (c.num_inputs() > 2 && !c.has_value(2)) return Shapes{matrices};
  GRAPHKIT_ASSIGN_OR_RETURN(const Band band, Band::Of(c, 2));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape packed, band.PackedShape(matrices));
  GRAPHKIT_REQUIRE(Compatible(packed, c.shape(1)), "the diagonals must have shape ", packed,
                   ", not ", c.shape(1));
  return Shapes{matrices};
}

absl::Status SetDiagonalCpu(const KernelContext& c) {
  Copy(c.input(0), c.output());
  Band::Of(c, 2)->ForEach(c.attrs(), c.output(), c.input(1), UnpackInto);
  return absl::OkStatus();
}

// A number of rows or of columns that is -1 is the least that will do. If both are, it is square.
absl::StatusOr<Shapes> FromDiagonalShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape packed, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Band band, Band::Of(c, 1));
  GRAPHKIT_REQUIRE(packed.rank() >= band.packed_rank(), "shape ", packed,
                   " has too few axes for its diagonals");
  const bool has_sizes = c.num_inputs() > 1;
  GRAPHKIT_ASSIGN_OR_RETURN(int64_t rows, has_sizes ? c.IntScalar(2, "num_rows") : -1);
  GRAPHKIT_ASSIGN_OR_RETURN(int64_t columns, has_sizes ? c.IntScalar(3, "num_cols") : -1);
  const int64_t least_rows = AddSizes(packed[-1], std::max<int64_t>(-band.high, 0));
  const int64_t least_columns = AddSizes(packed[-1], std::max<int64_t>(band.low, 0));
  if (rows == -1 && columns == -1) rows = columns = std::max(least_rows, least_columns);
  const Shape matrices =
      JoinShapes(SubShape(packed, 0, packed.rank() - band.packed_rank()),
                 {rows == -1 ? least_rows : rows, columns == -1 ? least_columns : columns});
  GRAPHKIT_RETURN_IF_ERROR(matrices.ValidateKnownPart());
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape expected, band.PackedShape(matrices));
  GRAPHKIT_REQUIRE(Compatible(expected, packed), "diagonals of shape ", packed, " do not suit ",
                   matrices);
  return Shapes{matrices};
}

absl::Status FromDiagonalCpu(const KernelContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(FillWithPadding(c, 4));
  Band::Of(c, 1)->ForEach(c.attrs(), c.output(), c.input(0), UnpackInto);
  return absl::OkStatus();
}

// Diag and DiagPart take a tensor of shape s + s for one square matrix.

Tensor MainDiagonal(const Tensor& square, int64_t size) {
  return square.Restride({size}, {size + 1});
}

absl::StatusOr<Shapes> DiagShape(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(c.shape(0) != Shape{}, "the input must not be a scalar");
  return Shapes{JoinShapes(c.shape(0), c.shape(0))};
}

absl::Status DiagCpu(const KernelContext& c) {
  const int64_t size = c.input(0).size();
  FillWithZeros(c.output());
  Copy(c.input(0).Reshape({size}), MainDiagonal(c.output(), size));
  return absl::OkStatus();
}

absl::StatusOr<Shapes> DiagPartShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  const std::optional<Shape> half =
      MergeShapes(SubShape(x, 0, x.rank() / 2), SubShape(x, x.rank() / 2));
  GRAPHKIT_REQUIRE(half && x.rank() > 0, "shape ", x, " is not one shape twice over");
  return Shapes{*half};
}

absl::Status DiagPartCpu(const KernelContext& c) {
  const int64_t size = c.output().size();
  Copy(MainDiagonal(c.input(0), size), c.output().Reshape({size}));
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> DiagonalOps() {
  return {
      {.name = "Diag", .shape = DiagShape, .cpu = DiagCpu},
      {.name = "DiagPart", .shape = DiagPartShape, .cpu = DiagPartCpu},
      {.name = "MatrixDiag", .shape = FromDiagonalShape, .cpu = FromDiagonalCpu},
      {.name = "MatrixDiagV2", .shape = FromDiagonalShape, .cpu = FromDiagonalCpu},
      {.name = "MatrixDiagV3", .shape = FromDiagonalShape, .cpu = FromDiagonalCpu},
      {.name = "MatrixDiagPart", .shape = DiagonalPartShape, .cpu = DiagonalPartCpu},
      {.name = "MatrixDiagPartV2", .shape = DiagonalPartShape, .cpu = DiagonalPartCpu},
      {.name = "MatrixDiagPartV3", .shape = DiagonalPartShape, .cpu = DiagonalPartCpu},
      {.name = "MatrixSetDiag", .shape = SetDiagonalShape, .cpu = SetDiagonalCpu},
      {.name = "MatrixSetDiagV2", .shape = SetDiagonalShape, .cpu = SetDiagonalCpu},
      {.name = "MatrixSetDiagV3", .shape = SetDiagonalShape, .cpu = SetDiagonalCpu},
  };
}

}  // namespace graphkit
