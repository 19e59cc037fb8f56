#pragma once

#include <list>

#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/passes/program.h"
#include "graphkit/kernels/base/stop_condition.h"

namespace graphkit::divergence {

enum class Reach : uint8_t {
  kUnneeded,  // No run of the programs can come to the node.
  kNotYet,    // It is in a branch or a loop that no run has entered.
  kRan,
};

// Finds which nodes of a model run. It walks through programs one node at a time, on the CPU, and
// into their branches and loops, which a Session keeps to itself.
class Walker : private Environment {
 public:
  Walker(Model model, const SessionOptions& options, StopCondition stop);

  // Takes in a pruned program of the model's main graph, which must outlive this object. What it
  // runs whatever its feeds counts as run.
  absl::Status Add(const Program& program);
  // Runs a program that was added. A feed that it does not need may be null.
  absl::Status Run(const Program& program, Tensors feeds);

  // `node` has its name in the model's file, as in a Change.
  Reach ReachOf(const std::string& node) const;
  // Those in branches and loops that no run has entered, sorted.
  std::vector<std::string> NotYetRun() const;

 private:
  // A program, a function, or the body of a TensorFlow 1 loop.
  struct Body {
    Program program;
    const Function* function = nullptr;  // That its nodes are in; null for the main graph.
    bool is_bound = false;
    std::vector<int> uses;  // By NodeId.
    // The names of the nodes that have not run yet, by their guards.
    std::map<Endpoint, std::vector<std::string>> waiting;
  };

  Body& NewBody(Program program, const Function* function);
  void MarkAsRun(Body& body, Endpoint guard);
  absl::Status Initialize();
  absl::Status Bind(Body& body, const Tensors& arguments);
  absl::StatusOr<Tensors> RunBody(Body& body, Tensors arguments);

  Resources& resources() const override { return *resources_; }
  absl::string_view node_name() const override { return current_.name; }
  bool IsLastUse(int /*input*/) const override { return false; }
  absl::StatusOr<Tensors> RunFunction(const FunctionName& function, Tensors arguments) override;

  const Model model_;
  const SessionOptions& options_;
  const StopCondition stop_;
  const MetaGraph* meta_ = nullptr;
  std::unique_ptr<Resources> resources_;  // Null until something is run.
  std::list<Body> bodies_;
  std::map<const Program*, Body*> by_program_;
  std::map<FunctionName, Body*> by_function_;
  Body* init_op_ = nullptr;
  Tensors init_feeds_;
  absl::flat_hash_map<std::string, Reach> reach_;

  struct Position {
    absl::string_view name;
    const Program* loop_body = nullptr;
    int depth = 0;
  } current_;
};

}  // namespace graphkit::divergence
