// Ops that change the order of axes, or trade one axis for others.
#include <algorithm>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

absl::StatusOr<Dims> Permutation(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims given, c.IntVector(1, "the permutation"));
  const int64_t rank = std::ssize(given);
  bool is_permutation = rank <= Shape::kMaxRank && Compatible(c.shape(0), Shape::UnknownDims(rank));
  Dims order = given;
  for (int64_t& axis : order) axis += axis < 0 ? rank : 0;
  for (int axis = 0; is_permutation && axis < rank; ++axis)
    is_permutation = std::ranges::count(order, axis) == 1;
  GRAPHKIT_REQUIRE(is_permutation, FormatDims(given), " is not a permutation of the axes of ",
                   c.shape(0));
  return order;
}

absl::StatusOr<Shapes> TransposeShape(const ShapeContext& c) {
  const Shape& x = c.shape(0);
  if (!c.has_value(1) && x.has_rank()) return Shapes{Shape::UnknownDims(x.rank())};
  GRAPHKIT_ASSIGN_OR_RETURN(Dims dims, Permutation(c));
  for (int64_t& axis : dims) axis = x.has_rank() ? x[axis] : kUnknownDim;
  return Shapes{dims};
}

absl::Status TransposeCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims order, Permutation(c));
  Copy(c.input(0).Permute(order), c.output());
  return absl::OkStatus();
}

absl::Status ExpandConjugateTranspose(Expansion& e) {
  const Term x = e.Add("Transpose", e.inputs());
  return e.Return({IsComplex(e.dtype(x)) ? e.Add("Conj", {x}) : x});
}

absl::StatusOr<Shapes> RollShape(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(c.shape(1).rank() <= 1 && Compatible(c.shape(1), c.shape(2)), "shifts of shape ",
                   c.shape(1), " do not suit axes of shape ", c.shape(2));
  GRAPHKIT_REQUIRE(c.shape(0) != Shape{}, "the input must not be a scalar");
  return SameShape(c);
}

// Each axis that moves is cut in two, which doubles the blocks to copy.
absl::Status RollCpu(const KernelContext& c) {
  const Shape& shape = c.shape(0);
  const Dims amounts = ToInts(c.input(1));
  Dims shifts(shape.rank(), 0);
  for (size_t i = 0; const int64_t given : ToInts(c.input(2))) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, shape.rank()));
    const int64_t size = std::max<int64_t>(shape[axis], 1);
    shifts[axis] = (shifts[axis] + amounts[i++] % size + size) % size;
  }
  if (c.output().size() == 0) return absl::OkStatus();
  const auto moved = static_cast<size_t>(shape.rank() - std::ranges::count(shifts, 0));
  for (uint64_t block = 0; block < uint64_t{1} << moved; ++block) {
    Tensor from = c.input(0);
    Tensor to = c.output();
    for (int axis = 0, bit = 0; axis < shape.rank(); ++axis) {
      if (shifts[axis] == 0) continue;
      const int64_t rest = shape[axis] - shifts[axis];
      const bool wraps = (block >> bit++ & 1) != 0;
      from = from.Slice(axis, wraps ? rest : 0, wraps ? shifts[axis] : rest);
      to = to.Slice(axis, wraps ? 0 : shifts[axis], from.dim(axis));
    }
    Copy(from, to);
  }
  return absl::OkStatus();
}

struct Image {
  Shape In(const Attrs& format) const {
    return IsChannelsFirst(format) ? Shape{n, c, h, w} : Shape{n, h, w, c};
  }

  int64_t n, h, w, c;
};

absl::StatusOr<Image> ImageOf(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(c.attr<std::string>("data_format") != "NCHW_VECT_C",
                   "NCHW_VECT_C is not supported");
  GRAPHKIT_REQUIRE(c.attr<int64_t>("block_size") <= 1 << 20, "the block size is too large");
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape s, c.WithRank(0, 4, "the input"));
  return IsChannelsFirst(c.attrs()) ? Image{s[0], s[2], s[3], s[1]} : Image{s[0], s[1], s[2], s[3]};
}

absl::StatusOr<Shapes> DepthToSpaceShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Image in, ImageOf(c));
  const int64_t b = c.attr<int64_t>("block_size");
  GRAPHKIT_REQUIRE(Divides(b * b, in.c), in.c, " channels do not divide into blocks of ", b, "x",
                   b);
  const Image out = {in.n, MultiplySizes(in.h, b), MultiplySizes(in.w, b), DivideSize(in.c, b * b)};
  return Shapes{out.In(c.attrs())};
}

absl::StatusOr<Shapes> SpaceToDepthShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Image in, ImageOf(c));
  const int64_t b = c.attr<int64_t>("block_size");
  GRAPHKIT_REQUIRE(Divides(b, in.h) && Divides(b, in.w), "the height and width of ", c.shape(0),
                   " do not divide into blocks of ", b, "x", b);
  const Image out = {in.n, DivideSize(in.h, b), DivideSize(in.w, b), MultiplySizes(in.c, b * b)};
  return Shapes{out.In(c.attrs())};
}

// Both sides are viewed as [batch, block row, row within it, block column, column within it,
// channel].
template <bool kToDepth>
absl::Status BlockToDepthCpu(const KernelContext& c) {
  if (c.output().size() == 0) return absl::OkStatus();
  const int64_t b = c.attr<int64_t>("block_size");
  Tensor space = kToDepth ? c.input(0) : c.output();
  Tensor depth = kToDepth ? c.output() : c.input(0);
  const Shape s = depth.shape();
  if (IsChannelsFirst(c.attrs())) {
    space = space.Reshape({s[0], s[1] / b / b, s[2], b, s[3], b}).Permute({0, 2, 3, 4, 5, 1});
    depth = depth.Reshape({s[0], b, b, s[1] / b / b, s[2], s[3]}).Permute({0, 4, 1, 5, 2, 3});
  } else {
    space = space.Reshape({s[0], s[1], b, s[2], b, s[3] / b / b});
    depth = depth.Reshape({s[0], s[1], s[2], b, b, s[3] / b / b}).Permute({0, 1, 3, 2, 4, 5});
  }
  kToDepth ? Copy(space, depth) : Copy(depth, space);
  return absl::OkStatus();
}

// What SpaceToBatchND and BatchToSpaceND share. The one pads by `margins`, and the other crops.
struct Blocks {
  Shape block;
  Dims margins;
};

absl::StatusOr<Blocks> BlocksOf(const ShapeContext& c) {
  Blocks blocks;
  GRAPHKIT_ASSIGN_OR_RETURN(blocks.block, c.IntVector(1, "the block shape"));
  GRAPHKIT_ASSIGN_OR_RETURN(blocks.margins, c.Ints(2));
  const int count = blocks.block.rank();
  GRAPHKIT_REQUIRE(blocks.block.Validate().ok() && blocks.block.num_elements() > 0 &&
                       (!c.shape(0).has_rank() || count < c.shape(0).rank()),
                   "the block shape ", FormatDims(blocks.block.dims()), " does not suit ",
                   c.shape(0));
  GRAPHKIT_REQUIRE((c.shape(2) == Shape{count, 2}) && Shape(blocks.margins).IsKnown(),
                   "input 2 must be a pair of sizes for each axis of the block");
  return blocks;
}

// Each position within the block has a run of the batch, and a strided part of space. Calls
// visit(that part of `space`, the same elements in `batch`).
void ForEachBlockPosition(const Blocks& blocks, const Tensor& space, const Tensor& batch,
                          absl::FunctionRef<void(const Tensor&, const Tensor&)> visit) {
  if (batch.size() == 0) return;
  for (int64_t position = 0; position < blocks.block.num_elements(); ++position) {
    const Dims offset = blocks.block.IndexOf(position);
    Tensor in_space = space;
    Tensor in_batch = batch.Slice(0, position * space.dim(0), space.dim(0));
    for (int64_t i = 0; i < blocks.block.rank(); ++i) {
      const int64_t step = blocks.block[i];
      const int64_t skipped = (blocks.margins[2 * i] - offset[i] + step - 1) / step;
      const int64_t first = skipped * step + offset[i] - blocks.margins[2 * i];
      const int64_t count = std::max<int64_t>(0, space.dim(i + 1) - first + step - 1) / step;
      in_space = in_space.Slice(i + 1, first, count, step);
      in_batch = in_batch.Slice(i + 1, skipped, count);
    }
    visit(in_space, in_batch);
  }
}

absl::StatusOr<Shapes> SpaceToBatchShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  if (!c.has_value(1) || !c.has_value(2)) return Shapes{Shape::UnknownDims(x.rank())};
  GRAPHKIT_ASSIGN_OR_RETURN(const Blocks blocks, BlocksOf(c));
  Dims dims = x.dims();
  dims[0] = MultiplySizes(dims[0], blocks.block.num_elements());
  for (int64_t i = 0; i < blocks.block.rank(); ++i) {
    const int64_t padded =
        AddSizes(dims[i + 1], AddSizes(blocks.margins[2 * i], blocks.margins[2 * i + 1]));
    GRAPHKIT_REQUIRE(Divides(blocks.block[i], padded) && padded <= Shape::kMaxElements, "axis ",
                     i + 1, ", padded to ", padded, ", does not divide by ", blocks.block[i]);
    dims[i + 1] = DivideSize(padded, blocks.block[i]);
  }
  return Shapes{dims};
}

absl::Status SpaceToBatchCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Blocks blocks, BlocksOf(c));
  FillWithZeros(c.output());
  ForEachBlockPosition(blocks, c.input(0), c.output(), Copy);
  return absl::OkStatus();
}

absl::StatusOr<Shapes> BatchToSpaceShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  if (!c.has_value(1) || !c.has_value(2)) return Shapes{Shape::UnknownDims(x.rank())};
  GRAPHKIT_ASSIGN_OR_RETURN(const Blocks blocks, BlocksOf(c));
  Dims dims = x.dims();
  GRAPHKIT_REQUIRE(Divides(blocks.block.num_elements(), dims[0]), "a batch of ", dims[0],
                   " does not divide into blocks of ", blocks.block);
  dims[0] = DivideSize(dims[0], blocks.block.num_elements());
  for (int64_t i = 0; i < blocks.block.rank(); ++i) {
    if (dims[i + 1] == kUnknownDim) continue;
    const int64_t whole = MultiplySizes(dims[i + 1], blocks.block[i]);
    dims[i + 1] = whole - AddSizes(blocks.margins[2 * i], blocks.margins[2 * i + 1]);
    GRAPHKIT_REQUIRE(dims[i + 1] >= 0, "the crops of axis ", i + 1, " exceed its size of ", whole);
  }
  return Shapes{dims};
}

absl::Status BatchToSpaceCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Blocks blocks, BlocksOf(c));
  ForEachBlockPosition(blocks, c.output(), c.input(0),
                       [](const Tensor& space, const Tensor& batch) { Copy(batch, space); });
  return absl::OkStatus();
}

// The older ops have square blocks over the height and the width.
template <bool kToBatch>
absl::Status ExpandSquareBlocks(Expansion& e) {
  const int64_t size = e.attrs().Get<int64_t>("block_size");
  const Term images = e.Add("EnsureShape", {e.input(0)}, {{"shape", Shape::UnknownDims(4)}});
  return e.Return(
      {e.Add(kToBatch ? "SpaceToBatchND" : "BatchToSpaceND",
             {images, e.Constant(Tensor::Of<int64_t>({2}, {size, size})), e.input(1)})});
}

absl::StatusOr<Shapes> FormatOpShape(const ShapeContext& c) {
  const auto& from = c.attr<std::string>("src_format");
  const auto& to = c.attr<std::string>("dst_format");
  const auto is_once_in_each = [&](char axis) {
    return std::ranges::count(from, axis) == 1 && std::ranges::count(to, axis) == 1;
  };
  GRAPHKIT_REQUIRE((from.size() == 4 || from.size() == 5) && to.size() == from.size() &&
                       std::ranges::all_of(from, is_once_in_each),
                   Quote(from), " and ", Quote(to), " must be orders of the same 4 or 5 axes");
  return SameShape(c);
}

// Where each axis of the source format is in the destination format.
absl::Status DimMapCpu(const KernelContext& c) {
  const auto& from = c.attr<std::string>("src_format");
  GRAPHKIT_ASSIGN_OR_RETURN(Dims axes, c.Ints(0));
  for (int64_t& axis : axes) {
    const int64_t rank = std::ssize(from);
    axis = static_cast<int64_t>(
        c.attr<std::string>("dst_format").find(from[(axis % rank + rank) % rank]));
  }
  return CastInto(Tensor::Borrow(DType::kInt64, c.shape(0), axes.data()), c.output());
}

// Reorders values that go with all the axes of a format, or with its spatial ones.
absl::Status VecPermuteCpu(const KernelContext& c) {
  std::string from = c.attr<std::string>("src_format");
  std::string to = c.attr<std::string>("dst_format");
  const Shape& shape = c.shape(0);
  if (shape.rank() > 0 && shape[0] == std::ssize(from) - 2) {
    for (std::string* format : {&from, &to}) {
      std::erase_if(*format, [](char axis) { return axis == 'N' || axis == 'C'; });
    }
  }
  const int64_t count = std::ssize(from);
  GRAPHKIT_REQUIRE((shape == Shape{count} || shape == Shape{count, 2}), "shape ", shape,
                   " does not suit the format ", Quote(c.attr<std::string>("src_format")));
  for (int64_t i = 0; i < count; ++i) {
    Copy(c.input(0).Slice(0, static_cast<int64_t>(from.find(to[i])), 1), c.output().Slice(0, i, 1));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> RearrangeOps() {
  return {
      Composite<ExpandSquareBlocks<false>>("BatchToSpace"),
      Copying("BatchToSpaceND", BatchToSpaceShape, BatchToSpaceCpu, {1, 2}),
      Composite<ExpandConjugateTranspose>("ConjugateTranspose"),
      {.name = "DataFormatDimMap", .shape = FormatOpShape, .cpu = DimMapCpu},
      {.name = "DataFormatVecPermute", .shape = FormatOpShape, .cpu = VecPermuteCpu},
      With(Copying("DepthToSpace", DepthToSpaceShape, BlockToDepthCpu<false>), LayoutRule::kImage),
      Copying("Roll", RollShape, RollCpu, {1, 2}),
      Composite<ExpandSquareBlocks<true>>("SpaceToBatch"),
      Copying("SpaceToBatchND", SpaceToBatchShape, SpaceToBatchCpu, {1, 2}),
      With(Copying("SpaceToDepth", SpaceToDepthShape, BlockToDepthCpu<true>), LayoutRule::kImage),
      With(Copying("Transpose", TransposeShape, TransposeCpu, {1}), OpKind::kTranspose),
  };
}

}  // namespace graphkit
