#include "graphkit/graph/builder/function.h"

#include <algorithm>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "graphkit/graph/builder/call_op.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/builder/draft/trace.h"
#include "graphkit/graph/builder/graph_builder.h"

namespace graphkit {
namespace {

using internal::Context;

// A function for one set of argument specs.
struct Concrete {
  std::vector<Spec> arguments;
  GraphOptions options;
  FunctionName name;
  internal::Definitions definitions;
  std::vector<Expr> captures;
  std::vector<Spec> results;
  bool is_stateful = false;
  // For eager calls, once there has been one.
  std::optional<Session> session;
  SessionOptions session_options;
};

absl::StatusOr<Exprs> AddCall(const Concrete& function, absl::string_view name,
                              const Exprs& arguments, const std::vector<Expr>& captures) {
  const Context& context = Context::Current();
  GRAPHKIT_RETURN_IF_ERROR(context.draft->definitions.Merge(function.definitions));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Endpoint> inputs,
                            internal::AdoptAll(arguments, captures));
  const Attrs attrs = {{"f", function.name},
                       {"Tin", internal::DTypesAt(inputs)},
                       {"Tout", internal::DTypesOf(function.results)}};
  GRAPHKIT_ASSIGN_OR_RETURN(
      const NodeId id,
      internal::AddInContext(context.draft->UniqueName(Cat(context.scope, name)),
                             function.is_stateful ? "StatefulPartitionedCall" : "PartitionedCall",
                             inputs, attrs, internal::KnownSpecs(function.results),
                             function.is_stateful));
  return internal::OutputsOf(id);
}

// Of a graph that calls the function on the placeholders "0", "1" and so on, from the node "call".
absl::StatusOr<Session> MakeSession(const Concrete& function, const std::vector<Tensor>& values) {
  GraphBuilder graph(function.options);
  const GraphScope scope(graph);
  Exprs inputs;
  for (const Tensor& value : values)
    inputs.push_back(Placeholder(Cat(inputs.size()), value.dtype(), value.shape()));
  GRAPHKIT_RETURN_IF_ERROR(AddCall(function, "call", inputs, {}).status());
  return graph.CreateSession(function.session_options);
}

}  // namespace

class TracedFunction::Impl {
 public:
  Impl(std::string name, Body body) : name_(std::move(name)), body_(std::move(body)) {}

  Exprs Call(const Inputs& inputs, Location location) {
    for (const Input& input : inputs) {
      if (!input.expr().ok()) return input.expr();
    }
    const auto fail = [&](const absl::Status& error) {
      return internal::Fail(WithContext(error, "function ", Quote(name_)), location);
    };
    const absl::StatusOr<Exprs> arguments = internal::ToExprs(inputs);
    if (!arguments.ok()) return fail(arguments.status());
    const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (name_.empty() || !absl::ascii_isalpha(name_[0]) || !std::ranges::all_of(name_, is_plain))
      return fail(Invalid("the name must be letters, digits and underscores"));

    std::unique_lock lock(mutex_);
    if (is_tracing_) return fail(Invalid("it calls itself"));
    absl::StatusOr<std::shared_ptr<Concrete>> function = FindOrTrace(*arguments, location);
    if (!function.ok()) return Expr(function.status());
    absl::StatusOr<Exprs> results =
        IsEager() ? Run(**function, *arguments, lock)
                  : AddCall(**function, name_, *arguments, (*function)->captures);
    return results.ok() ? *std::move(results) : fail(results.status());
  }

 private:
  absl::StatusOr<std::shared_ptr<Concrete>> FindOrTrace(const Exprs& arguments, Location location) {
    auto function = std::make_shared<Concrete>();
    function->options = Context::Current().graph_options();
    std::vector<Known> known;
    for (const Expr& argument : arguments) {
      function->arguments.push_back(argument.spec());
      known.push_back(internal::AsArgument(argument));
    }
    for (const auto& earlier : traces_) {
      if (earlier->arguments == function->arguments && earlier->options == function->options &&
          CanCapture(*earlier))
        return earlier;
    }
    is_tracing_ = true;
    const absl::Cleanup done = [&] { is_tracing_ = false; };
    GRAPHKIT_ASSIGN_OR_RETURN(const internal::Trace trace,
                              internal::Trace::Record(known, {}, body_, location));
    GRAPHKIT_ASSIGN_OR_RETURN(function->name, trace.Define(name_, function->definitions));
    function->captures = trace.captures();
    function->results = trace.result_specs();
    function->is_stateful = trace.is_stateful();
    // What was inferred from the variable or the table behind one handle may not hold for the next.
    if (std::ranges::none_of(function->arguments, IsHandle, &Spec::dtype))
      traces_.push_back(function);
    return function;
  }

  // Whether what a trace took from outside is still at hand.
  static bool CanCapture(const Concrete& function) {
    const Context& context = Context::Current();
    const Context& outermost =
        context.outside_functions != nullptr ? *context.outside_functions : context;
    return std::ranges::all_of(function.captures, [&](const Expr& capture) {
      return capture.draft() == outermost.draft ||
             (capture.is_node() && capture.draft() == context.draft);
    });
  }

  static absl::StatusOr<Exprs> Run(Concrete& function, const Exprs& arguments,
                                   std::unique_lock<std::recursive_mutex>& lock) {
    std::vector<Tensor> values;
    Feeds feeds;
    for (const Exprs& some : {arguments, Exprs(function.captures)}) {
      for (const Expr& expr : some) {
        GRAPHKIT_ASSIGN_OR_RETURN(values.emplace_back(), expr.value());
        feeds[Cat(values.size() - 1)] = values.back();
      }
    }
    if (const SessionOptions& wanted = Context::Current().eager->options.session;
        !function.session || function.session_options != wanted) {
      function.session_options = wanted;
      GRAPHKIT_ASSIGN_OR_RETURN(function.session, MakeSession(function, values));
    }
    const Session session = *function.session;
    lock.unlock();

    std::vector<std::string> fetches;
    while (fetches.size() < function.results.size())
      fetches.push_back(Cat("call:", fetches.size()));
    GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> results,
                              session.Run(feeds, fetches, {.targets = {"call"}}));
    Exprs outputs;
    for (Tensor& result : results) outputs.push_back(Expr(std::move(result)));
    return results.empty() ? Exprs(Expr()) : outputs;
  }

  const std::string name_;
  const Body body_;
  std::recursive_mutex mutex_;
  bool is_tracing_ = false;
  std::vector<std::shared_ptr<Concrete>> traces_;
};

TracedFunction::TracedFunction(std::string name, Body body)
    : impl_(std::make_shared<Impl>(std::move(name), std::move(body))) {}

Exprs TracedFunction::operator()(const Inputs& arguments, Location location) const {
  return impl_->Call(arguments, location);
}

}  // namespace graphkit
