// Ragged tensors as variants, which is how tf.map_fn hands their rows to a loop.
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/ragged/ragged_tensor.h"

namespace graphkit {
namespace {

Tensor AsVariant(RaggedTensor ragged) {
  return Tensor::Handle(DType::kVariant, std::make_shared<RaggedTensor>(std::move(ragged)));
}

absl::StatusOr<Shapes> ToVariantShape(const ShapeContext& c) {
  if (!c.attr<bool>("batched_input")) return ScalarShape(c);
  GRAPHKIT_REQUIRE(c.shape(0) != Shape{}, "a scalar has no rows");
  const int64_t size = c.shape(0).has_rank() ? c.shape(0)[0] : kUnknownDim;
  return Shapes{Shape{c.num_inputs() == 1 ? size : size > 0 ? size - 1 : kUnknownDim}};
}

// A batched one gives a variant for each of its rows.
absl::StatusOr<Tensors> ToVariant(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(RaggedTensor whole, RaggedTensor::FromInputs(c, c.num_inputs() - 1));
  if (!c.attr<bool>("batched_input")) {
    GRAPHKIT_ASSIGN_OR_RETURN(whole.values, whole.values.Owned());
    return Tensors{AsVariant(std::move(whole))};
  }
  GRAPHKIT_RETURN_IF_ERROR(
      ExpectRoomFor(MultiplySizes(whole.rows(), sizeof(Tensor) + sizeof(RaggedTensor))));
  std::vector<Tensor> rows(whole.rows());
  for (int64_t i = 0; i < whole.rows(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(RaggedTensor row, whole.Take({i}));
    if (row.splits.empty()) {
      row.values = row.values.Reshape(SubShape(row.values.shape(), 1));
    } else {
      row.splits.erase(row.splits.begin());
    }
    rows[i] = AsVariant(std::move(row));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor variants, MakeVariants({whole.rows()}, std::move(rows)));
  return Tensors{std::move(variants)};
}

// Joins values along their first axis, or stacks them along a new one.
absl::StatusOr<Tensor> JoinValues(absl::Span<const RaggedTensor* const> parts, DType dtype,
                                  bool stacks) {
  if (parts.empty()) return Tensor::Allocate(dtype, {0});
  const auto row_shape = [&](const Tensor& values) {
    return SubShape(values.shape(), stacks ? 0 : 1);
  };
  int64_t rows = 0;
  for (const RaggedTensor* part : parts) {
    GRAPHKIT_REQUIRE(row_shape(part->values) == row_shape(parts[0]->values), "values of shapes ",
                     parts[0]->values.shape(), " and ", part->values.shape(), " cannot be joined");
    rows = AddSizes(rows, stacks ? 1 : part->values.dim(0));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(
      Tensor joined, Tensor::Allocate(dtype, WithNewDim(row_shape(parts[0]->values), 0, rows)));
  StringMeter meter;
  for (int64_t at = 0; const RaggedTensor* part : parts) {
    GRAPHKIT_RETURN_IF_ERROR(meter.Count(StringBytesIn(part->values)));
    CopyRun(part->values, 0, joined, at, part->values.size());
    at += part->values.size();
  }
  return joined;
}

// Each part becomes a row. They all have `depth` levels of splits.
absl::StatusOr<RaggedTensor> StackRagged(absl::Span<const RaggedTensor* const> parts, int64_t depth,
                                         DType dtype) {
  RaggedTensor stack;
  stack.splits.assign(depth + 1, {0});
  int64_t entries = 0;
  for (const RaggedTensor* part : parts) {
    GRAPHKIT_REQUIRE(part->values.rank() > 0, "a scalar cannot be a row of a ragged tensor");
    stack.splits[0].push_back(AddSizes(stack.splits[0].back(), part->rows()));
    for (int64_t level = 0; level < depth; ++level) {
      entries += std::ssize(part->splits[level]);
      GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(entries * int64_t{sizeof(int64_t)}));
      Dims& splits = stack.splits[level + 1];
      const int64_t start = splits.back();
      for (const int64_t end : absl::MakeConstSpan(part->splits[level]).subspan(1))
        splits.push_back(AddSizes(start, end));
    }
  }
  GRAPHKIT_ASSIGN_OR_RETURN(stack.values, JoinValues(parts, dtype, /*stacks=*/false));
  return stack;
}

absl::StatusOr<Tensors> FromVariant(const EvaluateContext& c) {
  const Shape& shape = c.shape(0);
  const DType dtype = c.attr<DType>("Tvalues");
  const int64_t wanted = c.attr<int64_t>("output_ragged_rank");
  // Without ragged axes, the parts are dense tensors of one shape.
  const int64_t depth = wanted == 0 ? 0 : wanted - shape.rank();
  const int64_t stated = c.attr<int64_t>("input_ragged_rank");
  GRAPHKIT_REQUIRE(depth >= 0 && (stated == -1 || stated == depth), "variants of shape ", shape,
                   " and ragged rank ", stated, " do not make a ragged rank of ", wanted);
  std::vector<const RaggedTensor*> parts;
  for (const Tensor& item : VariantsIn(c.input(0))) {
    const RaggedTensor* part = item.object<RaggedTensor>();
    GRAPHKIT_REQUIRE(
        part != nullptr && std::ssize(part->splits) == depth && part->values.dtype() == dtype,
        "variant ", parts.size(), " is not a tensor of ", dtype, " with a ragged rank of ", depth);
    parts.push_back(part);
  }
  if (shape.rank() == 0) return parts[0]->ToOutputs(c.attr<DType>("Tsplits"));
  if (wanted == 0) return Results({JoinValues(parts, dtype, /*stacks=*/true)});
  GRAPHKIT_ASSIGN_OR_RETURN(RaggedTensor stack, StackRagged(parts, depth, dtype));
  GRAPHKIT_RETURN_IF_ERROR(stack.ArrangeRows(shape));
  return stack.ToOutputs(c.attr<DType>("Tsplits"));
}

}  // namespace

std::vector<Op> RaggedVariantOps() {
  return {
      {.name = "RaggedTensorFromVariant", .evaluate = FromVariant},
      {.name = "RaggedTensorToVariant", .shape = ToVariantShape, .evaluate = ToVariant},
  };
}

}  // namespace graphkit
