#include "graphkit/graph/inputs/feed_uses.h"

#include <ranges>

#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/inputs/readers.h"
#include "graphkit/graph/model/attr.h"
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
  if (slot != 1 || (!is_gather && KindOf(node) != OpKind::kEmbeddingBag)) return std::nullopt;
  const Node& table = graph.node(HolderOf(graph, node.inputs[0]).node);
  const std::optional<Tensor> value = ConstantAt(graph, node.inputs[0]);
  const std::optional<Shape> shape = value               ? value->shape()
                                     : IsVariable(table) ? ShapeAttr(table, "shape")
                                                         : std::nullopt;
  const std::optional<int64_t> axis =
      is_gather && node.inputs.size() > 2 ? IntegerIn(graph, node.inputs[2]) : 0;
  return shape && axis && ResolveAxis(*axis, shape->rank()).ok() ? std::optional((*shape)[*axis])
                                                                 : std::nullopt;
}

// The constant strings that an input is tested against. Null if there are none.
std::shared_ptr<const Meaning> ComparedWords(const Graph& graph, const Node& node, int slot) {
  const std::optional<ScalarFunction> function = TraitsOf(node).function;
  if ((function != ScalarFunction::kEqual && function != ScalarFunction::kNotEqual) ||
      node.inputs.size() != 2)
    return nullptr;
  const std::optional<Tensor> other = ConstantAt(graph, node.inputs[1 - slot]);
  if (!other || other->dtype() != DType::kString) return nullptr;
  Meaning meaning;
  for (const std::string& word : other->ToVector<std::string>())
    meaning.words.emplace_back(word, -1);
  std::ranges::sort(meaning.words);
  return std::make_shared<Meaning>(std::move(meaning));
}

// NOLINTBEGIN(misc-no-recursion): `functions_left` bounds it.

// Carries uses backwards through one program, from its results to its feeds.
class UseFinder {
 public:
  // `outer_names` has for each feed the tensor of the main graph that it stands for, if it is in a
  // function and there is one.
  UseFinder(const MetaGraph& meta, const Program& program, int& functions_left,
            std::optional<std::vector<std::string>> outer_names = std::nullopt)
      : meta_(meta),
        program_(program),
        graph_(program.graph),
        functions_left_(functions_left),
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
      use.Merge({.meaning = ComparedWords(graph_, node, slot)});
      Add(node.inputs[slot], use);
    }
  }

  // Empty if it has none.
  std::string NameInMainGraph(Endpoint value) const {
    value = HolderOf(graph_, value);
    if (!outer_names_) return graph_.TensorName(value);
    const auto feed = std::ranges::find(program_.feeds, value.node, &Program::Feed::node);
    return feed != program_.feeds.end() ? (*outer_names_)[feed - program_.feeds.begin()] : "";
  }

  // Returns whether the node runs any.
  bool FollowIntoFunctions(NodeId id) {
    const Node& node = graph_.node(id);
    if (const auto& body = program_.steps[id].loop_body) {
      if (functions_left_-- > 0) FollowInto(*body, node);
      return true;
    }
    const std::vector<FunctionName> functions = FunctionsOf(meta_, graph_, node);
    for (const FunctionName& function : functions) {
      if (functions_left_-- <= 0) break;
      if (const absl::StatusOr<Program> body = Prune(meta_, function, {}); body.ok())
        FollowInto(*body, node);
    }
    return !functions.empty();
  }

  // The body's feeds are the node's last inputs.
  void FollowInto(const Program& body, const Node& node) {
    if (body.feeds.size() > node.inputs.size()) return;
    const auto arguments = absl::MakeConstSpan(node.inputs).last(body.feeds.size());
    std::vector<std::string> names;
    for (const Endpoint argument : arguments) names.push_back(NameInMainGraph(argument));
    for (size_t i = 0; const FeedUse& use : UseFinder(meta_, body, functions_left_, names).Find())
      Add(arguments[i++], {.meaning = use.meaning});
  }

  const MetaGraph& meta_;
  const Program& program_;
  const Graph& graph_;
  int& functions_left_;
  const std::optional<std::vector<std::string>> outer_names_;
  std::vector<std::map<int, FeedUse>> uses_;  // By node and by output.
};

// NOLINTEND(misc-no-recursion)

}  // namespace

std::vector<FeedUse> FindUses(const MetaGraph& meta, const Program& program) {
  const bool takes_strings = std::ranges::any_of(program.feeds, [](const Program::Feed& feed) {
    return !feed.accepts || feed.accepts->dtype == DType::kString;
  });
  int functions_left = takes_strings ? kMaxCallDepth : 0;
  return UseFinder(meta, program, functions_left).Find();
}

}  // namespace graphkit::inputs
