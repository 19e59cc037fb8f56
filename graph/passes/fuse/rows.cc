#include "graphkit/graph/passes/fuse/rows.h"

#include <map>
#include <ranges>
#include <set>

#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/graph/passes/fuse/rewriter.h"

namespace graphkit {
namespace {

using Extent = RowProgram::Extent;

// A row must repay the calls for it, and fit the cache.
constexpr int64_t kLeastColumns = 16;
constexpr int64_t kMostColumns = 1 << 14;

std::optional<RowProgram::Function> FunctionOf(const Program& program, NodeId id) {
  const Step& step = program.steps[id];
  if (step.kind != Step::Kind::kStatic || step.outputs.size() != 1 ||
      step.outputs[0].dtype() != DType::kFloat32 || step.outputs[0].size() == 0 ||
      IsChannelsFirst(step.call.attrs))
    return std::nullopt;
  if (step.traits().kind == OpKind::kMean) return RowProgram::RowMean();
  const std::optional<ScalarFunction> function = step.traits().function;
  if (!function || cpu::VectorFormOf(*function) == nullptr ||
      scalar::FactsOf(*function).operands != std::ssize(program.graph.node(id).inputs))
    return std::nullopt;
  return *function;
}

// The ops that end in one root, whose shape they all have, or have with a last axis of 1.
class Group {
 public:
  Group(const Program& program, NodeId root)
      : program_(program), shape_(program.value({root})->shape()) {}

  bool Has(NodeId id) const { return std::ranges::count(members_, id) > 0; }
  const std::vector<NodeId>& members() const { return members_; }

  bool TryToAdd(NodeId id) {
    const std::optional<RowProgram::Function> function = FunctionOf(program_, id);
    const Shape& own = program_.value({id})->shape();
    if (!function || (own != shape_ && !IsPerRow(own))) return false;
    const bool is_mean = std::holds_alternative<RowProgram::RowMean>(*function);
    if (is_mean && (own == shape_ || program_.value(OperandsOf(id)[0])->shape() != shape_))
      return false;
    int64_t columns = columns_;
    const auto has_columns = [&](int64_t count) {
      if (columns == 0) columns = count;
      return count == columns && count <= kMostColumns;
    };
    if (own != shape_ && !has_columns(shape_[-1])) return false;
    for (const Endpoint input : OperandsOf(id)) {
      const Shape& shape = program_.value(input)->shape();
      const std::optional<Extent> extent = ExtentOf(shape);
      if (!extent || (extent == Extent::kRow && !has_columns(shape_[-1])) ||
          (extent == Extent::kColumn && !has_columns(shape.num_elements())))
        return false;
    }
    columns_ = columns;
    members_.push_back(id);
    return true;
  }

  // One op gains only if its rows are so short that it would be called for a few elements at a
  // time.
  bool IsWorthIt() const { return members_.size() > 1 || (columns_ > 0 && columns_ <= 256); }

  RowProgram Lower(Endpoints& inputs) const {
    RowProgram lowered = {.columns = std::max<int64_t>(columns_, 1)};
    lowered.rows = shape_.num_elements() / lowered.columns;
    std::map<Endpoint, int> numbers;
    for (const NodeId id : std::views::reverse(members_)) {
      for (const Endpoint operand : OperandsOf(id)) {
        if (Has(operand.node) || !numbers.try_emplace(operand, inputs.size()).second) continue;
        inputs.push_back(operand);
        lowered.inputs.push_back(*ExtentOf(program_.value(operand)->shape()));
      }
    }
    for (const NodeId id : std::views::reverse(members_)) {
      lowered.steps.push_back(
          {.function = *FunctionOf(program_, id),
           .extent = program_.value({id})->shape() == shape_ ? Extent::kElement : Extent::kRow,
           .a = numbers.at(OperandsOf(id).front()),
           .b = numbers.at(OperandsOf(id).back())});
      numbers.try_emplace({id}, numbers.size());
    }
    return lowered;
  }

 private:
  absl::Span<const Endpoint> OperandsOf(NodeId id) const {
    const Node& node = program_.graph.node(id);
    const bool is_mean = program_.steps[id].traits().kind == OpKind::kMean;
    return absl::MakeSpan(node.inputs).first(is_mean ? 1 : node.inputs.size());
  }

  bool IsPerRow(const Shape& shape) const {
    return shape_.rank() > 0 && shape_[-1] >= kLeastColumns &&
           shape == WithDim(shape_, shape_.rank() - 1, 1);
  }

  // Of a shape that broadcasts to the root's.
  std::optional<Extent> ExtentOf(const Shape& shape) const {
    const int64_t size = shape.num_elements();
    if (size == shape_.num_elements()) return Extent::kElement;
    if (size == 1) return Extent::kAll;
    if (IsPerRow(shape)) return Extent::kRow;
    const int64_t ones = std::ranges::find_if(shape.dims(), [](int64_t dim) { return dim != 1; }) -
                         shape.dims().begin();
    return size == shape_.num_elements(shape_.rank() - shape.rank() + ones, shape_.rank())
               ? std::optional(Extent::kColumn)
               : std::nullopt;
  }

  const Program& program_;
  const Shape shape_;
  std::vector<NodeId> members_;  // The root first.
  int64_t columns_ = 0;          // 0 while any number will do.
};

}  // namespace

void FuseRows(Program& program) {
  Rewriter rewriter(program);
  std::vector<size_t> position(program.graph.size());
  for (size_t i = 0; i < program.order.size(); ++i) position[program.order[i]] = i;

  for (const NodeId root : std::views::reverse(program.order)) {
    if (!rewriter.CanFuse(root) || !FunctionOf(program, root)) continue;
    Group group(program, root);
    // From the last, so that a node's turn comes after that of all its users.
    for (std::set<size_t> pending = {position[root]};
         !pending.empty() && group.members().size() < RowProgram::kMostSteps;) {
      const NodeId id = program.order[pending.extract(std::prev(pending.end())).value()];
      const bool is_private =
          !rewriter.IsObserved(id) && program.steps[id].guard == program.steps[root].guard &&
          std::ranges::all_of(rewriter.uses(id), [&](Use use) { return group.Has(use.consumer); });
      if ((id != root && !is_private) || !FunctionOf(program, id) || !group.TryToAdd(id)) continue;
      for (const Endpoint input : program.graph.node(id).inputs)
        pending.insert(position[input.node]);
    }
    if (!group.IsWorthIt()) continue;
    Endpoints inputs;
    Call call = FusedRowsCall(group.Lower(inputs));
    const std::vector<NodeId> nodes(group.members().rbegin(), group.members().rend());
    rewriter.Replace(nodes, std::move(call), std::move(inputs));
  }
  program.Sweep();
}

}  // namespace graphkit
