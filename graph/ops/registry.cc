#include "graphkit/graph/ops/registry.h"

#include <algorithm>

namespace graphkit {
namespace {

std::vector<Op> CollectOps() {
  std::vector<Op> ops;
  for (const auto family : {BinaryOps, ConvolutionOps, EinsumOps, GatherOps, GeneratorOps, JoinOps,
                            LogicOps, MatMulOps, NormalizationOps, PoolingOps, RearrangeOps,
                            ReductionOps, ResizeOps, SliceOps, UnaryOps, ViewOps}) {
    std::ranges::copy(family(), std::back_inserter(ops));
  }
  std::ranges::sort(ops, std::less{}, &Op::name);
  return ops;
}

}  // namespace

absl::Span<const Op> AllOps() {
  static const std::vector<Op>& ops = *new std::vector<Op>(CollectOps());
  return ops;
}

const Op* FindOp(absl::string_view name) {
  const absl::Span<const Op> ops = AllOps();
  const Op* found = std::ranges::lower_bound(ops, name, std::less{}, &Op::name);
  return found != ops.end() && found->name == name ? found : nullptr;
}

}  // namespace graphkit
