// Each scope changes what the ops of its own thread do, from its construction to its destruction.
// Outside all scopes, ops run eagerly.
#pragma once

#include <memory>

#include "graphkit/graph/builder/expr.h"
#include "graphkit/graph/builder/graph_options.h"
#include "graphkit/graph/exec/session.h"

namespace graphkit {

class GraphBuilder;

namespace internal {

struct Context;

class Scope {
 public:
  explicit Scope(Context context);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 protected:
  const Context& context() const { return *context_; }

 private:
  std::unique_ptr<Context> context_;
  const Context* previous_;
};

}  // namespace internal

// How a TracedFunction that is called eagerly is built and run. Single ops, too, run on the
// session's device, and leave their results there.
struct EagerOptions {
  GraphOptions tracing;
  SessionOptions session;
};

// Ops run at once, with random streams and shared resources of their own.
class EagerScope : internal::Scope {
 public:
  explicit EagerScope(const EagerOptions& options = {});

  // The first error in the scope, even if its Expr was dropped.
  absl::Status status() const;
};

// Ops add nodes to `graph`.
class GraphScope : internal::Scope {
 public:
  explicit GraphScope(GraphBuilder& graph);
};

// The next three do nothing to eager ops.

// Nodes are named "name/...". A second scope of the same name is "name_1", unless `name` ends with
// a slash, which makes it the whole prefix.
class NameScope : internal::Scope {
 public:
  explicit NameScope(absl::string_view name, Location location = Location::current());
};

// Nodes run only after those of `first`.
class ControlScope : internal::Scope {
 public:
  explicit ControlScope(const Exprs& first);
  ControlScope(std::initializer_list<Expr> first) : ControlScope(Exprs(first)) {}
};

// Nodes name a device, such as "/device:GPU:0".
class DeviceScope : internal::Scope {
 public:
  explicit DeviceScope(absl::string_view device);
};

// Whether ops now run at once.
bool IsEager();

}  // namespace graphkit
