#include "graphkit/graph/report/json.h"

#include <array>
#include <cmath>

#include "graphkit/graph/report/json_document.h"

namespace graphkit {
namespace {

Json OrNull(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }

Json ElementToJson(const ElementDifferences::Element& element) {
  return {{"index", std::vector(element.index.begin(), element.index.end())},
          {"a", element.a},
          {"b", element.b}};
}

Json DifferencesToJson(const std::vector<Difference>& differences) {
  Json list = Json::array();
  for (const Difference& difference : differences) {
    Json& entry = list.emplace_back(
        Json{{"what", difference.what}, {"a", OrNull(difference.a)}, {"b", OrNull(difference.b)}});
    if (const auto& e = difference.elements) {
      entry["elements"] = {{"count", e->count},
                           {"total", e->total},
                           {"first", ElementToJson(e->first)},
                           {"worst", ElementToJson(e->worst)},
                           {"largest", std::isfinite(e->largest) ? Json(e->largest) : Json()}};
    }
  }
  return list;
}

constexpr std::array kTypeNames = {"changed", "added", "removed"};
// By Part. Nodes have a list for each type of change instead.
constexpr std::array kListNames = {"changed_signatures", "",
                                   "changed_functions",  "changed_variables",
                                   "changed_assets",     "changed_metadata"};

void AddChange(const Change& change, Json& json) {
  const char* type = kTypeNames[static_cast<size_t>(change.type)];
  const bool in_a = change.type != Change::Type::kAdded;
  Json entry = Json::object();
  if (change.part != Part::kNode) entry = {{"key", in_a ? change.a : change.b}, {"change", type}};
  if (in_a) entry["a"] = change.a;
  if (change.type != Change::Type::kRemoved) entry["b"] = change.b;
  if (!change.detail.empty() || change.part == Part::kNode)
    entry[change.part == Part::kNode ? "op" : "detail"] = change.detail;
  if (change.type == Change::Type::kChanged)
    entry["differences"] = DifferencesToJson(change.differences);
  entry["breaks_callers"] = change.breaks_callers;
  json[change.part == Part::kNode ? type : kListNames[static_cast<size_t>(change.part)]].push_back(
      std::move(entry));
}

Json TensorsToJson(const std::map<std::string, NamedTensor>& tensors) {
  Json json = Json::object();
  for (const auto& [key, tensor] : tensors)
    (json[key] = SpecToJson(tensor.spec))["name"] = tensor.name;
  return json;
}

Json SizeToJson(const Summary::Tensors& tensors) {
  return {{"count", tensors.count}, {"elements", tensors.elements}, {"bytes", tensors.bytes}};
}

}  // namespace

Json NewDocument() { return {{"schema", 1}}; }

Json SpecToJson(const Spec& spec) {
  Json shape = spec.shape.has_rank() ? Json::array() : Json();
  for (const int64_t size : spec.shape.dims()) shape.push_back(size < 0 ? Json() : Json(size));
  return {{"dtype", ToString(spec.dtype)}, {"shape", shape}};
}

std::string Render(const Json& document) {
  return document.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string ToJson(const Diff& diff) {
  Json json = NewDocument();
  json["equal"] = diff.equal();
  json["a"] = diff.a;
  json["b"] = diff.b;
  for (const char* list :
       {"changed", "added", "removed", "renamed", "changed_signatures", "changed_functions",
        "renamed_functions", "changed_variables", "renamed_variables", "changed_assets",
        "changed_metadata", "renamed_metadata"}) {
    json[list] = Json::array();
  }
  for (const Change& change : diff.changes) AddChange(change, json);
  for (const Rename& rename : diff.renames) {
    const char* list = rename.part == Part::kNode       ? "renamed"
                       : rename.part == Part::kFunction ? "renamed_functions"
                       : rename.part == Part::kVariable ? "renamed_variables"
                                                        : "renamed_metadata";
    json[list].push_back(
        {{"a", rename.a}, {"b", rename.b}, {"breaks_callers", rename.breaks_callers}});
  }
  json["ignored"] = diff.ignored;
  json["ignored_weights"] = diff.ignored_weights;
  json["notes"] = diff.notes;
  return Render(json);
}

std::string ToJson(const Summary& summary) {
  constexpr std::array kKindNames = {"graph_def", "meta_graph", "saved_model", "checkpoint"};
  Json json = NewDocument();
  json["kind"] = kKindNames[static_cast<size_t>(summary.format.kind)];
  json["encoding"] = ToString(summary.format.encoding);
  json["tensorflow_version"] = summary.tensorflow_version;
  json["producer_version"] = summary.producer_version;
  json["tags"] = summary.tags;
  json["other_tags"] = summary.other_tags;
  json["nodes"] = summary.nodes;
  json["functions"] = summary.functions;
  json["ops"] = summary.ops;
  json["all_ops"] = summary.all_ops;
  json["inputs"] = Json::array();
  for (const NamedTensor& input : summary.inputs)
    json["inputs"].emplace_back(SpecToJson(input.spec))["name"] = input.name;
  json["outputs"] = Json::array();
  for (const Summary::Output& output : summary.outputs) {
    Json& entry =
        json["outputs"].emplace_back(output.spec ? SpecToJson(*output.spec) : Json::object());
    entry["name"] = output.name;
    entry["op"] = output.op;
  }
  json["signatures"] = Json::object();
  for (const auto& [key, signature] : summary.signatures) {
    json["signatures"][key] = {{"method", signature.method},
                               {"inputs", TensorsToJson(signature.inputs)},
                               {"outputs", TensorsToJson(signature.outputs)}};
  }
  json["constants"] = SizeToJson(summary.constants);
  json["variables"] = SizeToJson(summary.variables);
  json["parameter_bytes"] = AddSizes(summary.constants.bytes, summary.variables.bytes);
  json["checkpoint"] = Json::array();
  for (const auto& [key, spec] : summary.checkpoint)
    json["checkpoint"].emplace_back(SpecToJson(spec))["key"] = key;
  return Render(json);
}

std::string ToJson(const NodeSummary& node) {
  Json json = NewDocument();
  json["name"] = node.name;
  json["op"] = node.op;
  json["device"] = node.device;
  json["inputs"] = node.inputs;
  json["outputs"] = Json::array();
  for (const Spec& spec : node.outputs) json["outputs"].push_back(SpecToJson(spec));
  json["attrs"] = node.attrs;
  json["consumers"] = node.consumers;
  return Render(json);
}

}  // namespace graphkit
