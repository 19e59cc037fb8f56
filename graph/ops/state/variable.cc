// Resource variables, and TensorFlow 1's reference variables. Both are handles to a VariableCell.
#include "graphkit/graph/ops/core/call.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/scatter_rows.h"

namespace graphkit {
namespace {

template <bool kReference>
absl::StatusOr<Tensors> NameVariable(const EvaluateContext& c) {
  Spec spec = {c.attr<DType>("dtype"), c.attr<Shape>("shape")};
  // The oldest graphs declare an unknown shape as a scalar's.
  if (kReference && spec.shape == Shape{}) spec.shape = Shape::UnknownRank();
  const auto make = [&](const SavedState& saved) {
    const auto& shared_name = c.attr<std::string>("shared_name");
    const bool is_named = !shared_name.empty() && shared_name != Resources::kAnonymous;
    const std::string name(is_named ? shared_name : c.environment().node_name());
    return std::make_shared<VariableCell>(name, spec, saved, c.environment().resources().epoch);
  };
  GRAPHKIT_ASSIGN_OR_RETURN(std::shared_ptr<Object> cell, Resources::Of(c, make));
  return Tensors{
      Tensor::Handle(kReference ? ReferenceTo(spec.dtype) : DType::kResource, std::move(cell))};
}

absl::StatusOr<VariableCell*> CellOf(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(VariableCell * cell, ObjectOf<VariableCell>(c, 0, "a variable"));
  const DType used = c.attrs().GetOr("dtype", c.attrs().GetOr("T", cell->spec().dtype));
  GRAPHKIT_REQUIRE(used == cell->spec().dtype, "variable ", Quote(cell->name()), " holds ",
                   cell->spec().dtype, ", not ", used);
  return cell;
}

// A reference variable may be given any shape, whatever it declares.
absl::StatusOr<Shapes> ReadShape(const ShapeContext& c) {
  if (!c.has_value(0) || IsReference(c.dtype(0))) return NotYetKnown();
  GRAPHKIT_ASSIGN_OR_RETURN(const VariableCell* cell, CellOf(c));
  return Shapes{cell->spec().shape};
}

absl::StatusOr<Tensors> Read(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(VariableCell * cell, CellOf(c));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, cell->Read());
  return Tensors{std::move(value)};
}

absl::StatusOr<Tensors> IsInitialized(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(VariableCell * cell, CellOf(c));
  return Tensors{Tensor::Scalar(cell->IsInitialized())};
}

// Another op, applied to `value` in the place of the handle.
struct OnValue {
  OnValue(const ShapeContext& c, absl::string_view op, const Tensor& value)
      : call{.op = FindOp(op),
             .attrs = c.attrs(),
             .output_dtypes = {c.attrs().GetOr("out_type", value.dtype())}},
        inputs(c.inputs().begin(), c.inputs().end()) {
    inputs[0] = &value;
  }

  Call call;
  absl::InlinedVector<const Tensor*, 4> inputs;
};

template <const char* kOp>
Op Reading(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shapes declared, ReadShape(c));
    const Tensor value = Tensor::Abstract({DType::kFloat32, declared[0]});
    const OnValue on(c, kOp, value);
    return on.call.op->shape({c.attrs(), on.inputs});
  };
  const auto evaluate = [](const EvaluateContext& c) -> absl::StatusOr<Tensors> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensors value, Read(c));
    const OnValue on(c, kOp, value[0]);
    GRAPHKIT_REQUIRE(!IsHandle(value[0].dtype()), "the variable holds a ", value[0].dtype());
    return on.call.Evaluate(on.inputs, {c.scratch(), c.environment()});
  };
  return {.name = name,
          .shape = shape,
          .evaluate = evaluate,
          .effect = Effect::kReadsVariable,
          .traits = {.heeds_xla = true}};
}

// An op on a reference passes the reference on.
Tensors Done(const ShapeContext& c) {
  return IsReference(c.dtype(0)) ? Tensors{c.input(0)} : Tensors{};
}

// Plans rely on the shape that a resource variable declares, whatever validate_shape says.
absl::StatusOr<Shapes> AssignShape(const ShapeContext& c) {
  if (IsReference(c.dtype(0))) return Shapes{Shape{}};
  if (c.has_value(0)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const VariableCell* cell, CellOf(c));
    GRAPHKIT_REQUIRE(Compatible(cell->spec().shape, c.shape(1)), "variable ", Quote(cell->name()),
                     " is ", cell->spec(), ", but the value is ", c.input(1).spec());
  }
  return Shapes{};
}

// The value is copied, because it may be a feed, which its owner is free to change.
absl::StatusOr<Tensors> Assign(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(VariableCell * cell, CellOf(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, c.input(1).Clone());
  if (c.attr<bool>("validate_shape")) {
    GRAPHKIT_RETURN_IF_ERROR(cell->AssignSameShape(value));
  } else {
    cell->Assign(value);
  }
  return Done(c);
}

// Replaces the value by what another op makes of it and of the other inputs.
template <const char* kOp, bool kNeedsSameShape = false>
absl::StatusOr<Tensors> AssignWith(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(VariableCell * cell, CellOf(c));
  GRAPHKIT_RETURN_IF_ERROR(cell->Update([&](const Tensor& old) -> absl::StatusOr<Tensor> {
    GRAPHKIT_REQUIRE(!kNeedsSameShape || old.shape() == c.shape(1), "is ", old.spec(),
                     ", but the value is ", c.input(1).spec());
    const OnValue on(c, kOp, old);
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensors result,
                              on.call.Evaluate(on.inputs, {c.scratch(), c.environment()}));
    return result[0];
  }));
  return Done(c);
}

template <Combine kCombine>
absl::StatusOr<Tensors> Scatter(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(VariableCell * cell, CellOf(c));
  GRAPHKIT_RETURN_IF_ERROR(cell->Update([&](const Tensor& old) -> absl::StatusOr<Tensor> {
    GRAPHKIT_REQUIRE(old.rank() > 0 && !IsHandle(old.dtype()), "is ", old.spec(),
                     ", and has no rows to change");
    const Shape wanted = JoinShapes(c.shape(1), SubShape(old.shape(), 1));
    GRAPHKIT_REQUIRE(c.shape(2) == wanted || c.shape(2).rank() == 0, "the updates must have shape ",
                     wanted, ", not ", c.shape(2));
    GRAPHKIT_RETURN_IF_ERROR(wanted.Validate());
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor updates, c.input(2).BroadcastTo(wanted).Contiguous());
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, old.Clone());
    GRAPHKIT_RETURN_IF_ERROR(ScatterRows(kCombine, ToInts(c.input(1)), updates, AsRows(value)));
    return value;
  }));
  return Done(c);
}

absl::StatusOr<Tensors> Nothing(const EvaluateContext& /*c*/) { return Tensors{}; }

Op Naming(absl::string_view name, decltype(Op::evaluate) evaluate) {
  return {.name = name, .evaluate = evaluate, .effect = Effect::kNamesResource};
}

Op Writing(absl::string_view name, decltype(Op::evaluate) evaluate,
           decltype(Op::shape) shape = nullptr) {
  return {.name = name, .shape = shape, .evaluate = evaluate, .effect = Effect::kWritesVariable};
}

// NOLINTBEGIN(modernize-avoid-c-arrays): a template argument cannot be a string literal.
constexpr char kAdd[] = "AddV2";
constexpr char kGather[] = "Gather";
constexpr char kGatherNd[] = "GatherNd";
constexpr char kScatterAdd[] = "TensorScatterAdd";
constexpr char kScatterMax[] = "TensorScatterMax";
constexpr char kScatterMin[] = "TensorScatterMin";
constexpr char kScatterSub[] = "TensorScatterSub";
constexpr char kScatterUpdate[] = "TensorScatterUpdate";
constexpr char kSetSlice[] = "TensorStridedSliceUpdate";
constexpr char kShape[] = "Shape";
constexpr char kSub[] = "Sub";
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace

std::vector<Op> VariableOps() {
  return {
      Naming("VarHandleOp", NameVariable<false>),
      {.name = "ReadVariableOp",
       .shape = ReadShape,
       .evaluate = Read,
       .effect = Effect::kReadsVariable,
       .traits = {.kind = OpKind::kReadVariable}},
      {.name = "VarIsInitializedOp",
       .shape = ScalarShape,
       .evaluate = IsInitialized,
       .effect = Effect::kOther,
       .traits = {.kind = OpKind::kIsInitialized}},
      {.name = "DisableCopyOnRead", .evaluate = Nothing},
      Reading<kShape>("VariableShape"),
      With(Reading<kGather>("ResourceGather"), OpKind::kGather),
      Reading<kGatherNd>("ResourceGatherNd"),
      With(Writing("AssignVariableOp", Assign, AssignShape), OpKind::kSetContent),
      Writing("AssignAddVariableOp", AssignWith<kAdd, true>, AssignShape),
      Writing("AssignSubVariableOp", AssignWith<kSub, true>, AssignShape),
      Writing("ResourceScatterUpdate", Scatter<Combine::kReplace>),
      Writing("ResourceScatterAdd", Scatter<Combine::kAdd>),
      Writing("ResourceScatterSub", Scatter<Combine::kSubtract>),
      Writing("ResourceScatterMul", Scatter<Combine::kMultiply>),
      Writing("ResourceScatterDiv", Scatter<Combine::kDivide>),
      Writing("ResourceScatterMin", Scatter<Combine::kMin>),
      Writing("ResourceScatterMax", Scatter<Combine::kMax>),
      Writing("ResourceScatterNdUpdate", AssignWith<kScatterUpdate>),
      Writing("ResourceScatterNdAdd", AssignWith<kScatterAdd>),
      Writing("ResourceScatterNdSub", AssignWith<kScatterSub>),
      Writing("ResourceScatterNdMin", AssignWith<kScatterMin>),
      Writing("ResourceScatterNdMax", AssignWith<kScatterMax>),
      Writing("ResourceStridedSliceAssign", AssignWith<kSetSlice>),

      Naming("Variable", NameVariable<true>),
      Naming("VariableV2", NameVariable<true>),
      {.name = "IsVariableInitialized",
       .shape = ScalarShape,
       .evaluate = IsInitialized,
       .effect = Effect::kOther,
       .traits = {.kind = OpKind::kIsInitialized}},
      With(Writing("Assign", Assign, AssignShape), OpKind::kSetContent),
      Writing("AssignAdd", AssignWith<kAdd, true>, AssignShape),
      Writing("AssignSub", AssignWith<kSub, true>, AssignShape),
      Writing("ScatterUpdate", Scatter<Combine::kReplace>),
      Writing("ScatterAdd", Scatter<Combine::kAdd>),
      Writing("ScatterSub", Scatter<Combine::kSubtract>),
      Writing("ScatterMul", Scatter<Combine::kMultiply>),
      Writing("ScatterDiv", Scatter<Combine::kDivide>),
      Writing("ScatterMin", Scatter<Combine::kMin>),
      Writing("ScatterMax", Scatter<Combine::kMax>),
      Writing("ScatterNdUpdate", AssignWith<kScatterUpdate>),
      Writing("ScatterNdAdd", AssignWith<kScatterAdd>),
      Writing("ScatterNdSub", AssignWith<kScatterSub>),
      Writing("ScatterNdMin", AssignWith<kScatterMin>),
      Writing("ScatterNdMax", AssignWith<kScatterMax>),
      Writing("StridedSliceAssign", AssignWith<kSetSlice>),
  };
}

}  // namespace graphkit
