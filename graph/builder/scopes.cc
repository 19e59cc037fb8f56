#include "graphkit/graph/builder/scopes.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/builder/graph_builder.h"

namespace graphkit {
namespace internal {
namespace {

thread_local const Context* current = nullptr;

template <typename Change>
Context Changed(Change change) {
  Context context = Context::Current();
  change(context);
  return context;
}

}  // namespace

const Context& Context::Current() {
  if (current == nullptr) {
    thread_local const Context outermost = {.eager = std::make_shared<EagerState>()};
    current = &outermost;
  }
  return *current;
}

Scope::Scope(Context context)
    : context_(std::make_unique<Context>(std::move(context))), previous_(&Context::Current()) {
  current = context_.get();
}

Scope::~Scope() {
  // Scopes end in the reverse order, on their own thread.
  GRAPHKIT_CHECK(current == context_.get());
  current = previous_;
}

Expr Fail(const absl::Status& error, Location location) {
  const absl::Status located = WithContext(error, location.file_name(), ":", location.line());
  const Context& context = Context::Current();
  (context.draft != nullptr ? context.draft->first_error : context.eager->first_error)
      .Update(located);
  return Expr(located);
}

absl::StatusOr<NodeId> AddInContext(std::string name, absl::string_view op,
                                    absl::Span<const Endpoint> inputs, const Attrs& attrs,
                                    Knowns outputs, bool is_stateful) {
  const Context& context = Context::Current();
  Draft& draft = *context.draft;
  absl::InlinedVector<NodeId, 4> controls;
  const auto wait_for = [&](NodeId id) {
    if (id != kNoNode && std::ranges::count(controls, id) == 0) controls.push_back(id);
  };
  for (const Expr& control : context.controls) {
    GRAPHKIT_REQUIRE(control.ok(), "a control input failed: ", control.status().message());
    if (!control.is_node()) continue;
    GRAPHKIT_REQUIRE(
        control.draft().get() == &draft && !IsMissing(draft.graph().node(control.endpoint().node)),
        "the control input ", Quote(control.name()), " is not in this graph or function");
    wait_for(control.endpoint().node);
  }
  const NodeId id = draft.Add(std::move(name), op, inputs, attrs, std::move(outputs));
  if (is_stateful && draft.is_function) wait_for(std::exchange(draft.last_effect, id));
  draft.graph().node(id).controls = std::move(controls);
  if (!context.device.empty()) draft.graph().node(id).device = draft.graph().Retain(context.device);
  return id;
}

Exprs OutputsOf(NodeId id) {
  Draft& draft = *Context::Current().draft;
  Exprs outputs;
  for (int32_t port = 0; port < std::max<int64_t>(1, std::ssize(draft.known()[id])); ++port)
    outputs.push_back(draft.ExprAt({.node = id, .port = port}));
  return outputs;
}

}  // namespace internal

using internal::Changed;
using internal::Context;

EagerScope::EagerScope(const EagerOptions& options)
    : Scope({.eager = std::make_shared<internal::EagerState>(options)}) {}

absl::Status EagerScope::status() const { return context().eager->first_error; }

GraphScope::GraphScope(GraphBuilder& graph) : Scope({.draft = graph.draft_}) {}

NameScope::NameScope(absl::string_view name, Location location)
    : Scope(Changed([&](Context& context) {
        if (context.draft == nullptr) return;
        const std::string whole =
            absl::EndsWith(name, "/") ? std::string(name) : Cat(context.scope, name);
        if (const absl::Status status = internal::CheckNodeName(whole); !status.ok()) {
          internal::Fail(status, location);
        } else {
          context.scope =
              absl::EndsWith(whole, "/") ? whole : context.draft->UniqueName(whole) + "/";
        }
      })) {}

ControlScope::ControlScope(const Exprs& first)
    : Scope(Changed([&](Context& context) {
        context.controls.insert(context.controls.end(), first.begin(), first.end());
      })) {}

DeviceScope::DeviceScope(absl::string_view device)
    : Scope(Changed([&](Context& context) { context.device = std::string(device); })) {}

bool IsEager() { return Context::Current().draft == nullptr; }

}  // namespace graphkit
