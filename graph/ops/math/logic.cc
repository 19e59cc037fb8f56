// Comparisons, and ops on the bools that they give.
#include <cstring>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

// On request, shapes that do not broadcast are just unequal.
absl::StatusOr<Shapes> EqualityShape(const ShapeContext& c) {
  absl::StatusOr<Shapes> shapes = BroadcastShape(c);
  if (c.attr<bool>("incompatible_shape_error")) return shapes;
  if (!c.shape(0).IsKnown() || !c.shape(1).IsKnown()) return NotYetKnown();
  return shapes.ok() ? shapes : Shapes{Shape{}};
}

template <ScalarFunction kTest>
absl::Status EqualityCpu(const KernelContext& c) {
  if (BroadcastShape(c).ok()) {
    const auto plain = [](const Tensor& x) { return x.Bitcast(StorageType(x.dtype()), x.shape()); };
    return MapScalars<kTest, NumberTypes::And<bool, std::string>>(c.output(), plain(c.input(0)),
                                                                  plain(c.input(1)));
  }
  c.output().mutable_data<bool>()[0] = kTest == ScalarFunction::kNotEqual;
  return absl::OkStatus();
}

template <typename Word>
void SelectRow(const Row& shared) {
  const Row row = shared;  // A local cannot alias the output.
  for (int64_t i = 0; i < row.size; ++i)
    row.at<Word>(0, i) = row.at<Word>(row.at<bool>(1, i) ? 2 : 3, i);
}

absl::Status Select(const Tensor& condition, const KernelContext& c) {
  RowFunction row = nullptr;
  GRAPHKIT_RETURN_IF_ERROR(
      Dispatch<AllTypes>(StorageType(c.dtype(1)), [&]<typename T>() { row = SelectRow<T>; }));
  ForEachRow({&c.output(), &condition, &c.input(1), &c.input(2)}, row);
  return absl::OkStatus();
}

absl::Status SelectV2Cpu(const KernelContext& c) { return Select(c.input(0), c); }

// The older op does not broadcast, but a vector condition picks whole rows.
absl::StatusOr<Shapes> SelectShape(const ShapeContext& c) {
  const Shape& condition = c.shape(0);
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, SharedShape(c, 1, 2));
  const bool picks_rows =
      condition.rank() == 1 && (!x.has_rank() || (x.rank() > 1 && Compatible(condition[0], x[0])));
  if (condition.rank() == 0 || picks_rows) return Shapes{x};
  const std::optional<Shape> merged = MergeShapes(condition, x);
  GRAPHKIT_REQUIRE(merged, "a condition of shape ", condition, " does not suit ", x);
  return Shapes{*merged};
}

// The condition, in a shape that broadcasts.
Tensor RowCondition(const ShapeContext& c) {
  Dims dims = c.shape(0).dims();
  dims.resize(c.shape(1).rank(), 1);
  return c.input(0).Reshape(dims);
}

absl::Status SelectCpu(const KernelContext& c) { return Select(RowCondition(c), c); }
void ArrangeCondition(const ShapeContext& c, Tensors& inputs) { inputs[0] = RowCondition(c); }

absl::StatusOr<Shapes> AssertShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(0, "the condition"));
  return Shapes{};
}

absl::Status AssertCpu(const KernelContext& c) {
  if (c.input(0).data<bool>()[0]) return absl::OkStatus();
  const int64_t shown = c.attr<int64_t>("summarize");
  std::string message = "assertion failed:";
  for (int i = 1; i < c.num_inputs(); ++i) {
    message += Cat(" ", FormatValues(c.input(i), shown < 0 ? c.input(i).size() : shown));
  }
  return Invalid(message);
}

absl::Status ExpandApproximateEqual(Expansion& e) {
  const Term difference = e.Add("Sub", e.inputs());
  const Term distance = e.Add(IsComplex(e.dtype(difference)) ? "ComplexAbs" : "Abs", {difference},
                              {{"Tout", RealTypeOf(e.dtype(difference))}});
  return e.Return(
      {e.Add("LessEqual", {distance, e.Number(e.attrs().Get<float>("tolerance"), distance)})});
}

}  // namespace

std::vector<Op> LogicOps() {
  using enum ScalarFunction;
  return {
      Composite<ExpandApproximateEqual>("ApproximateEqual"),
      {.name = "Assert", .shape = AssertShape, .cpu = AssertCpu},
      Elementwise<kEqual>("Equal", EqualityCpu<kEqual>, EqualityShape),
      Elementwise<kGreater, RealTypes>("Greater"),
      Elementwise<kGreaterEqual, RealTypes>("GreaterEqual"),
      Elementwise<kLess, RealTypes>("Less"),
      Elementwise<kLessEqual, RealTypes>("LessEqual"),
      Elementwise<kAnd, Types<bool>>("LogicalAnd"),
      Elementwise<kOr, Types<bool>>("LogicalOr"),
      Elementwise<kNotEqual>("NotEqual", EqualityCpu<kNotEqual>, EqualityShape),
      {.name = "Select",
       .shape = SelectShape,
       .cpu = SelectCpu,
       .gpu = {.prepare = MapOnGpu<kSelect, ArrangeCondition>},
       .traits = {.moves_elements = true}},
      {.name = "SelectV2",
       .shape = BroadcastShape,
       .cpu = SelectV2Cpu,
       .gpu = {.prepare = MapOnGpu<kSelect>},
       .traits = {.kind = OpKind::kSelect,
                  .layout = LayoutRule::kBroadcast,
                  .moves_elements = true}},
  };
}

}  // namespace graphkit
