#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graphkit/graph/builder/draft/draft.h"
#include "graphkit/graph/builder/scopes.h"
#include "graphkit/graph/ops/core/resources.h"

namespace graphkit::internal {

struct EagerState {
  EagerOptions options;
  Resources resources;
  Scratch scratch;
  absl::Status first_error;
};

// Where the ops of a thread go. Each scope makes a changed copy for its own lifetime.
struct Context {
  static const Context& Current();

  // What a function that is traced here is built with.
  const GraphOptions& graph_options() const {
    return draft != nullptr ? draft->options : eager->options.tracing;
  }

  std::shared_ptr<Draft> draft;  // Null if ops run at once.
  std::shared_ptr<EagerState> eager;
  std::string scope;  // Empty, or ends with a slash.
  std::string device;
  std::vector<Expr> controls;
  const Context* outside_functions = nullptr;  // Set while a function is traced.
};

// An Expr for a new error, which it prefixes with the location and reports to the current context.
Expr Fail(const absl::Status& error, Location location);

// Adds a node to the current draft, with the context's device and control inputs.
absl::StatusOr<NodeId> AddInContext(std::string name, absl::string_view op,
                                    absl::Span<const Endpoint> inputs, const Attrs& attrs,
                                    Knowns outputs, bool is_stateful);

// The outputs of a node of the current draft, or the node itself if it has none.
Exprs OutputsOf(NodeId id);

}  // namespace graphkit::internal
