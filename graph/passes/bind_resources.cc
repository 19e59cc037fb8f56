#include "graphkit/graph/passes/bind_resources.h"

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

bool Has(Effect effect, const Node& node) {
  const Op* op = FindOp(node.op);
  return op != nullptr && op->effect == effect;
}

bool IsAnonymous(const Node& node) {
  return Has(Effect::kNamesResource, node) &&
         StringAttr(node, "shared_name") == std::string(Resources::kAnonymous);
}

// Nothing if it cannot be told which they are.
std::optional<absl::flat_hash_set<const Object*>> WrittenVariables(const MetaGraph& meta,
                                                                   const Program& program) {
  bool has_nested_write = false;
  ForEachReachableOp(meta, program, [&](const Node& node, bool is_nested) {
    has_nested_write = has_nested_write || (is_nested && Has(Effect::kWritesVariable, node));
  });
  if (has_nested_write) return std::nullopt;

  const Object any_anonymous;  // None of them is a variable that has been bound.
  absl::flat_hash_map<Endpoint, const Object*> handles;
  absl::flat_hash_set<const Object*> written;
  for (const NodeId id : program.order) {
    if (const Tensor* handle = program.constant({.node = id}))
      handles[{.node = id}] = handle->object<Object>();
    const Node& node = program.graph.node(id);
    if (IsAnonymous(node)) handles[{.node = id}] = &any_anonymous;
    const Op* op = FindOp(node.op);
    const bool writes = Has(Effect::kWritesVariable, node);
    // An op that writes through a reference passes it on too.
    for (int32_t i = 0; i < std::ssize(node.inputs) && op != nullptr &&
                        (writes ? i == 0 : internal::ForwardsInputs(*op));
         ++i) {
      const auto found = handles.find(node.inputs[i]);
      const Object* object = found == handles.end() ? nullptr : found->second;
      if (object != nullptr) handles[{.node = id, .port = i}] = object;
      if (writes && object == nullptr) return std::nullopt;
      if (writes) written.insert(object);
    }
  }
  return written;
}

}  // namespace

absl::Status BindResources(const MetaGraph& meta, Resources& resources, Program& program) {
  Scratch scratch;
  std::vector<Tensor*> handles;
  for (const NodeId id : program.order) {
    const Node& node = program.graph.node(id);
    if (!node.inputs.empty() || !Has(Effect::kNamesResource, node) || IsAnonymous(node)) continue;
    Step& step = program.steps[id];
    StandaloneEnvironment environment(resources, node.name);
    GRAPHKIT_ASSIGN_OR_RETURN(step.call, BindKernel(program.graph, node, {}), Describe(node));
    GRAPHKIT_ASSIGN_OR_RETURN(step.outputs, step.call.Evaluate({}, {scratch, environment}),
                              Describe(node));
    step.kind = Step::Kind::kConstant;
    handles.push_back(step.outputs.data());
  }
  if (handles.empty()) return absl::OkStatus();
  const auto written = WrittenVariables(meta, program);
  for (Tensor* handle : handles) {
    if (written && !written->contains(handle->object<Object>())) *handle = handle->ReadOnly();
  }
  return absl::OkStatus();
}

}  // namespace graphkit
