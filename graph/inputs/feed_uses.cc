#include "graphkit/graph/inputs/feed_uses.h"

#include <ranges>

#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/inputs/readers.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit::inputs {
namespace {

// Whether ids may pass through it on their way to a table.
bool AdjustsIds(const Node& node) {
  using enum ScalarFunction;
  constexpr std::array kAdjustments = {kAbs, kAdd, kClip, kFloorDiv, kFloorMod,
                                       kMax, kMin, kMod,  kSub};
  return std::ranges::count(kAdjustments, TraitsOf(node).function) > 0;
}

// Whether the node's results hold elements of that input, or are picked by them. Sizes and axes
// are neither.
bool PassesOnInput(const Node& node, int slot) {
  const Op* op = FindOp(node.op);
  if (op == nullptr) return false;
  if (op->is_view()) return slot == 0 || internal::ForwardsInputs(*op);
  return op->traits.moves_elements &&
         (!op->gpu.IsHostInput(slot, static_cast<int>(node.inputs.size())) ||
          (op->traits.kind == OpKind::kGather && slot == 1));
}

// Whether it makes strings of strings, or keeps them in a list. What reads those later then tells
// something of its inputs too.
bool CarriesText(const Node& node) {
  const proto::OpDef* signature = FindSignature(node.op);
  if (signature == nullptr || KindOf(node) == OpKind::kTableLookup) return false;
  return std::ranges::count(signature->output_arg(), proto::DT_STRING,
                            &proto::OpDef::ArgDef::type) > 0 ||
         std::ranges::any_of(std::array{"T", "Tvalues", "dtype", "element_dtype"},
                             [&](const char* name) {
                               return TypeAttr(node, name) == DType::kString ||
                                      TypeAttr(node, name) == DType::kVariant;
                             });
}

std::optional<int64_t> IntegerIn(const Graph& graph, Endpoint endpoint) {
  const std::optional<Tensor> value = ConstantAt(graph, endpoint);
  return value && IsInteger(value->dtype()) && value->size() == 1 ? std::optional(ToInts(*value)[0])
                                                                  : std::nullopt;
}

std::optional<int64_t> LimitAt(const Graph& graph, const Node& node, int slot) {
  if (KindOf(node) == OpKind::kOneHot && slot == 0 && node.inputs.size() > 1)
    return IntegerIn(graph, node.inputs[1]);
  const bool is_gather = KindOf(node) == OpKind::kGather;
  const int ids = KindOf(node) == OpKind::kEmbeddingLookup ? 0 : 1;
  if (slot != ids || node.inputs.size() < 2 ||
      (ids == 1 && !is_gather && KindOf(node) != OpKind::kEmbeddingBag))
    return std::nullopt;
  const Node& table = graph.node(HolderOf(graph, node.inputs[1 - ids]).node);
  const std::optional<StoredTensor> value = StoredValueOf(graph, table);
  const std::optional<Shape> shape = value               ? value->spec.shape
                                     : IsVariable(table) ? ShapeAttr(table, "shape")
                                                         : std::nullopt;
  const std::optional<int64_t> axis = is_gather && node.inputs.size() > 2
                                          ? IntegerIn(graph, node.inputs[2])
                                          : AttrAs<int64_t>(graph, node, "axis").value_or(0);
  return shape && axis && ResolveAxis(*axis, shape->rank()).ok() ? std::optional((*shape)[*axis])
                                                                 : std::nullopt;
}

bool TakesText(const Graph& graph, const Node& node) {
  const auto dtypes =
      AttrAs<std::vector<DType>>(graph, node, node.FindAttr("Tin") != nullptr ? "Tin" : "T");
  return dtypes && std::ranges::count(*dtypes, DType::kString) +
                           std::ranges::count(*dtypes, DType::kVariant) >
                       0;
}

constexpr int kDeepestFunction = 20;
constexpr int kMostBodies = 5000;

// NOLINTBEGIN(misc-no-recursion): kDeepestFunction bounds it.

// Carries uses backwards through one program, from its results to its feeds.
class UseFinder {
 public:
  // Within a function, `outer_names` has for each feed the tensor of the main graph that it stands
  // for.
  UseFinder(const MetaGraph& meta, const Program& program, int& bodies_left, int depth = 0,
            std::vector<std::string> outer_names = {})
      : meta_(meta),
        program_(program),
        graph_(program.graph),
        bodies_left_(bodies_left),
        depth_(depth),
        outer_names_(std::move(outer_names)),
        uses_(graph_.size()) {}

  std::vector<FeedUse> Find() && {
    std::vector<bool> is_needed(graph_.size());
    for (const NodeId id : std::views::reverse(program_.order)) {
      is_needed[id] = true;
      Visit(id);
    }
    std::vector<FeedUse> of_feeds;
    of_feeds.reserve(program_.feeds.size());
    for (const Program::Feed& feed : program_.feeds)
      of_feeds.emplace_back(UseOf({.node = feed.node})).is_needed = is_needed[feed.node];
    return of_feeds;
  }

 private:
  FeedUse UseOf(Endpoint output) const {
    const auto found = uses_[output.node].find(output.port);
    return found != uses_[output.node].end() ? found->second : FeedUse();
  }

  void Add(Endpoint output, const FeedUse& use) {
    if (use.is_index || use.is_key || use.meaning != nullptr)
      uses_[output.node][output.port].Merge(use);
  }

  void Visit(NodeId id) {
    const Node& node = graph_.node(id);
    if (node.inputs.empty()) return;
    const auto use_of = [&](int port) { return UseOf({.node = id, .port = port}); };
    const std::optional<Meaning> read = MeaningOfFirstInput(graph_, node, use_of);
    if (read) return Add(node.inputs[0], {.meaning = std::make_shared<Meaning>(*read)});
    FeedUse all;
    for (const auto& [port, use] : uses_[id]) all.Merge(use);
    const bool runs_functions = FollowIntoFunctions(id);
    const bool carries = all.meaning != nullptr && (runs_functions || CarriesText(node));
    const Op* op = FindOp(node.op);
    for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
      FeedUse use = op != nullptr && internal::ForwardsInputs(*op) ? use_of(slot)
                    : PassesOnInput(node, slot)
                        ? all
                        : FeedUse{.meaning = carries ? all.meaning : nullptr};
      if (const std::optional<int64_t> size = LimitAt(graph_, node, slot); size > 0)
        use.table_size = size;
      use.is_index |= use.table_size || (AdjustsIds(node) && all.is_index);
      if (KindOf(node) == OpKind::kTableLookup && slot == 1)
        use = {.is_key = true,
               .meaning =
                   std::make_shared<Meaning>(Meaning{.tables = {NameInMainGraph(node.inputs[0])}})};
      use.Merge({.meaning = MeaningOfOperand(graph_, node, slot, all.meaning.get())});
      Add(node.inputs[slot], use);
    }
  }

  // Empty if it has none.
  std::string NameInMainGraph(Endpoint value) const {
    value = HolderOf(graph_, value);
    if (depth_ == 0) return graph_.TensorName(value);
    const auto feed = std::ranges::find(program_.feeds, value.node, &Program::Feed::node);
    return feed != program_.feeds.end() ? outer_names_[feed - program_.feeds.begin()] : "";
  }

  // Returns whether the node runs any that may read strings.
  bool FollowIntoFunctions(NodeId id) {
    const Node& node = graph_.node(id);
    const Program* loop = program_.steps[id].loop_body.get();
    const std::vector<FunctionName> functions =
        TakesText(graph_, node) ? FunctionsOf(meta_, graph_, node) : std::vector<FunctionName>();
    if (loop == nullptr && functions.empty()) return false;
    // What cannot be followed to its end is better not made up at all.
    if (depth_ == kDeepestFunction || bodies_left_-- <= 0) {
      const FeedUse unknown = {
          .meaning = std::make_shared<Meaning>(Meaning{.form = Meaning::Form::kOpaque})};
      for (const Endpoint input : node.inputs) Add(input, unknown);
      return true;
    }
    if (loop != nullptr) FollowInto(*loop, node);
    for (const FunctionName& function : functions) {
      if (const absl::StatusOr<Program> body = Prune(meta_, function, {}); body.ok())
        FollowInto(*body, node);
    }
    return true;
  }

  // The body's feeds are the node's last inputs.
  void FollowInto(const Program& body, const Node& node) {
    if (body.feeds.size() > node.inputs.size()) return;
    const auto arguments = absl::MakeConstSpan(node.inputs).last(body.feeds.size());
    std::vector<std::string> names;
    for (const Endpoint argument : arguments) names.push_back(NameInMainGraph(argument));
    for (size_t i = 0;
         const FeedUse& use : UseFinder(meta_, body, bodies_left_, depth_ + 1, names).Find())
      Add(arguments[i++], {.meaning = use.meaning});
  }

  const MetaGraph& meta_;
  const Program& program_;
  const Graph& graph_;
  int& bodies_left_;
  const int depth_;
  const std::vector<std::string> outer_names_;
  std::vector<std::map<int, FeedUse>> uses_;  // By node and by output.
};

// NOLINTEND(misc-no-recursion)

}  // namespace

std::vector<FeedUse> FindUses(const MetaGraph& meta, const Program& program) {
  int bodies_left = kMostBodies;
  return UseFinder(meta, program, bodies_left).Find();
}

}  // namespace graphkit::inputs
