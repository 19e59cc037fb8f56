#include "graphkit/graph/inputs/generator.h"

#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::inputs {
namespace {

// Sizes are halved until no input is larger than this, or they are down to kSmallSize.
constexpr double kRoomyElements = 1 << 19;
constexpr int64_t kSmallSize = 4;

// Of a tensor whose shape is an input.
constexpr double kLargestSize = 16;

// With all that the caller settled.
Spec SettledSpec(const Input& input) {
  if (input.value.is_null()) return {input.spec.dtype, input.shape.value_or(input.spec.shape)};
  return {input.spec.dtype == DType::kInvalid ? input.value.dtype() : input.spec.dtype,
          input.value.shape()};
}

std::vector<Spec> FeedSpecs(const std::vector<Input>& inputs, size_t count) {
  std::vector<Spec> specs(count);
  for (const Input& input : inputs) {
    if (input.feed) specs[*input.feed] = SettledSpec(input);
  }
  return specs;
}

// Ways to apply a mask that are the same for 0 and 1 are not for other values, so a mask gets none.
std::vector<bool> FindMasks(const std::vector<Input>& inputs) {
  std::set<Dims> id_shapes;
  for (const Input& input : inputs) {
    if (input.table_size && input.spec.shape.rank() > 1) id_shapes.insert(input.spec.shape.dims());
  }
  std::vector<bool> is_mask;
  is_mask.reserve(inputs.size());
  for (const Input& input : inputs) {
    is_mask.push_back(!input.table_size && IsInteger(input.spec.dtype) &&
                      (absl::StrContains(absl::AsciiStrToLower(input.name), "mask") ||
                       id_shapes.contains(input.spec.shape.dims())));
  }
  return is_mask;
}

// The part of `range` that integers of `dtype` can hold.
Range Within(DType dtype, Range range) {
  const bool is_unsigned = absl::StartsWith(ToString(dtype), "u");
  const double end = std::exp2(8 * SizeOf(dtype) - (is_unsigned ? 0 : 1));
  const double low = std::clamp(range.first, is_unsigned ? 0 : -end, end - 1);
  return {low, std::clamp(range.second, low + 1, end)};
}

// Sets about half the elements of `values` to those of `ids`.
absl::StatusOr<Tensor> WithIds(const Tensor& values, const Dims& ids, uint64_t seed) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Cast(values, DType::kInt64));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor picks,
                            RandomTensor(wide.spec(), ~seed, 0, 2.0 * std::ssize(ids)));
  for (size_t i = 0; const int64_t pick : picks.data<int64_t>()) {
    if (pick < std::ssize(ids)) wide.mutable_data<int64_t>()[i] = ids[pick];
    ++i;
  }
  return Cast(wide, values.dtype());
}

}  // namespace

Tensor DefaultOf(const NamedTensor& input) {
  if (!input.default_value || input.default_value->stored.is_null()) return {};
  return input.default_value->Expand().value_or(Tensor());
}

Generator::Generator(Program program, std::vector<Input> inputs)
    : inputs_(std::move(inputs)),
      is_mask_(FindMasks(inputs_)),
      feed_count_(program.feeds.size()),
      finder_(std::move(program), FeedSpecs(inputs_, feed_count_)) {
  for (const Input& input : inputs_) {
    const Shape& declared = input.spec.shape;
    const Shape settled = SettledSpec(input).shape;
    for (int axis = 0; axis < std::min(declared.rank(), settled.rank()); ++axis) {
      if (declared[axis] == Shape::kUnknownDim && settled[axis] >= 0)
        chosen_sizes_.try_emplace(axis, settled[axis]);
    }
  }
}

absl::StatusOr<std::vector<Sample>> Generator::Make(const Recipe& recipe) {
  const std::vector<Shape> shapes = ChooseShapes(recipe);
  std::vector<Sample> samples;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(samples.emplace_back(), Draw(i, shapes[i], recipe), "input ",
                              Quote(inputs_[i].name));
  }
  return samples;
}

std::vector<Shape> Generator::ChooseShapes(const Recipe& recipe) {
  const auto is_too_large = [&](size_t input, const Dims& sizes) {
    double elements = 1;
    const Shape shape = WithSizes(input, sizes, recipe.sizes_differ);
    for (const int64_t size : shape.dims()) elements *= static_cast<double>(size);
    return elements > kRoomyElements && !SettledSpec(inputs_[input]).shape.IsKnown();
  };
  Dims sizes = recipe.sizes;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    while (is_too_large(i, sizes) && std::ranges::max(sizes) > kSmallSize) {
      for (int64_t& size : sizes) size = size > kSmallSize ? (size + 1) / 2 : size;
    }
  }
  std::vector<Shape> shapes;
  std::vector<Shape> of_feeds(feed_count_);
  for (const Input& input : inputs_) {
    shapes.push_back(WithSizes(shapes.size(), sizes, recipe.sizes_differ));
    if (input.feed) of_feeds[*input.feed] = shapes.back();
  }
  of_feeds = finder_.Nearest(of_feeds);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].feed && !SettledSpec(inputs_[i]).shape.IsKnown())
      shapes[i] = of_feeds[*inputs_[i].feed];
  }
  return shapes;
}

Shape Generator::WithSizes(size_t input, const Dims& sizes, bool sizes_differ) const {
  const Shape settled = SettledSpec(inputs_[input]).shape;
  if (!settled.has_rank()) return settled;
  Dims dims = settled.dims();
  for (int axis = 0; axis < settled.rank(); ++axis) {
    if (dims[axis] != Shape::kUnknownDim) continue;
    const int64_t own = sizes_differ && axis > 0 ? static_cast<int64_t>(input % 8) : 0;
    dims[axis] = chosen_sizes_.contains(axis)
                     ? chosen_sizes_.at(axis)
                     : sizes[std::min<size_t>(axis, sizes.size() - 1)] + own;
  }
  return dims;
}

absl::StatusOr<Sample> Generator::Draw(size_t index, const Shape& shape,
                                       const Recipe& recipe) const {
  const Input& input = inputs_[index];
  const DType dtype = SettledSpec(input).dtype;
  if (!input.value.is_null() && !recipe.overrides_values) return Sample{.value = input.value};
  if (!input.default_value.is_null() && !input.shape && !input.range &&
      (recipe.uses_defaults || dtype == DType::kString || !shape.has_rank()))
    return Sample{.value = input.default_value, .is_default = true};
  GRAPHKIT_REQUIRE(dtype != DType::kString, "strings cannot be made up; give it with --input");
  GRAPHKIT_REQUIRE(shape.has_rank(), "its shape is unknown; give it with --input or --shape");
  GRAPHKIT_RETURN_IF_ERROR(shape.Validate());

  Range range = recipe.floats[index % recipe.floats.size()];
  Dims ids;
  if (input.range && !recipe.overrides_values) {
    range = *input.range;
  } else if (input.table_size) {
    range = {0, *input.table_size};
    for (const int64_t id : recipe.rare_ids) {
      if (id < *input.table_size) ids.push_back(id < 0 ? *input.table_size - 1 : id);
    }
  } else if (is_mask_[index] || dtype == DType::kBool) {
    range = {is_mask_[index] && recipe.masks_are_full ? 1 : 0, 2};
  } else if (IsInteger(dtype)) {
    // A few integers may well be the sizes of a tensor, which must stay small.
    const bool may_be_ids = !input.spec.shape.IsKnown() || shape.rank() > 1;
    range = Within(dtype, recipe.integers);
    if (!may_be_ids && shape.num_elements() > 2)
      range = {std::min(range.first, kLargestSize - 1), std::min(range.second, kLargestSize)};
    std::ranges::copy_if(recipe.rare_ids, std::back_inserter(ids), [&](int64_t id) {
      return may_be_ids && id >= 0 && static_cast<double>(id) < Within(dtype, {0, INFINITY}).second;
    });
  }
  const uint64_t seed = recipe.seed + (uint64_t{index} << 48);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor value,
                            RandomTensor({dtype, shape}, seed, range.first, range.second));
  if (ids.empty()) return Sample{.value = std::move(value), .range = range};
  GRAPHKIT_ASSIGN_OR_RETURN(value, WithIds(value, ids, seed));
  const auto [least, most] = std::ranges::minmax(ids);
  return Sample{.value = std::move(value),
                .range = Range(std::min<double>(range.first, least),
                               std::max<double>(range.second, most + 1))};
}

}  // namespace graphkit::inputs
