#include "graphkit/graph/inputs/generator.h"

#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "graphkit/graph/inputs/strings.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::inputs {
namespace {

// Sizes are halved until no input is larger than this, or they are down to kSmallSize.
constexpr double kRoomyElements = 1 << 19;
constexpr int64_t kSmallSize = 4;

// Of a tensor whose shape is an input.
constexpr double kLargestSize = 16;
// Of an integer that may be a length or the count of a loop.
constexpr double kLargestCount = 1000;
constexpr int64_t kLargestRareRow = 1 << 17;

// With all that the caller settled.
Spec SettledSpec(const Input& input) {
  if (input.value.is_null()) {
    const bool is_guessed = input.spec.dtype == DType::kString && !input.spec.shape.has_rank();
    return {input.spec.dtype,
            input.shape.value_or(is_guessed ? LikelyShape(input.use) : input.spec.shape)};
  }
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
    if (input.use.table_size && input.spec.shape.rank() > 1)
      id_shapes.insert(input.spec.shape.dims());
  }
  std::vector<bool> is_mask;
  is_mask.reserve(inputs.size());
  for (const Input& input : inputs) {
    is_mask.push_back(!input.use.is_index && !input.use.is_key && IsInteger(input.spec.dtype) &&
                      (absl::StrContains(absl::AsciiStrToLower(input.name), "mask") ||
                       id_shapes.contains(input.spec.shape.dims())));
  }
  return is_mask;
}

// The part of `range` that integers of `dtype` can hold.
Range Within(DType dtype, Range range) {
  const bool is_unsigned = absl::StartsWith(ToString(dtype), "u");
  const double end = std::exp2(8 * SizeOf(dtype) - (is_unsigned ? 0 : 1));
  if (range.first >= end) return {end / 2, end};
  const double low = std::max(range.first, is_unsigned ? 0 : -end);
  return {low, std::clamp(range.second, low + 1, end)};
}

// A few integers may well be sizes or counts.
bool MayBeSizes(const Input& input) {
  return input.spec.shape.IsKnown() && input.spec.shape.rank() <= 1 && !input.use.is_index &&
         !input.use.is_key;
}

// Those of the recipe's that suit an input, as a vector of its dtype.
absl::StatusOr<Tensor> RareValues(const Input& input, DType dtype, const Recipe& recipe) {
  const std::optional<int64_t> rows = input.use.table_size;
  if (IsFloat(dtype) && !rows && !(input.use.is_index && recipe.rare_numbers.empty()))
    return Cast(Tensor::Of({std::ssize(recipe.rare_numbers)}, recipe.rare_numbers), dtype);
  std::vector<int64_t> values;
  if (input.use.is_key) values.assign(recipe.rare_keys.begin(), recipe.rare_keys.end());
  for (const int64_t row : recipe.rare_rows) {
    if (rows) {
      values.push_back(row < 0 ? *rows - 1 : row);
    } else if (input.use.is_index && row >= 0) {
      // Ids are often shifted a little, to make room for padding and for unknown words.
      for (int64_t id = std::max<int64_t>(row - 3, 0); id <= row + 1; ++id) values.push_back(id);
    } else if (!MayBeSizes(input) && row >= 0 && row <= kLargestRareRow) {
      values.push_back(row);
    }
  }
  const double largest = rows || input.use.is_key ? 0x1p53 : kLargestCount;
  for (const double x : recipe.rare_numbers) {
    if (x == std::floor(x) && std::abs(x) <= largest) values.push_back(static_cast<int64_t>(x));
  }
  const Range valid = rows ? Range(0, *rows) : Within(dtype, {-INFINITY, INFINITY});
  std::erase_if(values, [&](double x) { return x < valid.first || x >= valid.second; });
  return Cast(Tensor::Of({std::ssize(values)}, values), dtype);
}

// Puts elements of `rare` in the place of some of those of `values`.
absl::Status Plant(const Tensor& rare, const Recipe& recipe, uint64_t seed, const Tensor& values) {
  if (values.size() == 0) return absl::OkStatus();
  const int64_t run =
      values.shape().num_elements(std::max(values.rank() - recipe.rare_axes, 0), values.rank());
  const Tensor runs = values.Reshape({values.size() / run, run});
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor picks,
                            RandomTensor({DType::kInt64, {runs.dim(0)}}, seed, 0,
                                         static_cast<double>(rare.size()) / recipe.rare_share));
  for (int64_t i = 0; const int64_t pick : picks.data<int64_t>()) {
    if (pick < rare.size()) Copy(rare.Slice(0, pick, 1), runs.Slice(0, i, 1));
    ++i;
  }
  return absl::OkStatus();
}

// Puts numbers that the model knows in the place of about half of `values`. A boundary between
// buckets falls in the upper one, so some floats are moved to either side of it.
absl::Status PlantKnown(const Meaning& meaning, const Recipe& recipe, uint64_t seed,
                        const Tensor& values) {
  const WordPicker picker(&meaning, recipe.rare_rows);
  std::mt19937_64 random(seed);
  const Tensor flat = values.Reshape({values.size()});
  for (int64_t i = 0; i < flat.size(); ++i) {
    const std::string* word = random() % 4 > 0 ? picker.Pick(random) : nullptr;
    int64_t whole = 0;
    double number = 0;
    if (word == nullptr || !absl::SimpleAtod(*word, &number) || !std::isfinite(number)) continue;
    if (IsFloat(values.dtype()) && random() % 2 == 0)
      number *= 1 + std::ldexp(random() % 2 == 0 ? 1 : -1, -2 - static_cast<int>(random() % 20));
    const Tensor known = IsFloat(values.dtype())           ? Tensor::Scalar(number)
                         : absl::SimpleAtoi(*word, &whole) ? Tensor::Scalar(whole)
                                                           : Tensor::Scalar(std::ceil(number));
    GRAPHKIT_RETURN_IF_ERROR(CastInto(known, flat.Slice(0, i, 1)));
  }
  return absl::OkStatus();
}

// What sets one input apart from the others of a recipe.
struct Place {
  size_t index;
  uint64_t seed;
  bool is_mask = false;
};

Range RangeOf(const Input& input, const Spec& spec, const Recipe& recipe, const Place& place) {
  if (const std::optional<int64_t> rows = input.use.table_size)
    return {0, recipe.uses_all_rows ? *rows : input.shared_rows.value_or(*rows)};
  if (spec.dtype == DType::kBool) return {0, 2};
  if (place.is_mask) return {recipe.masks_are_full ? 1 : 0, 2};
  if (!IsInteger(spec.dtype)) return recipe.floats[place.index % recipe.floats.size()];
  const auto [low, high] = Within(spec.dtype, recipe.integers);
  if (!MayBeSizes(input)) return {low, high};
  const double end = spec.shape.num_elements() <= 2 ? kLargestCount + 2 : kLargestSize;
  return {std::min(low, end - 1), std::min(high, end)};
}

absl::StatusOr<Sample> DrawNumbers(const Input& input, const Spec& spec, const Recipe& recipe,
                                   const Place& place) {
  const DType dtype = spec.dtype;
  const bool is_chosen = input.range && !recipe.overrides_values;
  Sample sample = {.range = is_chosen ? *input.range : RangeOf(input, spec, recipe, place)};
  // Ids are whole, even where they come as floats.
  const DType drawn = input.use.table_size && !is_chosen ? DType::kInt64 : dtype;
  GRAPHKIT_ASSIGN_OR_RETURN(sample.value, RandomTensor({drawn, spec.shape}, place.seed,
                                                       sample.range->first, sample.range->second));
  GRAPHKIT_ASSIGN_OR_RETURN(sample.value, Cast(sample.value, dtype));
  if (is_chosen || place.is_mask || (!IsFloat(dtype) && !IsInteger(dtype))) return sample;

  if (input.use.meaning != nullptr && !input.use.meaning->words.empty() && !input.use.table_size) {
    GRAPHKIT_RETURN_IF_ERROR(PlantKnown(*input.use.meaning, recipe, place.seed + 1, sample.value));
    sample.form = "the model's own keys or boundaries";
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor rare, RareValues(input, dtype, recipe));
  if (rare.size() == 0) return sample;
  GRAPHKIT_RETURN_IF_ERROR(Plant(rare, recipe, ~place.seed, sample.value));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Cast(rare, DType::kFloat64));
  sample.rare_values = wide.ToVector<double>();
  return sample;
}

// The numbers within an Example are drawn as inputs of their own would be.
absl::StatusOr<Sample> DrawStrings(const Input& input, const Shape& shape, const Recipe& recipe,
                                   const Place& place) {
  constexpr int64_t kUsualLength = 8;
  const auto numbers = [&](const FeedUse& use, DType dtype, int64_t count,
                           uint64_t seed) -> absl::StatusOr<Tensor> {
    const Input part = {.spec = {dtype, Shape::UnknownRank()}, .use = use, .range = input.range};
    GRAPHKIT_ASSIGN_OR_RETURN(
        Sample sample, DrawNumbers(part, {dtype, {count}}, recipe, {.index = seed, .seed = seed}));
    // A feature column may have a default for the ids that are out of its range.
    if (recipe.is_harder && dtype == DType::kInt64 && !input.range && seed % 32 == 0) {
      const Tensor outside = Tensor::Of<int64_t>({2}, {-2, use.table_size.value_or(INT32_MAX)});
      GRAPHKIT_RETURN_IF_ERROR(Plant(outside, recipe, ~seed, sample.value));
    }
    return std::move(sample.value);
  };
  // Each element of a long batch or row stays short.
  const int64_t length = recipe.sizes.size() > 1 ? recipe.sizes[1] : kUsualLength;
  Sample sample = {.form = DescribeStrings(input.use)};
  GRAPHKIT_ASSIGN_OR_RETURN(
      sample.value,
      MakeUpStrings(input.use, shape,
                    {.seed = place.seed,
                     .length = shape.num_elements() > 64 ? std::min(length, kUsualLength) : length,
                     .is_harder = recipe.is_harder,
                     .rare_rows = recipe.rare_rows,
                     .numbers = numbers}));
  return sample;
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
  if (!settled.has_rank()) return Shape::UnknownRank();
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
  const bool is_blind = dtype == DType::kString
                            ? input.use.meaning == nullptr || recipe.uses_default_strings
                            : !shape.has_rank();
  if (!input.default_value.is_null() && !input.shape && !input.range &&
      (recipe.uses_defaults || is_blind))
    return Sample{.value = input.default_value, .is_default = true};
  GRAPHKIT_REQUIRE(
      shape.has_rank(),
      "its shape is unknown; give it with RunDiffOptions::inputs or RunDiffOptions::shapes");
  GRAPHKIT_RETURN_IF_ERROR(shape.Validate());
  constexpr int64_t kMostMadeUp = int64_t{1} << 28;
  GRAPHKIT_REQUIRE(input.shape || shape.num_elements() <= kMostMadeUp, shape,
                   " is too large to make up, unless RunDiffOptions::shapes asks for it");
  const Place place = {
      .index = index, .seed = recipe.seed + index * recipe.seed_step, .is_mask = is_mask_[index]};
  return dtype == DType::kString ? DrawStrings(input, shape, recipe, place)
                                 : DrawNumbers(input, {dtype, shape}, recipe, place);
}

}  // namespace graphkit::inputs
