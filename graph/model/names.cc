#include "graphkit/graph/model/names.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/topology.h"

namespace graphkit {
namespace {

// Calls can nest to an exponential size.
constexpr int64_t kMostVisitedBytes = 256 << 20;

bool HasEnd(absl::string_view whole, absl::string_view end) {
  return absl::ConsumeSuffix(&whole, end) && (whole.empty() || whole.back() == '/');
}

absl::string_view LastPart(absl::string_view name) { return name.substr(name.rfind('/') + 1); }

absl::Status Ambiguous(absl::string_view name, const std::vector<std::string>& names) {
  return Invalid(Quote(name), " fits ", Plural(std::ssize(names), "node"), ", such as ",
                 Quote(names[0]), " and ", Quote(names[1]), "; give more of the name");
}

struct Fit {
  NodePlace place;
  std::string path;  // Empty if no call reaches it.
};

class NodeFinder {
 public:
  NodeFinder(const MetaGraph& meta, absl::string_view name)
      : meta_(meta), frontend_(Frontend::Of(meta)), name_(absl::StripPrefix(name, ".../")) {}

  // Those that fit best, in the first place that has any.
  std::vector<Fit> Run(absl::string_view key) {
    if (const NodeId id = meta_.graph().Find(name_); id != kNoNode)
      return {{{.id = id}, std::string(name_)}};
    const absl::string_view first = name_.substr(0, name_.find('/'));
    if (first != name_ && meta_.FindSignature(first).ok()) {
      const absl::string_view whole = std::exchange(name_, name_.substr(first.size() + 1));
      SearchSignature(first);
      name_ = whole;
    }
    // A whole name stands for its own node, wherever that is.
    const Function* named = first != name_ ? meta_.FindFunction(first) : nullptr;
    if (named != nullptr && named->body.Find(name_.substr(first.size() + 1)) != kNoNode)
      wanted_ = {named, named->body.Find(name_.substr(first.size() + 1))};
    if (fits_.empty()) SearchSignature(key);
    if (fits_.empty()) SearchCalls(AllOf(meta_.graph()));
    if (fits_.empty()) SearchFunctions();
    wants_layer_ = true;
    if (fits_.empty()) SearchSignature(key);
    if (fits_.empty()) SearchCalls(AllOf(meta_.graph()));
    return std::move(fits_);
  }

 private:
  static std::vector<NodeId> AllOf(const Graph& graph) {
    std::vector<NodeId> all(graph.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  void SearchSignature(absl::string_view key) {
    const Signature signature =
        meta_.FindSignature(key.empty() ? "serving_default" : key).value_or(Signature());
    std::vector<NodeId> roots;
    for (const auto& [name, output] : signature.outputs) {
      if (const auto tensor = meta_.graph().FindTensor(output.name); tensor.ok())
        roots.push_back(tensor->node);
    }
    SearchCalls(DependencyOrder(meta_.graph(), roots));
  }

  void SearchCalls(const std::vector<NodeId>& top) {
    std::vector<std::pair<const Function*, std::string>> pending = {{nullptr, ""}};
    for (int64_t work = 0; !pending.empty() && work < kMostVisitedBytes;) {
      const auto [function, prefix] = std::move(pending.back());
      pending.pop_back();
      const Graph& graph = function != nullptr ? function->body : meta_.graph();
      const std::vector<NodeId> nodes = function != nullptr ? AllOf(graph) : top;
      if (wants_layer_ && AddResultsOfLayers(function, prefix, graph, nodes)) continue;
      for (const NodeId id : nodes) {
        const Node& node = graph.node(id);
        work += std::ssize(prefix) + 64;
        if (node.role != Node::Role::kOp) continue;
        if (!wants_layer_ && LastPart(node.name) == LastPart(name_))
          Consider({function, id}, Cat(prefix, node.name));
        if (!frontend_.MeaningOf(node.op).is_call && meta_.FindFunction(node.op) == nullptr)
          continue;
        for (const Function* callee : frontend_.BodiesOf(meta_, graph, node))
          pending.emplace_back(callee, Cat(prefix, node.name, "/"));
      }
    }
  }

  // The scope of that name around the node, with its "/"; or nothing.
  absl::string_view LayerAround(const Node& node) const {
    const size_t start = Cat("/", node.name).find(Cat("/", name_, "/"));
    return start == std::string::npos ? "" : node.name.substr(0, start + name_.size() + 1);
  }

  // A layer's result is the last of its nodes that is read from outside. Returns whether the graph
  // has such a layer.
  bool AddResultsOfLayers(const Function* function, const std::string& prefix, const Graph& graph,
                          absl::Span<const NodeId> nodes) {
    const Fanout fanout(graph);
    std::map<absl::string_view, NodeId> results;
    for (const NodeId id : DependencyOrder(graph, nodes)) {
      const absl::string_view layer = LayerAround(graph.node(id));
      if (layer.empty() || graph.node(id).inputs.empty()) continue;
      const absl::Span<const Use> uses = fanout.of(id);
      if ((uses.empty() && function == nullptr) || std::ranges::any_of(uses, [&](Use use) {
            return use.slot != Use::kControl &&
                   !absl::StartsWith(graph.node(use.consumer).name, layer);
          }))
        results[layer] = id;
    }
    for (const auto& [layer, id] : results)
      fits_.push_back({{function, id}, Cat(prefix, graph.node(id).name)});
    return !results.empty();
  }

  void Consider(NodePlace place, std::string path) {
    const std::string plain = frontend_.PlainName(path);
    const bool is_whole = wanted_ ? place == *wanted_ : path == name_ || plain == name_;
    if (!is_whole && (wanted_ || has_whole_ || (!HasEnd(path, name_) && !HasEnd(plain, name_))))
      return;
    if (is_whole && !std::exchange(has_whole_, true)) fits_.clear();
    fits_.push_back({place, std::move(path)});
  }

  // Those that no call reaches: branches, the bodies of loops, and other traces.
  void SearchFunctions() {
    for (const Function& function : meta_.functions()) {
      for (NodeId id = 0; id < function.body.size(); ++id) {
        const Node& node = function.body.node(id);
        if (wanted_ ? NodePlace{&function, id} == *wanted_
                    : node.role == Node::Role::kOp && HasEnd(node.name, name_))
          fits_.push_back({.place = {&function, id}});
      }
    }
  }

  const MetaGraph& meta_;
  const Frontend& frontend_;
  absl::string_view name_;
  std::optional<NodePlace> wanted_;
  std::vector<Fit> fits_;
  bool has_whole_ = false;
  bool wants_layer_ = false;
};

absl::Status NoSuchNode(const MetaGraph& meta, absl::string_view name) {
  const Function* function = meta.FindFunction(name.substr(0, name.find('/')));
  const absl::Status error =
      function != nullptr ? function->body.FindTensor(name.substr(name.find('/') + 1)).status()
                          : meta.graph().FindTensor(name).status();
  return error.ok() ? NotFound("there is no node ", Quote(name)) : NotFound(error.message());
}

std::string NameInFile(const MetaGraph& meta, NodePlace place) {
  return Cat(place.function != nullptr ? place.function->name + "/" : "",
             place.graph(meta).node(place.id).name);
}

}  // namespace

absl::StatusOr<NodePlace> FindNode(const MetaGraph& meta, absl::string_view name,
                                   absl::string_view key) {
  if (!meta.graph().own_names().empty()) {
    const NodeId id = meta.graph().Find(name);
    if (id != kNoNode) return NodePlace{.id = id};
    if (const Endpoint tensor = meta.graph().LocateTensor(name); tensor.node != kNoNode)
      return NodePlace{.id = tensor.node};
  }
  std::set<NodePlace> places;
  std::vector<std::string> names;
  for (const Fit& fit : NodeFinder(meta, SplitTensorName(name).first).Run(key)) {
    if (places.insert(fit.place).second) names.push_back(NameInFile(meta, fit.place));
  }
  if (places.empty()) return NoSuchNode(meta, name);
  if (places.size() > 1) return Ambiguous(name, names);
  return *places.begin();
}

absl::StatusOr<std::string> PathToTensor(const MetaGraph& meta, absl::string_view name,
                                         absl::string_view key) {
  const Graph& graph = meta.graph();
  if (!graph.own_names().empty()) {
    // A name that several of TensorFlow Lite's signatures have is told apart by their keys.
    for (const std::string& whole : {Cat(key, "/", name), std::string(name)}) {
      const Endpoint tensor = graph.LocateTensor(whole);
      if (tensor.node != kNoNode && (!key.empty() || whole == name))
        return graph.TensorName(tensor);
    }
  }
  const absl::string_view node = SplitTensorName(name).first;
  std::vector<std::string> paths;
  for (const Fit& fit : NodeFinder(meta, node).Run(key)) {
    GRAPHKIT_REQUIRE(!fit.path.empty(), Quote(NameInFile(meta, fit.place)),
                     " is in a branch, in a loop or in a trace that the graph does not call, so it "
                     "can be neither fed nor fetched");
    paths.push_back(fit.path);
  }
  if (paths.empty()) return NoSuchNode(meta, name);
  if (paths.size() > 1) return Ambiguous(name, paths);
  std::string path = Cat(paths[0], name.substr(node.size()));
  const NodeId id = graph.Find(paths[0]);
  if (id == kNoNode || graph.own_names().empty()) return path;
  return graph.TensorName({id, SplitTensorName(name).second});
}

absl::StatusOr<Endpoint> FindTensorByEnd(const Graph& graph, absl::string_view name) {
  absl::StatusOr<Endpoint> exact = graph.FindTensor(name);
  if (exact.ok()) return exact;
  const auto [end, port] = SplitTensorName(absl::StripPrefix(name, ".../"));
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    if (node.role == Node::Role::kOp && HasEnd(node.name, end)) names.emplace_back(node.name);
  }
  if (names.size() > 1) return Ambiguous(name, names);
  return names.empty() ? exact : Endpoint{.node = graph.Find(names[0]), .port = port};
}

}  // namespace graphkit
