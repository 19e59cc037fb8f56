#include "graphkit/graph/diff/tensorflow/shared_names.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "graphkit/graph/diff/tensorflow/counters.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"

namespace graphkit::diff {
namespace {

struct Group {
  std::vector<const Node*> nodes;
  bool follows_a_node = false;
  bool has_table = false;
};

// By container and name.
using Groups = std::map<std::pair<std::string, std::string>, Group>;

void AddToGroup(const Node& node, bool is_table, Groups& groups) {
  const std::string name = SharedNameOf(node);
  if (name.empty()) return;
  const std::string container = StringAttr(node, "container").value_or("");
  Group& group = groups[{container == "localhost" ? "" : container, name}];  // The default one.
  group.nodes.push_back(&node);
  group.follows_a_node |= name == node.name || name == Cat(node.name, "/");
  group.has_table |= is_table;
}

}  // namespace

absl::flat_hash_map<const Node*, Sharing> FindSharing(
    const MetaGraph& meta, const DiffOptions& options,
    absl::FunctionRef<bool(const Node&, const Function*)> counts) {
  if (options.like_tensorflow || std::ranges::count(options.ignore_attrs, "shared_name") > 0)
    return {};
  Groups groups;
  const auto add_all = [&](const Graph& graph, const Function* function) {
    for (const Node& node : graph.nodes()) {
      const bool is_table = absl::StrContains(node.op, "Table") && !options.keep_table_names;
      if ((is_table || options.ignore_names) && counts(node, function))
        AddToGroup(node, is_table, groups);
    }
  };
  add_all(meta.graph(), nullptr);
  for (const Function& function : meta.functions()) add_all(function.body, &function);

  const auto without_folder = [](const auto& key) {
    return std::pair(key.first, StripTableFolder(key.second).value_or(key.second));
  };
  std::map<std::pair<std::string, std::string>, int> lookalikes;
  for (const auto& [key, group] : groups) ++lookalikes[without_folder(key)];

  absl::flat_hash_map<const Node*, Sharing> sharing;
  for (const auto& [key, group] : groups) {
    const bool loses_name = options.ignore_names || StripTableName(key.second);
    const bool follows_a_node = group.follows_a_node && group.nodes.size() > 1 && loses_name;
    if (!follows_a_node && !(group.has_table && lookalikes[without_folder(key)] > 1)) continue;
    for (const Node* node : group.nodes) {
      sharing[node] = {.resource = key.first.empty() ? key.second : Cat(key.first, ":", key.second),
                       .follows_a_node = follows_a_node};
    }
  }
  return sharing;
}

}  // namespace graphkit::diff
