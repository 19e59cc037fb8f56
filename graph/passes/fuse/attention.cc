#include "graphkit/graph/passes/fuse/attention.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/graph/passes/fuse/projections.h"
#include "graphkit/graph/passes/fuse/strided_view.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// How many steps in a row are looked through.
constexpr int kLongestWalk = 8;

// A product of two operands, with a letter for each axis as in an Einsum.
struct Equation {
  std::array<std::string, 2> operands;
  std::string result;
};

// The letter of `labels` that `others` lacks, if there is just one.
std::optional<char> OnlyIn(std::string labels, const std::string& others) {
  std::erase_if(labels, [&](char label) { return others.find(label) != std::string::npos; });
  return labels.size() == 1 ? std::optional(labels[0]) : std::nullopt;
}

// A value, as a view of an earlier one.
struct Operand {
  Endpoint source;
  StridedView view;
  float scale = 1;
  bool is_private = true;  // Nothing else reads the source, or any value on the way from it.
};

class Matcher {
 public:
  Matcher(const Rewriter& rewriter, bool is_for_gpu)
      : rewriter_(rewriter), program_(rewriter.program()), is_for_gpu_(is_for_gpu) {}

  // `weights` is an input of what may be the second product.
  bool Match(Use weights) {
    if (!EquationOf(weights.consumer)) return false;
    std::vector<NodeId> reshapes;
    NodeId id = InputsOf(weights.consumer)[weights.slot].node;
    for (; KeepsMatrices(id) && rewriter_.SoleUse(id); id = InputsOf(id)[0].node)
      reshapes.push_back(id);
    if (KindOf(id) != OpKind::kSoftmax || !IsCandidate(id) || !rewriter_.SoleUse(id) ||
        ShapeOf({id}).rank() < 2 || !FindScores(InputsOf(id)[0], kLongestWalk))
      return false;
    nodes_.push_back(id);
    nodes_.insert(nodes_.end(), reshapes.rbegin(), reshapes.rend());
    return ChooseAxes() && ReadScores() && ReadOutput(weights) && ReadAdjustments() &&
           (is_for_gpu_ ? gpu::CanAttend(attention_) : cpu::GemmLanes() > 0);
  }

  void Replace(Rewriter& rewriter, Program& program) {
    std::vector<Projection> projections;
    for (size_t i = 0; const Operand& operand : operands_) {
      attention_.inputs.push_back({.strides = operand.view.strides});
      if (i++ < 3) projections.push_back({operand.source, operand.view, operand.is_private});
    }
    if (is_for_gpu_) MergeProjections(absl::MakeSpan(projections), rewriter, program);
    for (size_t i = 0; i < projections.size(); ++i) {
      operands_[i].source = projections[i].source;
      attention_.inputs[i] = {projections[i].offset, projections[i].view.strides};
    }
    Endpoints inputs;
    for (const Operand& operand : operands_) inputs.push_back(operand.source);
    rewriter.Replace(nodes_, FusedAttentionCall(attention_), std::move(inputs));
  }

 private:
  // A step between the first product and the softmax, and the input that adjusts the scores.
  struct Adjusting {
    NodeId node;
    Endpoint operand;
    Attention::Adjustment adjustment;
  };

  const Endpoints& InputsOf(NodeId id) const { return program_.graph.node(id).inputs; }
  const Shape& ShapeOf(Endpoint value) const { return program_.value(value)->shape(); }
  OpKind KindOf(NodeId id) const { return program_.steps[id].traits().kind; }
  bool IsCandidate(NodeId id) const {
    return rewriter_.CanFuse(id) && program_.value({id})->dtype() == DType::kFloat32 &&
           program_.value({id})->size() > 0;
  }
  std::optional<float> ScalarAt(Endpoint value) const {
    const Tensor* constant = program_.constant(value);
    if (constant == nullptr || constant->size() != 1) return std::nullopt;
    return constant->ToVector<float>()[0];
  }
  // Of a Transpose.
  std::optional<Dims> OrderOf(NodeId id) const {
    if (KindOf(id) != OpKind::kTranspose || program_.constant(InputsOf(id)[1]) == nullptr)
      return std::nullopt;
    Dims order = ToInts(*program_.constant(InputsOf(id)[1]));
    for (int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
    return order;
  }
  // Whether it is a Reshape of only the batch axes.
  bool KeepsMatrices(NodeId id) const {
    if (KindOf(id) != OpKind::kReshape || !IsCandidate(id)) return false;
    const Shape& from = ShapeOf(InputsOf(id)[0]);
    const Shape& to = ShapeOf({id});
    return std::min(from.rank(), to.rank()) >= 2 && from[-1] == to[-1] && from[-2] == to[-2];
  }

  std::optional<Equation> EquationOf(NodeId id) const {
    const Attrs& attrs = program_.steps[id].call.attrs;
    if (!IsCandidate(id) || InputsOf(id).size() != 2) return std::nullopt;
    if (KindOf(id) == OpKind::kEinsum) {
      const std::vector<std::string> terms = absl::StrSplit(
          absl::StrReplaceAll(attrs.Get<std::string>("equation"), {{"->", ","}}), ',');
      for (const std::string& term : terms) {
        const auto is_plain = [&](char c) {
          return absl::ascii_isalpha(c) && std::ranges::count(term, c) == 1;
        };
        if (!std::ranges::all_of(term, is_plain)) return std::nullopt;
      }
      return Equation{{terms[0], terms[1]}, terms[2]};
    }
    const std::string batch = "ABCDEF";
    if (KindOf(id) != OpKind::kProduct || ShapeOf({id}).rank() > std::ssize(batch))
      return std::nullopt;
    const auto labels = [&](Endpoint value, const char* matrix) {
      return batch.substr(batch.size() + 2 - ShapeOf(value).rank()) + matrix;
    };
    const bool turns_a = attrs.GetOr("transpose_a", false) || attrs.GetOr("adj_x", false);
    const bool turns_b = attrs.GetOr("transpose_b", false) || attrs.GetOr("adj_y", false);
    return Equation{{labels(InputsOf(id)[0], turns_a ? "ki" : "ik"),
                     labels(InputsOf(id)[1], turns_b ? "jk" : "kj")},
                    labels({id}, "ij")};
  }

  // What a step does to its input at `slot`, if the kernel can do that to the scores.
  std::optional<Adjusting> AdjustingOf(NodeId id, size_t slot) const {
    using enum ScalarFunction;
    const Endpoints& inputs = InputsOf(id);
    if (ShapeOf(inputs[slot]) != ShapeOf({id})) return std::nullopt;
    if (KindOf(id) == OpKind::kSelect) {
      const std::optional<float> filler = slot > 0 ? ScalarAt(inputs[3 - slot]) : std::nullopt;
      if (!filler) return std::nullopt;
      return Adjusting{id, inputs[0], {kSelect, slot == 1, *filler}};
    }
    const std::optional<ScalarFunction> function = program_.steps[id].traits().function;
    if (inputs.size() != 2 || KindOf(id) == OpKind::kBiasAdd ||
        !(function == kAdd || function == kMul ||
          (slot == 0 && (function == kSub || function == kDiv))))
      return std::nullopt;
    return Adjusting{id, inputs[1 - slot], {*function}};
  }

  // Walks back to the first product, and lists the steps from there on.
  // NOLINTNEXTLINE(misc-no-recursion): the budget bounds it.
  bool FindScores(Endpoint value, int budget) {
    const NodeId id = value.node;
    if (budget < 0 || !IsCandidate(id) || !rewriter_.SoleUse(id)) return false;
    bool is_found =
        EquationOf(id) || (KeepsMatrices(id) && FindScores(InputsOf(id)[0], budget - 1));
    for (size_t slot = 0; slot < InputsOf(id).size() && !is_found; ++slot) {
      const std::optional<Adjusting> adjusting = AdjustingOf(id, slot);
      is_found = adjusting && FindScores(InputsOf(id)[slot], budget - 1);
      if (is_found) adjustings_.push_back(*adjusting);
    }
    if (is_found) nodes_.push_back(id);
    return is_found;
  }

  // The batch is split as finely as it is anywhere on the way, since a mask may need that.
  bool ChooseAxes() {
    Dims finest;
    for (const NodeId id : nodes_) {
      const Dims& dims = ShapeOf({id}).dims();
      Dims batch;
      std::remove_copy(dims.begin(), dims.end() - 2, std::back_inserter(batch), 1);
      if (batch.size() > finest.size()) finest = batch;
    }
    if (finest.size() > 2) return false;
    finest.insert(finest.begin(), 2 - finest.size(), 1);
    attention_.outer = finest[0];
    attention_.inner = finest[1];
    attention_.queries = ShapeOf({nodes_[0]})[-2];
    attention_.keys = ShapeOf({nodes_[0]})[-1];
    return true;
  }

  // Looks through transposes and reshapes, and if it `may_scale` through one constant factor.
  // NOLINTNEXTLINE(misc-no-recursion): the budget bounds it.
  Operand Trace(Endpoint value, bool may_scale, int budget) const {
    const NodeId id = value.node;
    Operand itself = {.source = value,
                      .view = StridedView::Dense(ShapeOf(value)),
                      .is_private = rewriter_.SoleUse(id).has_value()};
    if (budget == 0 || !IsCandidate(id) || InputsOf(id).empty()) return itself;
    const Endpoints& inputs = InputsOf(id);
    std::optional<Operand> traced;
    if (const std::optional<Dims> order = OrderOf(id)) {
      traced = Trace(inputs[0], may_scale, budget - 1);
      traced->view = traced->view.Permuted(*order);
    } else if (KindOf(id) == OpKind::kReshape) {
      traced = Trace(inputs[0], may_scale, budget - 1);
      const std::optional<StridedView> view = traced->view.Reshaped(ShapeOf(value));
      if (!view) return itself;
      traced->view = *view;
    } else if (may_scale && program_.steps[id].traits().function == ScalarFunction::kMul) {
      const int slot = ScalarAt(inputs[1]) ? 0 : 1;
      if (!ScalarAt(inputs[1 - slot]) || ShapeOf(inputs[slot]) != ShapeOf(value)) return itself;
      traced = Trace(inputs[slot], false, budget - 1);
      traced->scale = *ScalarAt(inputs[1 - slot]);
    }
    if (!traced) return itself;
    traced->is_private = traced->is_private && itself.is_private;
    return *traced;
  }

  // Adds q, k or v. Its axes `wanted` are the batch's of `scores`, and then the two of `whole`.
  bool AddOperand(Endpoint value, const std::string& labels, const std::string& wanted,
                  const Shape& scores, const Shape& whole) {
    const Shape sizes = JoinShapes(SubShape(scores, 0, scores.rank() - 2), SubShape(whole, 2));
    for (const int budget : {kLongestWalk, 0}) {
      Operand operand = Trace(value, operands_.size() < 2, budget);
      std::optional<StridedView> view = operand.view.Arranged(labels, wanted, sizes);
      if (view) view = view->Reshaped(whole);
      if (!view) continue;
      operand.view = *view;
      operands_.push_back(operand);
      return true;
    }
    return false;
  }

  bool ReadScores() {
    const Endpoints& inputs = InputsOf(nodes_[0]);
    const auto [operands, result] = *EquationOf(nodes_[0]);
    const std::string batch = result.substr(0, result.size() - 2);
    const char query = result[batch.size()];
    const int q = operands[0].find(query) != std::string::npos ? 0 : 1;
    const std::optional<char> depth = OnlyIn(operands[q], result);
    if (!depth) return false;
    attention_.depth = ShapeOf(inputs[q]).dims()[operands[q].find(*depth)];
    const Shape& scores = ShapeOf({nodes_[0]});
    if (attention_.depth == 0 ||
        !AddOperand(inputs[q], operands[q], batch + query + *depth, scores,
                    attention_.ShapeOfQ()) ||
        !AddOperand(inputs[1 - q], operands[1 - q], batch + result.back() + *depth, scores,
                    attention_.ShapeOfK()))
      return false;
    attention_.q_scale = operands_[0].scale;
    attention_.k_scale = operands_[1].scale;
    return true;
  }

  bool ReadOutput(Use weights) {
    const NodeId id = weights.consumer;
    const Equation equation = *EquationOf(id);
    const std::string& own = equation.operands[weights.slot];
    const std::string& result = equation.result;
    const std::optional<char> depth = OnlyIn(result, own);
    if (!depth || OnlyIn(own, result) != own.back()) return false;
    attention_.value_depth = ShapeOf({id}).dims()[result.find(*depth)];
    const std::string batch = own.substr(0, own.size() - 2);
    const Shape& scores = ShapeOf(InputsOf(id)[weights.slot]);
    if (!AddOperand(InputsOf(id)[1 - weights.slot], equation.operands[1 - weights.slot],
                    batch + own.back() + *depth, scores, attention_.ShapeOfV()))
      return false;

    // The longest run of transposes and reshapes after it that the kernel can write through.
    std::vector<NodeId> tail = {id};
    for (auto use = rewriter_.SoleUse(id); use && std::ssize(tail) < kLongestWalk;
         use = rewriter_.SoleUse(use->consumer)) {
      const NodeId next = use->consumer;
      if (!IsCandidate(next) || (!OrderOf(next) && KindOf(next) != OpKind::kReshape)) break;
      tail.push_back(next);
    }
    for (; !tail.empty(); tail.pop_back()) {
      std::optional<StridedView> view = ViewOfFirstInLast(tail);
      if (view) {
        view = view->Arranged(result, batch + own[batch.size()] + *depth,
                              WithDim(scores, scores.rank() - 1, attention_.value_depth));
      }
      if (view) view = view->Reshaped(attention_.ShapeOfOutput());
      if (!view || view->strides.back() != 1) continue;
      attention_.output = {.strides = view->strides};
      nodes_.insert(nodes_.end(), tail.begin(), tail.end());
      return true;
    }
    return false;
  }

  std::optional<StridedView> ViewOfFirstInLast(const std::vector<NodeId>& steps) const {
    std::optional<StridedView> view = StridedView::Dense(ShapeOf({steps.back()}));
    for (size_t i = steps.size() - 1; i > 0 && view; --i) {
      if (const std::optional<Dims> order = OrderOf(steps[i])) {
        Dims inverse(order->size());
        for (int64_t axis = 0; const int64_t from : *order) inverse[from] = axis++;
        view = view->Permuted(inverse);
      } else {
        view = view->Reshaped(ShapeOf({steps[i - 1]}));
      }
    }
    return view;
  }

  bool ReadAdjustments() {
    for (const auto& [node, operand, adjustment] : adjustings_) {
      const std::optional<StridedView> view = StridedView::Dense(ShapeOf(operand))
                                                  .BroadcastTo(ShapeOf({node}))
                                                  .Reshaped(attention_.ShapeOfScores());
      if (!view) return false;
      operands_.push_back({.source = operand, .view = *view});
      attention_.adjustments.push_back(adjustment);
    }
    return true;
  }

  const Rewriter& rewriter_;
  const Program& program_;
  const bool is_for_gpu_;
  std::vector<NodeId> nodes_;  // That it replaces, in order.
  std::vector<Adjusting> adjustings_;
  std::vector<Operand> operands_;
  Attention attention_;
};

}  // namespace

void FuseAttention(Program& program, bool is_for_gpu) {
  Rewriter rewriter(program);
  // In the order of the second products, so that no fused op reads from within a later one.
  for (const NodeId id : program.order) {
    for (const int slot : {0, 1}) {
      if (Matcher matcher(rewriter, is_for_gpu); matcher.Match({.consumer = id, .slot = slot}))
        matcher.Replace(rewriter, program);
    }
  }
  program.Sweep();
}

}  // namespace graphkit
