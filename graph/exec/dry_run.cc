#include "graphkit/graph/exec/dry_run.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/ops/state/lookup_table.h"
#include "graphkit/graph/passes/bind_resources.h"
#include "graphkit/graph/passes/infer.h"
#include "graphkit/graph/passes/prune.h"

namespace graphkit {
namespace {

Tensor AnyOf(DType dtype) {
  return Tensor::Abstract({dtype, IsHandle(dtype) ? Shape{} : Shape::UnknownRank()});
}

// A program, and what is known of its feeds.
struct Task {
  Program program;
  Tensors feeds;
  std::string context;  // For errors. Empty, or ends with ": ".
};

// A run plans a branch or a loop's body only when it gets there, so each is a task of its own.
absl::Status AddCallees(const MetaGraph& meta, const Task& task, std::set<FunctionName>& seen,
                        std::vector<Task>& pending) {
  const Program& program = task.program;
  for (const NodeId id : program.order) {
    const Node& node = program.graph.node(id);
    if (const auto& body = program.steps[id].loop_body) {
      Task& loop = pending.emplace_back(Task{.program = *body, .context = task.context});
      for (const Endpoint input : node.inputs)
        loop.feeds.push_back(AnyOf(program.value(input)->dtype()));
    }
    for (const FunctionName& function : FunctionsOf(meta, program.graph, node)) {
      if (!seen.insert(function).second) continue;
      Task callee = {.context = Cat("function ", Quote(function.name), ": ")};
      GRAPHKIT_ASSIGN_OR_RETURN(callee.program, Prune(meta, function, {}), Describe(node));
      for (const Program::Feed& feed : callee.program.feeds)
        callee.feeds.push_back(AnyOf(feed.accepts->dtype));
      pending.push_back(std::move(callee));
    }
  }
  return absl::OkStatus();
}

absl::Status InferEverywhere(const MetaGraph& meta, Task first) {
  Resources declared;  // Without values, but a variable's handle tells its shape.
  std::set<FunctionName> seen;
  std::vector<Task> pending;
  for (pending.push_back(std::move(first)); !pending.empty();) {
    Task task = std::move(pending.back());
    pending.pop_back();
    absl::Status status = BindResources(meta, declared, task.program);
    if (status.ok()) status = Infer(Inference::kShapes, task.feeds, task.program);
    if (status.ok()) status = AddCallees(meta, task, seen, pending);
    if (!status.ok()) return {status.code(), Cat(task.context, status.message())};
  }
  return absl::OkStatus();
}

// The nodes that name a variable or a table whose content is used before the program gives it any.
std::vector<std::string> ResourcesRead(const Program& program) {
  std::map<Endpoint, NodeId> origins;
  std::set<std::string> settled;
  std::vector<std::string> read;
  const auto use = [&](NodeId origin, bool reads) {
    const Node& resource = program.graph.node(origin);
    const std::string shared = SharedNameOf(resource);
    if (settled.insert(shared.empty() ? std::string(resource.name) : shared).second && reads)
      read.push_back(program.graph.TensorName({.node = origin}));
  };
  for (const NodeId id : program.order) {
    const Node& node = program.graph.node(id);
    const Op* op = FindOp(node.op);
    if (op != nullptr && op->effect == Effect::kNamesResource) origins[{.node = id}] = id;
    if (KindOf(node) == OpKind::kIsInitialized) continue;
    for (int32_t slot = 0; slot < std::ssize(node.inputs); ++slot) {
      const auto origin = origins.find(node.inputs[slot]);
      if (origin == origins.end()) continue;
      // An Identity reads a TensorFlow 1 variable, and passes any other handle on.
      const bool is_reference = absl::StartsWith(program.graph.node(origin->second).op, "Variable");
      if (!is_reference && op != nullptr && internal::ForwardsInputs(*op)) {
        origins[{.node = id, .port = slot}] = origin->second;
      } else {
        use(origin->second, /*reads=*/slot > 0 || KindOf(node) != OpKind::kSetContent);
      }
    }
  }
  for (const Endpoint fetch : program.fetches) {
    if (origins.contains(fetch)) use(origins[fetch], /*reads=*/true);
  }
  return read;
}

absl::Status CheckContent(const Tensor& handle) {
  if (auto* cell = handle.object<VariableCell>()) return cell->Read().status();
  auto* table = handle.object<LookupTable>();
  if (table == nullptr) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor no_keys, Tensor::Zeros(table->key_dtype(), {0}));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor fallback,
                            Tensor::Zeros(table->value_spec().dtype, table->value_spec().shape));
  return table->Find(no_keys, fallback).status();
}

// Fetching the handles runs the init op, and reads a TensorFlow 1 variable.
absl::Status CheckContents(const Model& model, const std::vector<std::string>& resources) {
  if (resources.empty()) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model, {.optimize = false}));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> handles, session.Run({}, resources));
  for (size_t i = 0; i < handles.size(); ++i) {
    GRAPHKIT_RETURN_IF_ERROR(CheckContent(handles[i]), "node ",
                             Quote(SplitTensorName(resources[i]).first));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DryRun(const Model& model, const Signature& interface) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model lowered, Lower(model));
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, lowered.MainGraph());
  GRAPHKIT_REQUIRE(!interface.outputs.empty(), "there is no output");
  std::map<std::string, Spec> inputs;  // Two keys may stand for one tensor.
  for (const auto& [key, input] : interface.inputs) inputs[input.name] = input.spec;
  Request request;
  for (const auto& [name, spec] : inputs) request.feeds.push_back(name);
  for (const auto& [key, output] : interface.outputs) request.fetches.push_back(output.name);

  Task task;
  GRAPHKIT_ASSIGN_OR_RETURN(task.program, Prune(*meta, request));
  for (size_t i = 0; const auto& [name, spec] : inputs) {
    Spec declared = task.program.feeds[i++].accepts.value_or(spec);
    if (!IsTensorFlow(model.kind())) declared.shape = spec.shape;
    GRAPHKIT_RETURN_IF_ERROR(declared.shape.ValidateKnownPart(), "input ", Quote(name));
    task.feeds.push_back(Tensor::Abstract(declared));
  }
  const std::vector<std::string> resources = ResourcesRead(task.program);
  GRAPHKIT_RETURN_IF_ERROR(InferEverywhere(*meta, std::move(task)));

  const absl::Status contents = CheckContents(lowered, resources);
  if (contents.ok()) return absl::OkStatus();
  // The caller names the model.
  const std::string message =
      DescribeMissingVariables(lowered).value_or(std::string(contents.message()));
  return {contents.code(), absl::StripPrefix(message, lowered.name() + ": ")};
}

}  // namespace graphkit
