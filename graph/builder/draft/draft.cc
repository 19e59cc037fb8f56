#include "graphkit/graph/builder/draft/draft.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/kernels/base/census.h"

namespace graphkit::internal {

absl::Status Definitions::Merge(const Definitions& other) {
  for (const auto& [name, encoded] : other.functions) {
    GRAPHKIT_REQUIRE(functions.try_emplace(name, encoded).first->second == encoded,
                     "two different functions are named ", Quote(name));
  }
  for (const auto& call : other.host_calls) {
    if (std::ranges::count(host_calls, call) == 0) host_calls.push_back(call);
  }
  return absl::OkStatus();
}

absl::Status CheckNodeName(absl::string_view name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_.-/>", c);
  };
  GRAPHKIT_REQUIRE(!name.empty() && (absl::ascii_isalnum(name[0]) || name[0] == '.') &&
                       std::ranges::all_of(name, is_allowed),
                   Quote(name),
                   " cannot name a node: use letters, digits and _.-/ after a letter or a digit");
  return absl::OkStatus();
}

std::shared_ptr<Draft> Draft::Make(const GraphOptions& options, bool is_function) {
  auto draft = std::make_shared<Draft>(options, is_function);
  Census::Count(draft, [&] {
    return Cat(is_function ? "function" : "graph", ", held by its builder or by an Expr of it");
  });
  return draft;
}

const Known* Draft::Find(Endpoint endpoint) const {
  const Knowns& outputs = known_[endpoint.node];
  return endpoint.port < std::ssize(outputs) ? &outputs[endpoint.port] : nullptr;
}

absl::StatusOr<Tensor> Draft::ConstantValue(Endpoint endpoint) const {
  const Node& node = graph_.node(endpoint.node);
  if (const Known* known = Find(endpoint); known != nullptr && known->tensor.has_data())
    return known->tensor;
  const std::optional<Tensor> value =
      node.op == "Const" ? AttrAs<Tensor>(graph_, node, "value") : std::nullopt;
  GRAPHKIT_REQUIRE(value, Quote(node.name), " is not a constant");
  return *value;
}

absl::StatusOr<Knowns> Draft::Infer(const Call& call, absl::Span<const Endpoint> inputs) const {
  std::vector<const Known*> known;
  for (const Endpoint input : inputs) known.push_back(Find(input));
  return options.infer_shapes || inputs.empty() ? InferOutputs(call, known)
                                                : KnownTensors(call.UnknownOutputs());
}

std::string Draft::UniqueName(absl::string_view wanted) {
  // Starts from the last number again, because Rename() may have given it back.
  for (int64_t& number = last_number_[absl::AsciiStrToLower(wanted)];; ++number) {
    std::string name = number == 0 ? std::string(wanted) : Cat(wanted, "_", number);
    if (graph_.Find(name) == kNoNode && taken_.insert(absl::AsciiStrToLower(name)).second)
      return name;
  }
}

// The node's literals are named after it, and follow.
absl::Status Draft::Rename(NodeId id, const std::string& wanted) {
  GRAPHKIT_RETURN_IF_ERROR(CheckNodeName(wanted));
  GRAPHKIT_REQUIRE(graph_.node(id).role == Node::Role::kOp, "only a node can be renamed");
  const auto rename = [&](NodeId node, const std::string& name) {
    taken_.erase(absl::AsciiStrToLower(graph_.node(node).name));
    if (graph_.node(node).name != name) graph_.Rename(node, UniqueName(name));
    taken_.insert(absl::AsciiStrToLower(graph_.node(node).name));
  };
  const std::string old_prefix = Cat(graph_.node(id).name, "/");
  rename(id, wanted);
  for (const Endpoint input : graph_.node(id).inputs) {
    absl::string_view name = graph_.node(input.node).name;
    if (graph_.node(input.node).op == "Const" && absl::ConsumePrefix(&name, old_prefix))
      rename(input.node, Cat(graph_.node(id).name, "/", name));
  }
  return absl::OkStatus();
}

NodeId Draft::Add(std::string name, absl::string_view op, absl::Span<const Endpoint> inputs,
                  const Attrs& attrs, Knowns outputs) {
  const auto encoded = std::make_shared<std::vector<Attr>>();
  for (const auto& [key, value] : attrs.entries())
    encoded->push_back({.name = key, .encoded = graph_.Retain(EncodeAttr(value))});
  std::ranges::sort(*encoded, std::less{}, &Attr::name);
  graph_.Retain(encoded);
  known_.push_back(std::move(outputs));
  return graph_.Add({.name = graph_.Retain(std::move(name)),
                     .op = op,
                     .inputs = {inputs.begin(), inputs.end()},
                     .attrs = *encoded});
}

NodeId Draft::AddConstant(std::string name, const Tensor& value) {
  return Add(std::move(name), "Const", {}, {{"dtype", value.dtype()}, {"value", value}},
             {KnownValue(value)});
}

// Its id stays, so that an Expr for it can still say that it is gone.
void Draft::Remove(NodeId id) {
  if (IsMissing(graph_.node(id))) return;
  taken_.erase(absl::AsciiStrToLower(graph_.node(id).name));
  last_number_.clear();
  graph_.Rename(id, Cat(graph_.node(id).name, " (removed ", id, ")"));
  graph_.node(id) = {.name = graph_.node(id).name, .role = Node::Role::kMissing};
  known_[id].clear();
}

NodeId Draft::AddArgument(absl::string_view name, Known known) {
  const DType dtype = known.spec().dtype;
  const NodeId id = Add(UniqueName(name), "_Arg", {}, {{"T", dtype}}, {std::move(known)});
  graph_.node(id).role = Node::Role::kArgument;
  return id;
}

absl::StatusOr<Endpoint> Draft::Adopt(const Expr& expr, absl::string_view name) {
  GRAPHKIT_RETURN_IF_ERROR(expr.status());
  GRAPHKIT_REQUIRE(expr.dtype() != DType::kInvalid,
                   expr.is_node() ? Quote(expr.name()) : "an operand",
                   " has no value, or one of an unknown dtype");
  if (expr.draft().get() == this) return expr.endpoint();
  if (!expr.is_node() && !IsHandle(expr.dtype())) {
    GRAPHKIT_REQUIRE(expr.tensor().has_data(), "an operand has no value");
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, expr.tensor().To(nullptr));
    return Endpoint{.node = AddConstant(UniqueName(name), value)};
  }
  GRAPHKIT_REQUIRE(is_function,
                   expr.is_node()
                       ? Cat(Quote(expr.name()), " belongs to another graph or function")
                       : "a variable or a list that was made eagerly cannot be used in a graph");
  const auto found = std::ranges::find_if(captures, [&](const Expr& other) {
    return other.draft() == expr.draft() && other.endpoint() == expr.endpoint() &&
           other.tensor().bytes() == expr.tensor().bytes();
  });
  if (found != captures.end()) return Endpoint{.node = capture_arguments[found - captures.begin()]};
  captures.push_back(expr);
  capture_arguments.push_back(AddArgument(
      "capture", expr.is_node() ? *expr.draft()->Find(expr.endpoint()) : Known{expr.tensor()}));
  return Endpoint{.node = capture_arguments.back()};
}

}  // namespace graphkit::internal
