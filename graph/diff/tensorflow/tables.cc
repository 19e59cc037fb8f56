#include "graphkit/graph/diff/tensorflow/tables.h"

#include <deque>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::diff {
namespace {

// The name of each table, by the constants and the assets that its initialiser captures.
std::map<std::string, std::string> NamesByCapture(const proto::MetaGraphDef& header) {
  const proto::SavedObjectGraph& objects = header.object_graph_def();
  const auto exists = [&](int id) { return id >= 0 && id < objects.nodes_size(); };
  std::map<std::string, std::string> names;
  const auto add_captures = [&](const std::string& function, const std::string& table) {
    const auto trace = objects.concrete_functions().find(function);
    if (trace == objects.concrete_functions().end()) return;
    for (const int id : trace->second.bound_inputs()) {
      if (!exists(id)) continue;
      const proto::SavedObject& object = objects.nodes(id);
      const int asset = object.has_asset() ? object.asset().asset_file_def_index() : -1;
      if (object.has_constant()) names.try_emplace(object.constant().operation(), table);
      if (asset >= 0 && asset < header.asset_file_def_size())
        names.try_emplace("assets/" + header.asset_file_def(asset).filename(), table);
    }
  };
  constexpr size_t kLongestPath = 200;
  std::vector<bool> seen(objects.nodes_size(), false);
  for (std::deque<std::pair<int, std::string>> pending = {{0, ""}}; !pending.empty();
       pending.pop_front()) {
    const auto [id, path] = pending.front();
    if (!exists(id) || seen[id] || path.size() > kLongestPath) continue;
    seen[id] = true;
    for (const proto::ObjectReference& child : objects.nodes(id).children()) {
      pending.emplace_back(child.node_id(), Cat(path, path.empty() ? "" : ".", child.local_name()));
      if (child.local_name() != "_initialize" || !exists(child.node_id())) continue;
      for (const std::string& function :
           objects.nodes(child.node_id()).function().concrete_functions())
        add_captures(function, path);
    }
  }
  return names;
}

ElementId SourceIn(const NormalForm& form, ElementId id, const std::string& role) {
  for (const Edge edge : form.sources(id)) {
    if (form.role(edge.role).name == role) return edge.other;
  }
  return kNoElement;
}

// Back through identities and casts, and from an argument out to what its first caller passes.
ElementId OriginOf(const NormalForm& form, ElementId id) {
  constexpr int kMostHops = 32;
  for (int hop = 0; hop < kMostHops && id != kNoElement; ++hop) {
    if (form.label(id).meaning.is_identity || form.label(id).op == "Cast") {
      id = SourceIn(form, id, "input 0");
      continue;
    }
    if (form.kind(id) != Kind::kParameter) break;
    std::string place;
    for (const Edge edge : form.users(id)) {
      absl::string_view role = form.role(edge.role).name;
      if (absl::ConsumePrefix(&role, "argument ")) place = Cat("input ", role);
    }
    const ElementId function = form.element(std::exchange(id, kNoElement)).scope;
    for (const Edge edge : form.users(function)) {
      if (id == kNoElement && form.label(edge.other).meaning.is_call)
        id = SourceIn(form, edge.other, place);
    }
  }
  return id;
}

}  // namespace

std::vector<Table> FindTensorFlowTables(const NormalForm& form) {
  const MetaGraph* meta = form.model().MainGraph().value_or(nullptr);
  std::map<std::string, std::string> names;
  if (meta != nullptr) names = NamesByCapture(meta->header());
  std::vector<Table> tables;
  std::map<absl::string_view, Table> saved;
  for (ElementId id = 0; id < form.size(); ++id) {
    absl::string_view name = form.element(id).source_name;
    if (form.kind(id) == Kind::kAsset && names.contains(std::string(name))) {
      tables.push_back({.name = names[std::string(name)], .keys = id});
    } else if (form.kind(id) == Kind::kVariable && absl::ConsumeSuffix(&name, "-keys")) {
      saved[name].keys = id;
    } else if (form.kind(id) == Kind::kVariable && absl::ConsumeSuffix(&name, "-values")) {
      saved[name].values = id;
    } else if (form.kind(id) == Kind::kNode && FillsTable({.op = form.label(id).op})) {
      const auto origin = [&](const char* role) {
        return OriginOf(form, SourceIn(form, id, role));
      };
      const ElementId handle = origin("input 0");
      const Table table = {.keys = origin("input 1"), .values = origin("input 2")};
      if (handle == kNoElement || table.keys == kNoElement || table.values == kNoElement) continue;
      const auto named = names.find(form.FullName(table.keys));
      tables.push_back(table);
      tables.back().name =
          named != names.end() ? named->second : std::string(form.element(handle).source_name);
    }
  }
  for (auto& [name, table] : saved) {
    table.name = std::string(name.substr(0, name.find("/.ATTRIBUTES/")));
    if (table.keys != kNoElement && table.values != kNoElement) tables.push_back(table);
  }
  return tables;
}

}  // namespace graphkit::diff
