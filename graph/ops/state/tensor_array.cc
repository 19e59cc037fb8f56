// Arrays of tensors, in which TensorFlow 1's loops collect their results. An array lasts for one
// run and is changed in place. A "flow" scalar passes from op to op, only to order them.
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/state/elements.h"

namespace graphkit {
namespace {

class Array : public Object {
 public:
  explicit Array(const Attrs& attrs)
      : elements({attrs.Get<DType>("dtype"), attrs.Get<Shape>("element_shape")}),
        grows_(attrs.Get<bool>("dynamic_size")),
        clears_(attrs.Get<bool>("clear_after_read")),
        is_uniform_(attrs.Get<bool>("identical_element_shapes")) {}

  absl::Status Write(int64_t index, const Tensor& value) {
    if (grows_ && index >= elements.size()) GRAPHKIT_RETURN_IF_ERROR(elements.Resize(index + 1));
    GRAPHKIT_RETURN_IF_ERROR(elements.CheckIndex(index));
    GRAPHKIT_REQUIRE(!elements.is_set(index) && !WasCleared(index), "element ", index,
                     " was written already");
    GRAPHKIT_RETURN_IF_ERROR(elements.Set(index, value));
    return is_uniform_ ? elements.Narrow(value.shape()) : absl::OkStatus();
  }

  // Calls `read`, which reads the elements at `indices`.
  template <typename Read>
  auto Reading(absl::Span<const int64_t> indices, Read read) -> decltype(read()) {
    for (const int64_t index : indices) {
      GRAPHKIT_RETURN_IF_ERROR(elements.CheckIndex(index));
      GRAPHKIT_REQUIRE(!WasCleared(index), "element ", index,
                       " was read already, and clear_after_read is set");
    }
    auto result = read();
    if (!clears_) return result;
    cleared_.resize(elements.size());
    for (const int64_t index : indices) {
      elements.Unset(index);
      cleared_[index] = true;
    }
    return result;
  }

  Elements elements;

 private:
  bool WasCleared(int64_t index) const { return index < std::ssize(cleared_) && cleared_[index]; }

  bool grows_;
  bool clears_;
  bool is_uniform_;
  std::vector<bool> cleared_;
};

absl::StatusOr<Array*> ArrayOf(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Array * array, ObjectOf<Array>(c, 0, "a TensorArray"));
  GRAPHKIT_RETURN_IF_ERROR(
      array->elements.CheckDType(c.attrs().GetOr("dtype", array->elements.spec().dtype)));
  return array;
}

absl::StatusOr<Shapes> CreateShape(const ShapeContext& /*c*/) { return Shapes(2); }

absl::StatusOr<Tensors> Create(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t size, c.IntScalar(0, "the size"));
  const auto array = std::make_shared<Array>(c.attrs());
  GRAPHKIT_RETURN_IF_ERROR(array->elements.Resize(size));
  return Tensors{Tensor::Handle(DType::kResource, array), Tensor::Scalar(0.0F)};
}

absl::StatusOr<Shapes> FlowShape(const ShapeContext& c) {
  return Shapes{c.shape(c.num_inputs() - 1)};
}

absl::StatusOr<Tensors> WriteAll(const EvaluateContext& c, absl::Span<const int64_t> indices,
                                 const std::vector<Tensor>& values) {
  GRAPHKIT_ASSIGN_OR_RETURN(Array * array, ArrayOf(c));
  GRAPHKIT_REQUIRE(indices.size() == values.size(), "there are ", indices.size(), " indices for ",
                   Plural(std::ssize(values), "row"));
  for (size_t i = 0; i < indices.size(); ++i)
    GRAPHKIT_RETURN_IF_ERROR(array->Write(indices[i], values[i]));
  return Tensors{c.input(c.num_inputs() - 1)};
}

absl::StatusOr<Tensors> Write(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t index, c.IntScalar(1, "the index"));
  return WriteAll(c, {index}, {c.input(2)});
}

absl::StatusOr<Tensors> ArrayScatter(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices, c.IntVector(1, "the indices"));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> rows, Unstack(c.input(2)));
  return WriteAll(c, indices, rows);
}

absl::StatusOr<Tensors> ArraySplit(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims lengths, c.IntVector(2, "the lengths"));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> parts, SplitRows(c.input(1), lengths));
  Dims indices;
  while (indices.size() < parts.size()) indices.push_back(std::ssize(indices));
  return WriteAll(c, indices, parts);
}

absl::StatusOr<Tensors> ArrayRead(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Array * array, ArrayOf(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t index, c.IntScalar(1, "the index"));
  const auto read = [&] { return array->elements.Get(index, Shape::UnknownRank()); };
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor element, array->Reading({index}, read));
  return Tensors{std::move(element)};
}

absl::StatusOr<Shapes> GatherShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape count, c.WithRank(1, 1, "the indices"));
  return Shapes{JoinShapes(count, c.attr<Shape>("element_shape"))};
}

absl::StatusOr<Tensors> Gather(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Array * array, ArrayOf(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices, c.Ints(1));
  const auto read = [&] { return array->elements.Stack(indices, c.attr<Shape>("element_shape")); };
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor stack, array->Reading(indices, read));
  return Tensors{std::move(stack)};
}

absl::StatusOr<Tensors> ArrayConcat(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Array * array, ArrayOf(c));
  return array->Reading(array->elements.AllIndices(), [&] {
    return array->elements.Concat(c.attr<Shape>("element_shape_except0"), {});
  });
}

absl::StatusOr<Tensors> ArraySize(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Array* array, ArrayOf(c));
  return Tensors{Tensor::Scalar(static_cast<int32_t>(array->elements.size()))};
}

// An array goes when its last handle does.
absl::StatusOr<Tensors> Close(const EvaluateContext& /*c*/) { return Tensors{}; }

Op ArrayOp(absl::string_view name, decltype(Op::evaluate) evaluate,
           decltype(Op::shape) shape = nullptr) {
  return {.name = name,
          .shape = shape,
          .evaluate = evaluate,
          .effect = Effect::kOther,
          .traits = {.kind = OpKind::kTensorArray}};
}

}  // namespace

std::vector<Op> TensorArrayOps() {
  return {
      ArrayOp("TensorArrayCloseV3", Close),
      ArrayOp("TensorArrayConcatV3", ArrayConcat),
      ArrayOp("TensorArrayGatherV3", Gather, GatherShape),
      ArrayOp("TensorArrayReadV3", ArrayRead),
      ArrayOp("TensorArrayScatterV3", ArrayScatter, FlowShape),
      ArrayOp("TensorArraySizeV3", ArraySize, ScalarShape),
      ArrayOp("TensorArraySplitV3", ArraySplit, FlowShape),
      ArrayOp("TensorArrayV3", Create, CreateShape),
      ArrayOp("TensorArrayWriteV3", Write, FlowShape),
  };
}

}  // namespace graphkit
