// Lists of tensors, in which TensorFlow 2's loops collect their results. A list is a value: an op
// that changes one gives a new list.
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/state/elements.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// The tensor whose rows are a list's items, and what has been worked out from them.
struct Source {
  struct Results {
    int64_t first = 0;
    Tensor stack;
  };

  Tensor whole;
  std::mutex mutex;
  std::map<std::shared_ptr<const ItemMap>, Results> latest;
};

struct List : Object {
  explicit List(Spec spec) : elements(std::move(spec)) {}

  Elements elements;
  int64_t capacity = -1;           // Unlimited if negative.
  std::shared_ptr<Source> source;  // Only until the list is changed.
};

// A list that the op may change, and the handle that it gives out.
struct Draft {
  Elements* operator->() const { return &handle.object<List>()->elements; }
  Tensor handle;
};

// A scalar -1 stands for an unknown rank.
absl::StatusOr<Shape> ElementShape(const ShapeContext& c, int i) {
  if (!c.has_value(i)) return Shape::UnknownRank();
  GRAPHKIT_ASSIGN_OR_RETURN(Dims sizes, c.Ints(i));
  if (c.shape(i).rank() == 0 && sizes[0] == -1) return Shape::UnknownRank();
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 1, "the element shape").status());
  GRAPHKIT_RETURN_IF_ERROR(Shape(sizes).ValidateKnownPart());
  return sizes;
}

Draft NewList(const ShapeContext& c, const Shape& shape) {
  return {Tensor::Handle(DType::kVariant,
                         std::make_shared<List>(Spec{c.attr<DType>("element_dtype"), shape}))};
}

absl::StatusOr<const Elements*> ElementsOf(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const List* list, ObjectOf<List>(c, 0, "a list"));
  GRAPHKIT_RETURN_IF_ERROR(
      list->elements.CheckDType(c.attrs().GetOr("element_dtype", list->elements.spec().dtype)));
  return &list->elements;
}

// Takes the input over if nothing else can see it, so that a loop fills a list in linear time.
absl::StatusOr<Draft> Edit(const EvaluateContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(ElementsOf(c).status());
  const bool is_ours = c.environment().IsLastUse(0) && c.input(0).is_sole_owner();
  Draft list = {is_ours ? c.input(0)
                        : Tensor::Handle(DType::kVariant,
                                         std::make_shared<List>(*c.input(0).object<List>()))};
  list.handle.object<List>()->source = nullptr;
  return list;
}

absl::StatusOr<Tensors> Fill(const Draft& list, absl::Span<const int64_t> indices,
                             const std::vector<Tensor>& values) {
  GRAPHKIT_REQUIRE(indices.size() == values.size(), "there are ", indices.size(), " indices for ",
                   Plural(std::ssize(values), "row"));
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] >= list->size()) GRAPHKIT_RETURN_IF_ERROR(list->Resize(indices[i] + 1));
    GRAPHKIT_RETURN_IF_ERROR(list->Set(indices[i], values[i]));
  }
  return Tensors{list.handle};
}

absl::StatusOr<Tensors> Empty(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ElementShape(c, 0));
  const Draft list = NewList(c, shape);
  GRAPHKIT_ASSIGN_OR_RETURN(list.handle.object<List>()->capacity, c.IntScalar(1, "the capacity"));
  return Tensors{list.handle};
}

absl::StatusOr<Tensors> Reserve(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ElementShape(c, 0));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t size, c.IntScalar(1, "the size"));
  const Draft list = NewList(c, shape);
  GRAPHKIT_RETURN_IF_ERROR(list->Resize(size));
  return Tensors{list.handle};
}

absl::StatusOr<Tensors> FromTensor(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ElementShape(c, 1));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor whole, c.input(0).Owned());
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> rows, Unstack(whole));
  const Draft list = NewList(c, shape);
  GRAPHKIT_RETURN_IF_ERROR(list->Resize(std::ssize(rows)));
  list.handle.object<List>()->source = std::make_shared<Source>(whole);
  return Fill(list, list->AllIndices(), rows);
}

absl::StatusOr<Tensors> ListSplit(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ElementShape(c, 1));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims lengths, c.IntVector(2, "the lengths"));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> parts, SplitRows(c.input(0), lengths));
  const Draft list = NewList(c, shape.rank() > 0 ? WithDim(shape, 0, kUnknownDim) : shape);
  GRAPHKIT_RETURN_IF_ERROR(list->Resize(std::ssize(parts)));
  return Fill(list, list->AllIndices(), parts);
}

absl::StatusOr<Tensors> ListScatter(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> rows, Unstack(c.input(0)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices, c.IntVector(1, "the indices"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ElementShape(c, 2));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t size,
                            c.num_inputs() > 3 ? c.IntScalar(3, "the size") : -1);
  const Draft list = NewList(c, shape);
  if (size != -1) {
    GRAPHKIT_RETURN_IF_ERROR(list->Resize(size));
    for (const int64_t index : indices) GRAPHKIT_RETURN_IF_ERROR(list->CheckIndex(index));
  }
  return Fill(list, indices, rows);
}

absl::StatusOr<Tensors> ScatterIntoExisting(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Draft list, Edit(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> rows, Unstack(c.input(1)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices, c.IntVector(2, "the indices"));
  return Fill(list, indices, rows);
}

absl::StatusOr<Tensors> SetItem(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Draft list, Edit(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t index, c.IntScalar(1, "the index"));
  if (!c.attr<bool>("resize_if_index_out_of_bounds"))
    GRAPHKIT_RETURN_IF_ERROR(list->CheckIndex(index));
  return Fill(list, {index}, {c.input(2)});
}

absl::StatusOr<Tensors> PushBack(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Draft list, Edit(c));
  const int64_t capacity = list.handle.object<List>()->capacity;
  GRAPHKIT_REQUIRE(capacity < 0 || list->size() < capacity, "the list is full, at ",
                   Plural(capacity, "element"));
  return Fill(list, {list->size()}, {c.input(1)});
}

absl::StatusOr<Tensors> PopBack(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Draft list, Edit(c));
  GRAPHKIT_REQUIRE(list->size() > 0, "the list is empty");
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape hint, ElementShape(c, 1));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor last, list->Get(list->size() - 1, hint));
  GRAPHKIT_RETURN_IF_ERROR(list->Resize(list->size() - 1));
  return Tensors{list.handle, last};
}

absl::StatusOr<Tensors> Resize(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Draft list, Edit(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t size, c.IntScalar(1, "the size"));
  GRAPHKIT_RETURN_IF_ERROR(list->Resize(size));
  return Tensors{list.handle};
}

absl::StatusOr<Tensors> Length(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Elements* list, ElementsOf(c));
  return Tensors{Tensor::Scalar(static_cast<int32_t>(list->size()))};
}

absl::StatusOr<Tensors> DeclaredShape(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Elements* list, ElementsOf(c));
  const Shape& shape = list->spec().shape;
  const Tensor sizes =
      shape.has_rank()
          ? Tensor::Of<int64_t>({shape.rank()}, {shape.dims().begin(), shape.dims().end()})
          : Tensor::Scalar<int64_t>(-1);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor result, Cast(sizes, c.attr<DType>("shape_type")));
  return Tensors{std::move(result)};
}

absl::StatusOr<Shapes> GetItemShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, ElementShape(c, 2));
  return Shapes{std::move(shape)};
}

absl::StatusOr<Tensors> GetItem(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Elements* list, ElementsOf(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t index, c.IntScalar(1, "the index"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape hint, ElementShape(c, 2));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor item, list->Get(index, hint));
  return Tensors{std::move(item)};
}

absl::StatusOr<Shapes> StackShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ElementShape(c, c.num_inputs() - 1));
  return Shapes{JoinShapes({c.attrs().GetOr("num_elements", kUnknownDim)}, shape)};
}

// TensorListGather is the same with indices.
absl::StatusOr<Tensors> Stack(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Elements* list, ElementsOf(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices,
                            c.num_inputs() == 3 ? c.Ints(1) : list->AllIndices());
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape hint, ElementShape(c, c.num_inputs() - 1));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor stack, list->Stack(indices, hint));
  return Tensors{std::move(stack)};
}

absl::StatusOr<Tensors> ListConcat(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Elements* list, ElementsOf(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape hint, ElementShape(c, 1));
  GRAPHKIT_REQUIRE(hint != Shape{}, "scalars cannot be joined");
  return list->Concat(SubShape(hint, 1), ToInts(c.input(2)));
}

}  // namespace

Shape ItemShape(const Tensor& list) {
  const List* own = list.object<List>();
  return own != nullptr && own->source != nullptr ? SubShape(own->source->whole.shape(), 1)
                                                  : Shape::UnknownRank();
}

absl::Status MapItem(const std::shared_ptr<const ItemMap>& map, const Tensor& list, int64_t index,
                     const Tensor& result) {
  const Elements& elements = list.object<List>()->elements;
  GRAPHKIT_RETURN_IF_ERROR(elements.CheckDType(DType::kFloat32));
  GRAPHKIT_RETURN_IF_ERROR(elements.CheckIndex(index));
  Source& source = *list.object<List>()->source;
  const std::lock_guard lock(source.mutex);
  auto& [first, stack] = source.latest[map];
  const int64_t end = stack.is_null() ? -1 : first + stack.dim(0);
  if (index < first || index >= end) {
    const int64_t count = index == end ? std::min(map->most_items, elements.size() - index) : 1;
    GRAPHKIT_ASSIGN_OR_RETURN(stack, Tensor::Allocate(DType::kFloat32, {count, result.size()}));
    first = index;
    map->apply(source.whole.Slice(0, first, count), stack);
  }
  CopyRun(stack, (index - first) * result.size(), result, 0, result.size());
  return absl::OkStatus();
}

std::vector<Op> TensorListOps() {
  return {
      {.name = "EmptyTensorList", .evaluate = Empty},
      {.name = "TensorListConcatV2", .evaluate = ListConcat},
      {.name = "TensorListElementShape", .evaluate = DeclaredShape},
      {.name = "TensorListFromTensor", .evaluate = FromTensor},
      {.name = "TensorListGather", .shape = StackShape, .evaluate = Stack},
      {.name = "TensorListGetItem",
       .shape = GetItemShape,
       .evaluate = GetItem,
       .traits = {.kind = OpKind::kListItem}},
      {.name = "TensorListLength", .shape = ScalarShape, .evaluate = Length},
      {.name = "TensorListPopBack", .evaluate = PopBack},
      {.name = "TensorListPushBack", .evaluate = PushBack},
      {.name = "TensorListReserve", .evaluate = Reserve},
      {.name = "TensorListResize", .evaluate = Resize},
      {.name = "TensorListScatter", .evaluate = ListScatter},
      {.name = "TensorListScatterIntoExistingList", .evaluate = ScatterIntoExisting},
      {.name = "TensorListScatterV2", .evaluate = ListScatter},
      {.name = "TensorListSetItem", .evaluate = SetItem},
      {.name = "TensorListSplit", .evaluate = ListSplit},
      {.name = "TensorListStack", .shape = StackShape, .evaluate = Stack},
  };
}

}  // namespace graphkit
