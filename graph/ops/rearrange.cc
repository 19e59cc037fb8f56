// Ops that change the order of axes, or trade one axis for others.
#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/ops/from_views.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

absl::StatusOr<Views> Transpose(const ShapeContext& c) {
  const Tensor& x = c.input(0);
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims given, c.IntVector(1, "the permutation"));
  Dims order = given;
  for (int64_t& axis : order) axis += axis < 0 ? x.rank() : 0;
  bool is_permutation = std::ssize(order) == x.rank();
  for (int axis = 0; axis < x.rank(); ++axis)
    is_permutation &= std::ranges::count(order, axis) == 1;
  GRAPHKIT_REQUIRE(is_permutation, FormatDims(given), " is not a permutation of the axes of ",
                   x.shape());
  return Views{{x.Permute(order)}};
}

struct Image {
  int64_t n, h, w, c;
};

absl::StatusOr<Image> ImageOf(const ShapeContext& c) {
  const Shape& s = c.shape(0);
  GRAPHKIT_REQUIRE(c.attr<std::string>("data_format") != "NCHW_VECT_C",
                   "NCHW_VECT_C is not supported");
  GRAPHKIT_REQUIRE(c.attr<int64_t>("block_size") <= 1 << 20, "the block size is too large");
  GRAPHKIT_RETURN_IF_ERROR(ExpectRank(s, 4, "the input"));
  return IsChannelsFirst(c.attrs()) ? Image{s[0], s[2], s[3], s[1]} : Image{s[0], s[1], s[2], s[3]};
}

absl::StatusOr<Views> Regroup(const Tensor& x, const Shape& split, const Dims& order,
                              const Shape& out) {
  GRAPHKIT_RETURN_IF_ERROR(split.Validate());
  return Views{{x.Reshape(split).Permute(order), out}};
}

absl::StatusOr<Views> DepthToSpace(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Image in, ImageOf(c));
  const int64_t b = c.attr<int64_t>("block_size");
  GRAPHKIT_REQUIRE(in.c % (b * b) == 0, in.c, " channels do not divide into blocks of ", b, "x", b);
  const int64_t depth = in.c / (b * b);
  const int64_t h = MultiplySizes(in.h, b);
  const int64_t w = MultiplySizes(in.w, b);
  return IsChannelsFirst(c.attrs()) ? Regroup(c.input(0), {in.n, b, b, depth, in.h, in.w},
                                              {0, 3, 4, 1, 5, 2}, {in.n, depth, h, w})
                                    : Regroup(c.input(0), {in.n, in.h, in.w, b, b, depth},
                                              {0, 1, 3, 2, 4, 5}, {in.n, h, w, depth});
}

absl::StatusOr<Views> SpaceToDepth(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Image in, ImageOf(c));
  const int64_t b = c.attr<int64_t>("block_size");
  GRAPHKIT_REQUIRE(in.h % b == 0 && in.w % b == 0, in.h, "x", in.w,
                   " does not divide into blocks of ", b, "x", b);
  const int64_t depth = MultiplySizes(in.c, b * b);
  const int64_t h = in.h / b;
  const int64_t w = in.w / b;
  return IsChannelsFirst(c.attrs()) ? Regroup(c.input(0), {in.n, in.c, h, b, w, b},
                                              {0, 3, 5, 1, 2, 4}, {in.n, depth, h, w})
                                    : Regroup(c.input(0), {in.n, h, b, w, b, in.c},
                                              {0, 1, 3, 2, 4, 5}, {in.n, h, w, depth});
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
  GRAPHKIT_REQUIRE(
      blocks.block.Validate().ok() && blocks.block.num_elements() > 0 && count < c.shape(0).rank(),
      "the block shape ", FormatDims(blocks.block.dims()), " does not suit ", c.shape(0));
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
  GRAPHKIT_ASSIGN_OR_RETURN(const Blocks blocks, BlocksOf(c));
  Dims dims = c.shape(0).dims();
  dims[0] = MultiplySizes(dims[0], blocks.block.num_elements());
  for (int64_t i = 0; i < blocks.block.rank(); ++i) {
    const int64_t padded =
        AddSizes(dims[i + 1], AddSizes(blocks.margins[2 * i], blocks.margins[2 * i + 1]));
    GRAPHKIT_REQUIRE(padded % blocks.block[i] == 0 && padded <= Shape::kMaxElements, "axis ", i + 1,
                     ", padded to ", padded, ", does not divide by ", blocks.block[i]);
    dims[i + 1] = padded / blocks.block[i];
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
  GRAPHKIT_ASSIGN_OR_RETURN(const Blocks blocks, BlocksOf(c));
  Dims dims = c.shape(0).dims();
  GRAPHKIT_REQUIRE(dims[0] % blocks.block.num_elements() == 0, "a batch of ", dims[0],
                   " does not divide into blocks of ", blocks.block);
  dims[0] /= blocks.block.num_elements();
  for (int64_t i = 0; i < blocks.block.rank(); ++i) {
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
      {.name = "BatchToSpaceND", .shape = BatchToSpaceShape, .cpu = BatchToSpaceCpu},
      {.name = "DataFormatDimMap", .shape = FormatOpShape, .cpu = DimMapCpu},
      {.name = "DataFormatVecPermute", .shape = FormatOpShape, .cpu = VecPermuteCpu},
      FromViews<DepthToSpace>("DepthToSpace"),
      {.name = "SpaceToBatchND", .shape = SpaceToBatchShape, .cpu = SpaceToBatchCpu},
      FromViews<SpaceToDepth>("SpaceToDepth"),
      FromViews<Transpose>("Transpose"),
  };
}

}  // namespace graphkit
