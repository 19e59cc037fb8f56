#include "graphkit/graph/passes/fuse/list_products.h"

#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/graph/passes/fuse/rewriter.h"
#include "graphkit/kernels/cpu/gemm.h"

namespace graphkit {

void FuseListProducts(Program& program) {
  // With more, one item's product already makes good use of the weights.
  constexpr int64_t kMostRows = 32;
  if (cpu::GemmLanes() == 0 ||
      std::ranges::none_of(program.feeds, [](const auto& feed) { return feed.item.has_rank(); }))
    return;
  Rewriter rewriter(program);
  for (const NodeId id : program.order) {
    const Step& step = program.steps[id];
    if (step.traits().kind != OpKind::kProduct || !rewriter.CanFuse(id)) continue;
    const Endpoints inputs = program.graph.node(id).inputs;
    const Tensor* weights = program.constant(inputs[1]);
    const Tensor& item = *program.value(inputs[0]);
    const Attrs& attrs = step.call.attrs;
    if (program.steps[inputs[0].node].traits().kind != OpKind::kListItem || weights == nullptr ||
        weights->dtype() != DType::kFloat32 || weights->rank() != 2 || weights->size() == 0 ||
        !weights->IsContiguous() || item.size() == 0 || item.size() > kMostRows * item.dim(-1) ||
        attrs.GetOr("transpose_a", false) || attrs.GetOr("adj_x", false))
      continue;
    const Endpoints reads = program.graph.node(inputs[0].node).inputs;
    const auto feed = std::ranges::find(program.feeds, reads[0].node, &Program::Feed::node);
    if (feed == program.feeds.end() || feed->item != item.shape() ||
        program.value(reads[1])->spec() != Spec{DType::kInt32, {}} ||
        program.constant(reads[2]) == nullptr)
      continue;
    const bool is_turned = attrs.GetOr("transpose_b", false) || attrs.GetOr("adj_y", false);
    rewriter.Replace({inputs[0].node, id},
                     ItemProductCall(is_turned ? weights->Permute({1, 0}) : *weights),
                     {reads[0], reads[1]});
  }
  program.Sweep();
}

}  // namespace graphkit
