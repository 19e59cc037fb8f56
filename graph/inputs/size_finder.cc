#include "graphkit/graph/inputs/size_finder.h"

#include <ranges>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/passes/infer.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::inputs {
namespace {

// A few seconds of work, for all the searches of one finder.
constexpr int64_t kBudget = 2'000'000;
constexpr int64_t kCostOfLoweredOp = 10;
constexpr int64_t kLargestUsualSize = 1 << 16;
// A search never makes an input larger than this.
constexpr int64_t kMostElements = 1 << 24;

// Small sizes, those of common images, texts and sounds, and those that the program mentions.
Dims UsualSizes(const Program& program, const std::vector<Knowns>& known) {
  std::set<int64_t> sizes = {48,  49,  56,  64,  72,  75,  80,  96,   112,  128,  160,   192,
                             224, 256, 299, 320, 384, 512, 640, 1024, 2048, 4096, 16000, 48000};
  for (int64_t size = 2; size <= 40; ++size) sizes.insert(size);
  for (const NodeId id : program.order) {
    for (const Known& output : known[id]) {
      const Tensor& tensor = output.tensor;
      sizes.insert(tensor.shape().dims().begin(), tensor.shape().dims().end());
      if (tensor.has_data() && IsInteger(tensor.dtype()))
        std::ranges::copy(ToInts(tensor), std::inserter(sizes, sizes.end()));
    }
  }
  return {sizes.upper_bound(1), sizes.upper_bound(kLargestUsualSize)};
}

bool IsEmpty(const Known& known) {
  return IsFloat(known.spec().dtype) && std::ranges::count(known.spec().shape.dims(), 0) > 0;
}

bool IsTooLarge(const Shape& shape) {
  double elements = 1;
  for (const int64_t size : shape.dims()) elements *= std::abs(static_cast<double>(size));
  return elements > kMostElements;
}

}  // namespace

SizeFinder::SizeFinder(Program program, std::vector<Spec> declared)
    : program_(std::move(program)), declared_(std::move(declared)) {
  Tensors feeds;
  for (size_t feed = 0; feed < declared_.size(); ++feed) {
    const Shape& shape = declared_[feed].shape;
    for (int index = 0; index < shape.rank(); ++index) {
      if (shape[index] == Shape::kUnknownDim) axes_.push_back({feed, index});
    }
    feeds.push_back(Tensor::Abstract(declared_[feed]));
    program_.feeds[feed].accepts.reset();
  }
  // If the program cannot be bound, no size helps, and its run will say why.
  if (axes_.empty() || !Infer(Inference::kDTypes, feeds, program_).ok()) return;

  known_.resize(program_.graph.size());
  is_excused_.resize(known_.size());
  std::vector<bool> depends(known_.size());
  for (const NodeId id : program_.order) {
    const Step& step = program_.steps[id];
    if (step.kind == Step::Kind::kFeed || step.kind == Step::Kind::kConstant) {
      depends[id] = step.kind == Step::Kind::kFeed;
      known_[id] = {depends[id] ? KnownSpec(step.outputs[0].spec()) : KnownValue(step.outputs[0])};
      continue;
    }
    has_lowered_ops_ |= step.call.op->traits.types != nullptr;
    is_excused_[id] = !InferNode(id) || step.guard.node != kNoNode;
    depends[id] = std::ranges::any_of(program_.graph.node(id).inputs,
                                      [&](Endpoint input) { return depends[input.node]; });
    if (depends[id]) dependent_.push_back(id);
  }
  usual_sizes_ = UsualSizes(program_, known_);
  budget_ = kBudget;
}

std::vector<Shape> SizeFinder::Nearest(const std::vector<Shape>& wanted) {
  if (budget_ <= 0 || Accepts(wanted)) return wanted;
  if (has_lowered_ops_) {
    if (std::optional<std::vector<Shape>> found = SearchAlike(wanted)) return *std::move(found);
  }
  if (std::optional<std::vector<Shape>> found = Search(wanted)) return *std::move(found);
  if (std::exchange(allows_empty_, true)) return wanted;
  budget_ = kBudget;
  return Accepts(wanted) ? wanted : Search(wanted).value_or(wanted);
}

std::optional<std::vector<Shape>> SizeFinder::Search(const std::vector<Shape>& wanted) {
  std::vector<Shape> chosen;
  chosen.reserve(declared_.size());
  for (const Spec& spec : declared_) chosen.push_back(spec.shape);
  // For each axis that is settled or being tried, the sizes that are left, with the best one last.
  std::vector<Dims> left = {Candidates(0, wanted, chosen)};
  while (!left.empty() && budget_ > 0) {
    const auto [feed, index] = axes_[left.size() - 1];
    const bool is_stuck = left.back().empty();
    chosen[feed] = WithDim(chosen[feed], index, is_stuck ? Shape::kUnknownDim : left.back().back());
    if (is_stuck) {
      left.pop_back();
      continue;
    }
    left.back().pop_back();
    if (IsTooLarge(chosen[feed]) || !Accepts(chosen)) continue;
    if (left.size() == axes_.size()) return chosen;
    left.push_back(Candidates(left.size(), wanted, chosen));
  }
  return std::nullopt;
}

// Gives all axes but the batch one size.
std::optional<std::vector<Shape>> SizeFinder::SearchAlike(const std::vector<Shape>& wanted) {
  const auto first = std::ranges::find_if(axes_, [](Axis axis) { return axis.index > 0; });
  if (first == axes_.end()) return std::nullopt;
  std::vector<Shape> chosen = wanted;
  const Dims sizes = Candidates(first - axes_.begin(), wanted, wanted);
  for (const int64_t size : std::views::reverse(sizes)) {
    for (const auto [feed, index] : axes_) {
      if (index > 0) chosen[feed] = WithDim(chosen[feed], index, size);
    }
    if (budget_ > 0 && std::ranges::none_of(chosen, IsTooLarge) && Accepts(chosen)) return chosen;
  }
  return std::nullopt;
}

Dims SizeFinder::Candidates(size_t next, const std::vector<Shape>& wanted,
                            const std::vector<Shape>& chosen) const {
  const auto size_in = [](const std::vector<Shape>& shapes, Axis axis) {
    return shapes[axis.feed][axis.index];
  };
  // Axes that were meant to be alike stay alike, and those that were not stay apart if they can.
  const int64_t wish = size_in(wanted, axes_[next]);
  int64_t first = wish;
  Dims taken;
  for (const Axis earlier : absl::MakeConstSpan(axes_).first(next)) {
    if (size_in(wanted, earlier) == wish) {
      first = size_in(chosen, earlier);
    } else {
      taken.push_back(size_in(chosen, earlier));
    }
  }
  Dims sizes = {first, wish};
  const auto larger = std::ranges::upper_bound(usual_sizes_, wish);
  sizes.insert(sizes.end(), larger, usual_sizes_.end());
  sizes.insert(sizes.end(), std::reverse_iterator(larger), usual_sizes_.rend());
  const absl::flat_hash_set<int64_t> is_taken(taken.begin(), taken.end());
  std::ranges::stable_partition(sizes, [&](int64_t size) { return !is_taken.contains(size); });
  sizes.insert(sizes.end(), taken.begin(), taken.end());
  sizes.push_back(1);

  absl::flat_hash_set<int64_t> seen;
  Dims unique;
  std::ranges::copy_if(sizes, std::back_inserter(unique),
                       [&](int64_t size) { return seen.insert(size).second; });
  std::ranges::reverse(unique);
  return unique;
}

bool SizeFinder::Accepts(const std::vector<Shape>& shapes) {
  for (size_t feed = 0; feed < shapes.size(); ++feed)
    known_[program_.feeds[feed].node] = {KnownSpec({declared_[feed].dtype, shapes[feed]})};
  budget_ -= std::ssize(shapes);
  return std::ranges::all_of(dependent_, [&](NodeId id) {
    budget_ -= has_lowered_ops_ ? kCostOfLoweredOp : 1;
    return InferNode(id) || is_excused_[id];
  });
}

bool SizeFinder::InferNode(NodeId id) {
  const Call& call = program_.steps[id].call;
  absl::InlinedVector<const Known*, 4> inputs;
  for (const auto [source, port] : program_.graph.node(id).inputs)
    inputs.push_back(&known_[source][port]);
  // Inference added this read of a TensorFlow 1 variable, whose users can tell its shape.
  if (call.op->traits.kind == OpKind::kReadVariable && IsReference(inputs[0]->spec().dtype)) {
    known_[id] = {*inputs[0]};
    return true;
  }
  absl::StatusOr<Knowns> outputs = InferOutputs(call, inputs);
  const bool is_accepted = outputs.ok();
  known_[id] = is_accepted ? *std::move(outputs) : KnownTensors(call.UnknownOutputs());
  return is_accepted && (allows_empty_ || known_[id].empty() || !IsEmpty(known_[id][0]));
}

}  // namespace graphkit::inputs
