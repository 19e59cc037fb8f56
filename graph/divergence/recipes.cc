#include "graphkit/graph/divergence/recipes.h"

#include <cmath>
#include <set>

#include "absl/strings/numbers.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::divergence {
namespace {

using inputs::Range;
using inputs::Recipe;

constexpr uint64_t kNextTrial = uint64_t{1} << 32;
constexpr uint64_t kFirstHarderTrial = 1 << 15;

constexpr size_t kMostIds = 16;
constexpr size_t kMostAimedLengths = 3;
constexpr int64_t kLongestAimedLength = 2048;
constexpr double kLargestLandmark = 1e6;
constexpr double kLargestInteger = 1000;

// A small model gets many trials, and a large one only the first few of each kind.
constexpr double kWorkForMoreTrials = 3e7;
constexpr double kMostRandomTrials = 120;
constexpr size_t kFewestAimedRanges = 4;

Choices WithEach(const Recipe& recipe, const std::vector<Dims>& sizes) {
  Choices choices(sizes.size(), recipe);
  for (size_t i = 0; i < sizes.size(); ++i) choices[i].sizes = sizes[i];
  return choices;
}

void AddChange(const ElementDifferences& elements, Landmarks& landmarks) {
  // Any input shows a change to most of a table.
  if (elements.total > 1 && elements.count > elements.total / 2) return;
  for (const ElementDifferences::Element& element : {elements.first, elements.worst}) {
    if (!element.index.empty()) landmarks.ids.push_back(element.index[0]);
    double a = 0;
    double b = 0;
    if (!absl::SimpleAtod(element.a, &a) || !absl::SimpleAtod(element.b, &b)) continue;
    if (elements.total == 1) landmarks.ranges.emplace_back(std::minmax(a, b));
    // The elements may be the keys of a table.
    for (const double key : {a, b}) {
      if (element.index.size() == 1 && key == std::floor(key) && key >= 0 && key < 0x1p53)
        landmarks.ids.push_back(static_cast<int64_t>(key));
    }
  }
}

void AddThresholds(const Graph& graph, std::vector<Range>& ranges) {
  constexpr std::array kComparisons = {"Equal", "Greater",   "GreaterEqual",
                                       "Less",  "LessEqual", "NotEqual"};
  for (const Node& node : graph.nodes()) {
    if (std::ranges::count(kComparisons, node.op) == 0) continue;
    for (const Endpoint input : node.inputs) {
      const std::optional<Tensor> value = AttrAs<Tensor>(graph, graph.node(input.node), "value");
      if (!value || value->size() != 1 || !(IsFloat(value->dtype()) || IsInteger(value->dtype())))
        continue;
      const double threshold = Cast(*value, DType::kFloat64).value().data<double>()[0];
      if (std::abs(threshold) < 2) continue;  // Other trials cover these.
      const double margin = IsInteger(value->dtype()) ? 1 : std::abs(threshold) / 8;
      ranges.emplace_back(threshold - margin, threshold + margin);
    }
  }
}

template <typename Items>
void RemoveRepeats(Items& items) {
  std::set<typename Items::value_type> seen;
  const auto is_repeat = [&](const auto& item) { return !seen.insert(item).second; };
  items.erase(std::ranges::remove_if(items, is_repeat).begin(), items.end());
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
    AddSizes({{2, 260, 230, 40}, {2, 120, 100, 20}, {2, 60, 50, 10}, {2, 30, 24, 6}});
    AddSizes({{1}});
    AddSizesThatDiffer();

    // A row of a table of positions is read only by a sequence that long.
    size_t lengths = 0;
    for (const int64_t id : landmarks_.ids) {
      if (id > 2 && id < kLongestAimedLength && lengths++ < kMostAimedLengths)
        AddSizes({{2, id + 1, 4}});
    }
    for (const Range& range :
         absl::MakeConstSpan(landmarks_.ranges).subspan(0, kFewestAimedRanges + more / 4))
      AddRanges({range}, IntegersIn(range));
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
                     .sizes = ordinary_[count % ordinary_.size()].sizes,
                     .masks_are_full = count % 3 != 1,
                     .uses_defaults = count % 5 == 2};
    if (count % 4 != 2) recipe.rare_ids = landmarks_.ids;
    // Row 0 is often padding.
    if (count % 4 == 3) recipe.rare_ids.insert(recipe.rare_ids.end(), {0, -1});
    return recipe;
  }

  void AddRanges(const std::vector<Range>& floats, Range integers) {
    Choices choices(3, Next());
    choices[0].floats = choices[1].floats = floats;
    choices[0].integers = choices[2].integers = integers;
    choices[1].rare_ids = choices[2].rare_ids = {};
    trials_.push_back(std::move(choices));
  }

  void AddSizes(const std::vector<Dims>& sizes) {
    Recipe recipe = Next();
    recipe.masks_are_full = true;
    recipe.rare_ids.clear();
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
  return WithEach({.seed = seed + trial * kNextTrial, .uses_defaults = trial % 3 == 1},
                  {sizes,
                   {sizes[0], sizes[1]},
                   {sizes[1]},
                   {sizes[0], 64},
                   usual[0],
                   {2, 3, 4},
                   single,
                   {sizes[0], 1},
                   {1}});
}

Landmarks Landmarks::Find(const Diff& diff, const Both<const MetaGraph*>& metas) {
  Landmarks landmarks;
  for (const Change& change : diff.changes) {
    for (const Difference& difference : change.differences) {
      if (difference.elements) AddChange(*difference.elements, landmarks);
    }
  }
  for (const MetaGraph* meta : metas) {
    AddThresholds(meta->graph(), landmarks.ranges);
    for (const Function& function : meta->functions())
      AddThresholds(function.body, landmarks.ranges);
  }
  std::erase_if(landmarks.ranges, [](const Range& range) {
    return !(std::abs(range.first) + std::abs(range.second) < kLargestLandmark);
  });
  RemoveRepeats(landmarks.ranges);
  RemoveRepeats(landmarks.ids);
  landmarks.ids.resize(std::min(landmarks.ids.size(), kMostIds));
  return landmarks;
}

std::vector<Choices> HarderTrials(const std::vector<Recipe>& ordinary, const Landmarks& landmarks,
                                  double work) {
  return HarderPlanner(ordinary, landmarks).Plan(work);
}

}  // namespace graphkit::divergence
