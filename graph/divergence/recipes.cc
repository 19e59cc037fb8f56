#include "graphkit/graph/divergence/recipes.h"

#include <cmath>

#include "graphkit/kernels/tensor/random.h"

namespace graphkit::divergence {
namespace {

using inputs::Range;
using inputs::Recipe;

constexpr uint64_t kNextInput = uint64_t{1} << 48;
constexpr uint64_t kNextTrial = uint64_t{1} << 32;
constexpr uint64_t kFirstHarderTrial = 1 << 15;

constexpr size_t kFewestAimedLengths = 2;
constexpr int64_t kLongestAimedLength = 4096;
constexpr double kLargestLandmark = 1e7;
constexpr double kLargestInteger = 1000;

// A small model gets many trials, and a large one only the first few of each kind.
constexpr double kWorkForMoreTrials = 3e7;
constexpr double kMostRandomTrials = 120;
constexpr size_t kFewestAimedRanges = 2;
constexpr size_t kFewestExactTrials = 2;
constexpr size_t kNumbersInATrial = 3;

Choices WithEach(const Recipe& recipe, const std::vector<Dims>& sizes) {
  Choices choices(sizes.size(), recipe);
  for (size_t i = 0; i < sizes.size(); ++i) choices[i].sizes = sizes[i];
  return choices;
}

// The integers in `range` and its end, if they are small enough to be sizes or counts.
Range IntegersIn(Range range) {
  if (std::max(-range.first, range.second) > kLargestInteger) return Recipe().integers;
  return {std::floor(range.first), std::ceil(range.second) + 1};
}

// Of any width and at any distance from 0, between a hundredth and a few hundred.
Range RandomRange(uint64_t seed) {
  const auto draws = RandomTensor({DType::kFloat64, {3}}, seed, 0, 1).value().ToVector<double>();
  const auto magnitude = [](double draw) { return std::pow(10, 4.5 * draw - 2); };
  const double centre = (std::floor(3 * draws[0]) - 1) * magnitude(draws[1]);
  const double radius = std::max(magnitude(draws[2]), std::abs(centre) / 16);
  return {centre - radius, centre + radius};
}

class HarderPlanner {
 public:
  HarderPlanner(const std::vector<Recipe>& ordinary, const Landmarks& landmarks)
      : ordinary_(ordinary), landmarks_(landmarks) {}

  std::vector<Choices> Plan(double work) && {
    const auto more = static_cast<size_t>(std::min(kMostRandomTrials, kWorkForMoreTrials / work));
    AddRanges({{0, 1}}, {0, 4});
    AddRanges({{-8, 8}}, {0, 10});
    AddRanges({{0, 255}}, {0, 256});
    AddRanges({{-1, 0}}, {-4, 4});
    AddRanges({{-0.05, 0.05}}, {0, 50});
    AddSizes({{2, 260, 230, 200}, {2, 120, 100, 90}, {2, 60, 50, 40}, {2, 30, 24, 20}});
    AddSizes({{260, 3, 2}});
    AddSizes({{1}});
    AddSizesThatDiffer();
    // Integers such as times and hashes, which lose digits in a narrower dtype.
    AddRanges({{-1, 1}}, {0x1p33, 0x1p34});
    AddRareNumbers({0}, /*axes=*/1, /*share=*/0.3);
    AddRareNumbers({-1e6, -1e3, 1e3, 1e6}, /*axes=*/0, /*share=*/0.3);
    if (landmarks_.tests_for_nan) AddRareNumbers({NAN}, /*axes=*/0, /*share=*/0.2);

    AimAtLengths(kFewestAimedLengths + more / 16);
    AimAtNumbers(kFewestExactTrials + more / 4);
    AimAtRanges(kFewestAimedRanges + more / 4);
    for (size_t i = 0; i < more; ++i) {
      const uint64_t seed = Next().seed;
      std::vector<Range> floats = {RandomRange(seed)};
      if (i % 2 == 1) floats.insert(floats.end(), {RandomRange(seed + 1), RandomRange(seed + 2)});
      AddRanges(floats, {i % 5 == 4 ? -8 : 0, 2 << (i % 6)});
    }
    return std::move(trials_);
  }

 private:
  // The sizes of an ordinary trial, and a new seed.
  Recipe Next() const {
    const size_t count = trials_.size();
    Recipe recipe = {.seed = ordinary_[0].seed + (kFirstHarderTrial + count) * kNextTrial,
                     .seed_step = kNextInput,
                     .sizes = ordinary_[count % ordinary_.size()].sizes,
                     .masks_are_full = count % 3 != 1,
                     .uses_all_rows = count % 2 == 1,
                     .uses_defaults = count % 5 == 2,
                     .is_harder = true};
    if (count % 4 != 2) recipe.rare_rows = landmarks_.rows;
    // Row 0 is often padding.
    if (count % 4 == 3) recipe.rare_rows.insert(recipe.rare_rows.end(), {0, -1});
    // The first keys are those of changed entries, and every other trial keeps to them.
    const auto keys = absl::MakeConstSpan(landmarks_.keys);
    const auto some = keys.subspan(0, count % 2 == 0 ? 4 * landmarks_.rows.size() : keys.size());
    recipe.rare_keys.assign(some.begin(), some.end());
    return recipe;
  }

  // A row of a table of positions is read only by a sequence that long, and a cut or a cap shows
  // only in one that is longer.
  void AimAtLengths(size_t most) {
    constexpr int64_t kUsualLength = 12;
    Dims limits = landmarks_.rows;
    limits.insert(limits.end(), landmarks_.limits.begin(), landmarks_.limits.end());
    for (const int64_t signed_limit : limits) {
      const int64_t limit =
          std::abs(std::max(signed_limit, -INT64_MAX));  // A slice may count from the end.
      if (limit < kUsualLength || limit > kLongestAimedLength) continue;
      if (most-- == 0) return;
      AddSizes({{2, limit + 2, 4}});
      AddSizes({{limit + 2, 2}});
    }
  }

  // Whole rows of one number are how padding and missing data look.
  void AimAtNumbers(size_t most) {
    const std::vector<double>& all = landmarks_.numbers;
    for (size_t i = 0; i < std::min(most, 2 * all.size()); ++i) {
      std::vector<double> some;
      for (size_t k = 0; k < std::min(kNumbersInATrial, all.size()); ++k)
        some.push_back(all[(i / 2 * kNumbersInATrial + k) % all.size()]);
      AddRareNumbers(some, /*axes=*/i % 2 == 0 ? 1 : 0, /*share=*/0.5);
    }
  }

  void AimAtRanges(size_t most) {
    std::vector<Range> ranges = landmarks_.moves;
    for (const double x : landmarks_.numbers) {
      // Other trials cover the small ones.
      if (std::abs(x) >= 2) ranges.emplace_back(x - std::abs(x) / 8, x + std::abs(x) / 8);
    }
    for (const Range& range : ranges) {
      if (std::abs(range.first) + std::abs(range.second) > kLargestLandmark) continue;
      if (most-- == 0) return;
      AddRanges({range}, IntegersIn(range));
    }
  }

  void AddRanges(const std::vector<Range>& floats, Range integers) {
    Choices choices(3, Next());
    choices[0].floats = choices[1].floats = floats;
    choices[0].integers = choices[2].integers = integers;
    choices[2].rare_rows.clear();
    trials_.push_back(std::move(choices));
  }

  void AddRareNumbers(std::vector<double> numbers, int axes, double share) {
    Recipe recipe = Next();
    recipe.rare_rows.clear();
    recipe.rare_numbers = std::move(numbers);
    recipe.rare_axes = axes;
    recipe.rare_share = share;
    trials_.push_back({std::move(recipe)});
  }

  void AddSizes(const std::vector<Dims>& sizes) {
    Recipe recipe = Next();
    recipe.masks_are_full = true;
    recipe.rare_rows.clear();
    trials_.push_back(WithEach(recipe, sizes));
  }

  void AddSizesThatDiffer() {
    AddSizes({{17, 6, 5, 4}, {17, 6, 5, 4}});
    trials_.back()[0].sizes_differ = true;
  }

  const std::vector<Recipe>& ordinary_;
  const Landmarks& landmarks_;
  std::vector<Choices> trials_;
};

}  // namespace

Choices OrdinaryTrial(uint64_t seed, int trial) {
  const std::array<Dims, 3> usual = {Dims{2, 5, 7, 9, 11, 6}, Dims{3, 12, 8, 6, 10, 4},
                                     Dims{4, 37, 26, 18, 13, 3}};
  Dims sizes = usual[trial % usual.size()];
  for (int64_t& size : absl::MakeSpan(sizes).subspan(1)) size += trial / 3 % 4;
  Dims single = sizes;
  single[0] = 1;
  // The others are for demands that shape rules cannot see, such as those inside a loop.
  Choices choices = WithEach(
      {.seed = seed + trial * kNextTrial, .seed_step = kNextInput, .uses_defaults = trial % 3 == 1},
      {sizes,
       {sizes[0], sizes[1]},
       {sizes[1]},
       {sizes[0], 64},
       usual[0],
       {2, 3, 4},
       single,
       {sizes[0], 1},
       {1}});
  // A string may name a mode, of which the model takes only a few.
  Recipe with_defaults = choices[0];
  with_defaults.uses_default_strings = true;
  choices.push_back(std::move(with_defaults));
  return choices;
}

std::vector<Choices> HarderTrials(const std::vector<Recipe>& ordinary, const Landmarks& landmarks,
                                  double work) {
  return HarderPlanner(ordinary, landmarks).Plan(work);
}

}  // namespace graphkit::divergence
