#include "graphkit/graph/passes/pipeline.h"

#include "graphkit/graph/passes/fuse/activations.h"
#include "graphkit/graph/passes/fuse/attention.h"
#include "graphkit/graph/passes/fuse/bags.h"
#include "graphkit/graph/passes/fuse/convolutions.h"
#include "graphkit/graph/passes/fuse/list_products.h"
#include "graphkit/graph/passes/fuse/rows.h"
#include "graphkit/graph/passes/pick_kernels.h"
#include "graphkit/graph/passes/simplify.h"
#include "graphkit/graph/passes/sink_transposes.h"
#include "graphkit/graph/passes/verify.h"

namespace graphkit {
namespace {

bool Always(const PassContext& /*c*/) { return true; }
bool Optimizes(const PassContext& c) { return c.level == Inference::kValues; }
bool Fuses(const PassContext& c) { return Optimizes(c) && c.fuses; }
bool FusesForCpu(const PassContext& c) { return Fuses(c) && c.placer == nullptr; }
bool FusesForOwnKernels(const PassContext& c) { return FusesForCpu(c) && !c.only_onednn; }
bool FusesAttention(const PassContext& c) {
  return Fuses(c) && (c.placer != nullptr || !c.only_onednn);
}

absl::Status InferAndFold(Program& program, const PassContext& c) {
  return Infer(c.level, c.feeds, program, c.stop);
}

absl::Status FuseAttentionForDevice(Program& program, const PassContext& c) {
  FuseAttention(program, c.placer != nullptr);
  return absl::OkStatus();
}

// For a pass that needs no context, and cannot fail.
template <void (*kPass)(Program&)>
absl::Status Plain(Program& program, const PassContext& /*c*/) {
  kPass(program);
  return absl::OkStatus();
}

constexpr auto kPipeline = std::to_array<Pass>({
    {"infer and fold", Always, InferAndFold},
    {"bypass identities", Optimizes, Plain<BypassIdentities>},
    {"sink transposes", Optimizes, Plain<SinkTransposes>},
    {"fuse activations", Fuses, Plain<FuseActivations>},
    {"fuse list products", FusesForOwnKernels, Plain<FuseListProducts>},
    {"fuse convolutions", Fuses, Plain<FuseConvolutions>},
    {"fuse expansions", FusesForOwnKernels, Plain<FuseExpansions>},
    {"fuse bags", FusesForCpu, Plain<FuseBags>},
    {"fuse attention", FusesAttention, FuseAttentionForDevice},
    {"fuse rows", Fuses, Plain<FuseRows>},
    {"pick kernels", Always, PickKernels},
});

}  // namespace

absl::Span<const Pass> Pipeline() { return kPipeline; }

absl::Status RunPasses(const PassContext& context, Program& program,
                       absl::Span<const Pass> passes) {
  for (const Pass& pass : passes) {
    if (!pass.applies(context)) continue;
    GRAPHKIT_RETURN_IF_ERROR(context.stop.Check());
    GRAPHKIT_RETURN_IF_ERROR(pass.run(program, context));
    if (const absl::Status verified = context.verifies ? Verify(program) : absl::OkStatus();
        !verified.ok())
      return absl::InternalError(
          Cat("after the pass ", Quote(pass.name), ": ", verified.message()));
  }
  return absl::OkStatus();
}

}  // namespace graphkit
