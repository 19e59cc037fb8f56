#include "graphkit/graph/divergence/landmarks.h"

#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "graphkit/graph/exec/restore.h"
#include "graphkit/graph/inputs/readers.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::divergence {
namespace {

// A constant with more elements is taken for a weight.
constexpr int64_t kSmallConstant = 16;
constexpr size_t kMostRows = 16;
constexpr int64_t kMostKeysOfATable = 256;

template <typename Items>
void RemoveRepeats(Items& items) {
  std::set<typename Items::value_type> seen;
  const auto is_repeat = [&](const auto& item) { return !seen.insert(item).second; };
  items.erase(std::ranges::remove_if(items, is_repeat).begin(), items.end());
}

// `name` is "node" or "function/node". Null if there is none.
std::pair<const Graph*, const Node*> NodeNamed(const MetaGraph& meta, absl::string_view name) {
  const Graph* graph = &meta.graph();
  if (const size_t slash = name.find('/'); graph->Find(name) == kNoNode && slash < name.size()) {
    if (const Function* function = meta.FindFunction(name.substr(0, slash)))
      graph = &function->body;
    name.remove_prefix(slash + 1);
  }
  const NodeId id = graph->Find(name);
  return {graph, id != kNoNode ? &graph->node(id) : nullptr};
}

class LandmarkFinder {
 public:
  LandmarkFinder(const Both<Model>& models, const Both<const MetaGraph*>& metas)
      : models_(models), metas_(metas) {}

  Landmarks Find(const Diff& diff) && {
    for (const Change& change : diff.changes) {
      for (const Difference& difference : change.differences) {
        if (difference.elements) AddElements(*difference.elements);
      }
      if (change.part == Part::kNode) AddChangedNode(change);
    }
    RemoveRepeats(found_.rows);
    found_.rows.resize(std::min(found_.rows.size(), kMostRows));
    for (const int side : {0, 1}) {
      AddComparisons(metas_[side]->graph());
      for (const Function& function : metas_[side]->functions()) AddComparisons(function.body);
      AddTables(side);
    }
    std::erase_if(found_.numbers, [](double x) { return !std::isfinite(x); });
    RemoveRepeats(found_.numbers);
    RemoveRepeats(found_.moves);
    RemoveRepeats(found_.limits);
    found_.keys.insert(found_.keys.end(), other_keys_.begin(), other_keys_.end());
    RemoveRepeats(found_.keys);
    return std::move(found_);
  }

 private:
  void AddElements(const ElementDifferences& elements) {
    // Any input shows a change to most of a table.
    if (elements.total > kSmallConstant && elements.count > elements.total / 2) return;
    for (const ElementDifferences::Element& element : {elements.first, elements.worst}) {
      if (!element.index.empty()) found_.rows.push_back(element.index[0]);
      double a = 0;
      double b = 0;
      if (absl::SimpleAtod(element.a, &a) && absl::SimpleAtod(element.b, &b) &&
          std::isfinite(a - b) && element.index.size() <= 1)
        found_.moves.emplace_back(std::minmax(a, b));
    }
  }

  void AddChangedNode(const Change& change) {
    Both<Shape> shapes;
    for (const int side : {0, 1}) {
      const auto [graph, node] = NodeNamed(*metas_[side], side == 0 ? change.a : change.b);
      if (node == nullptr) continue;
      const std::optional<StoredTensor> constant = inputs::StoredValueOf(*graph, *node);
      shapes[side] = constant ? constant->spec.shape : ShapeAttr(*node, "shape").value_or(Shape());
      if (constant) AddNumbers(*constant);
    }
    // A table that has lost or gained rows.
    if (shapes[0].rank() > 0 && shapes[1].rank() > 0 && shapes[0][0] != shapes[1][0])
      found_.limits.push_back(std::min(shapes[0][0], shapes[1][0]));
  }

  void AddComparisons(const Graph& graph) {
    using enum ScalarFunction;
    constexpr std::array kComparisons = {kEqual, kGreater,   kGreaterEqual,
                                         kLess,  kLessEqual, kNotEqual};
    for (const Node& node : graph.nodes()) {
      const std::optional<ScalarFunction> function = TraitsOf(node).function;
      found_.tests_for_nan |= function == kIsNan || function == kIsFinite;
      if (std::ranges::count(kComparisons, function) == 0) continue;
      for (const Endpoint input : node.inputs) {
        if (const auto constant = inputs::StoredValueOf(graph, graph.node(input.node)))
          AddNumbers(*constant);
      }
    }
  }

  void AddNumbers(const StoredTensor& constant) {
    const DType dtype = constant.spec.dtype;
    if ((!IsFloat(dtype) && !IsInteger(dtype)) ||
        constant.spec.shape.num_elements() > kSmallConstant)
      return;
    const absl::StatusOr<Tensor> value = constant.Expand();
    if (!value.ok()) return;
    std::ranges::copy(Cast(*value, DType::kFloat64).value().ToVector<double>(),
                      std::back_inserter(found_.numbers));
    if (IsInteger(dtype)) std::ranges::copy(ToInts(*value), std::back_inserter(found_.limits));
  }

  // A table's keys and values are constants of the init op, or else lie in the checkpoint.
  void AddTables(int side) {
    std::vector<Dims> columns;
    const auto add = [&](const StoredTensor& stored) {
      if (!IsInteger(stored.spec.dtype) || stored.spec.shape.rank() != 1) return;
      if (const absl::StatusOr<Tensor> column = stored.Expand(); column.ok())
        columns.push_back(ToInts(*column));
    };
    const Program init = FindInitOp(models_[side], *metas_[side], {}).value_or(InitOp()).program;
    for (const NodeId id : init.order) {
      if (const auto constant = inputs::StoredValueOf(init.graph, init.graph.node(id)))
        add(*constant);
    }
    if (const auto checkpoint = models_[side].OpenCheckpoint().value_or(std::nullopt)) {
      for (const auto& [key, spec] : checkpoint->tensors()) {
        if (!absl::EndsWith(key, "-keys")) continue;
        if (const absl::StatusOr<StoredTensor> keys = checkpoint->Read(key); keys.ok()) add(*keys);
      }
    }
    for (const Dims& column : columns) AddKeys(column, columns);
  }

  // The keys of the entries that changed or that lead to a row that did, and a sample of the rest.
  void AddKeys(const Dims& keys, const std::vector<Dims>& columns) {
    for (const int64_t row : found_.rows) {
      if (row < std::ssize(keys)) found_.keys.push_back(keys[row]);
      for (const Dims& values : columns) {
        const auto* entry = std::ranges::find(values, row);
        if (values.size() == keys.size() && entry != values.end())
          found_.keys.push_back(keys[entry - values.begin()]);
      }
    }
    for (size_t i = 0; i < keys.size(); i += keys.size() / kMostKeysOfATable + 1)
      other_keys_.push_back(keys[i]);
  }

  const Both<Model>& models_;
  const Both<const MetaGraph*> metas_;
  Landmarks found_;
  Dims other_keys_;
};

}  // namespace

Landmarks Landmarks::Find(const Diff& diff, const Both<Model>& models) {
  return LandmarkFinder(models, {models[0].MainGraph().value(), models[1].MainGraph().value()})
      .Find(diff);
}

}  // namespace graphkit::divergence
