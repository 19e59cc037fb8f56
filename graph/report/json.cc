#include "graphkit/graph/report/json.h"

#include <array>

#include "graphkit/graph/report/json_document.h"
#include "graphkit/graph/report/review.h"
#include "graphkit/graph/report/run_lines.h"
#include "graphkit/graph/report/wording.h"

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
                           {"largest", e->largest},
                           {"distance", e->distance},
                           {"norm", e->norm}};
    }
  }
  return list;
}

// By Part. Nodes have a list for each type of change instead.
constexpr std::array kListNames = {"changed_signatures", "",
                                   "changed_functions",  "changed_variables",
                                   "changed_assets",     "changed_metadata"};

void AddChange(const Change& change, Json& json) {
  const char* type = VerbOf(change.type);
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

Json LayersToJson(const Review& review) {
  constexpr std::array kKindNames = {"interface", "layer", "entries", "weights", "rename"};
  Json list = Json::array();
  for (const Review::Entry& entry : review.entries) {
    Json& json = list.emplace_back(Json{{"name", entry.name},
                                        {"kind", kKindNames[static_cast<size_t>(entry.kind)]},
                                        {"change", VerbOf(entry.type)},
                                        {"facts", entry.facts},
                                        {"remarks", entry.remarks},
                                        {"layers", entry.layers},
                                        {"copies", entry.copies},
                                        {"breaks_callers", entry.breaks_callers}});
    if (entry.moved) json.update({{"weights", entry.changes.size()}, {"moved", *entry.moved}});
  }
  return list;
}

// JSON has no infinity, which so becomes null.
Json WithDiscrepancy(Json json, const Discrepancy& d) {
  if (!d.mismatch.empty()) return json["mismatch"] = d.mismatch, json;
  json.update({{"differing", d.outside},
               {"total", d.total},
               {"max_abs_error", d.absolute},
               {"max_rel_error", d.relative},
               {"cosine", d.cosine},
               {"snr", d.snr}});
  return json;
}

Json PairToJson(const std::string& a, const std::string& b, const Spec& spec) {
  Json json = {{"a", a.empty() ? Json() : Json(a)}, {"b", b.empty() ? Json() : Json(b)}};
  json.update(SpecToJson(spec));
  return json;
}

Json WithSignature(Json json, const std::string& signature) {
  if (!signature.empty()) json["signature"] = signature;
  return json;
}

Json InputsToJson(const std::vector<RunDiff::Input>& inputs) {
  Json list = Json::array();
  for (const RunDiff::Input& input : inputs) {
    list.emplace_back(
        WithSignature(PairToJson(input.a, input.b, input.spec), input.signature))["range"] =
        input.range ? Json(*input.range) : Json();
    if (input.is_default) list.back()["default"] = true;
    if (!input.form.empty()) list.back()["form"] = input.form;
    if (!input.rare_values.empty()) list.back()["rare_values"] = input.rare_values;
  }
  return list;
}

Json NamesOf(const std::vector<size_t>& places, const std::vector<Change>& changes) {
  Json names = Json::array();
  for (const size_t i : places) names.push_back(changes[i].a.empty() ? changes[i].b : changes[i].a);
  return names;
}

Json RunToJson(const RunDiff& run, const std::vector<Change>& changes) {
  Json json = {{"outputs_agree", run.outputs_agree},
               {"verdict", run.outputs_agree      ? "agree"
                           : run.outputs_differ() ? "differ"
                                                  : "none"},
               {"rtol", run.rtol},
               {"atol", run.atol},
               {"trials", run.trials},
               {"seed", run.seed},
               {"inputs", InputsToJson(run.inputs)}};
  for (const char* list : {"outputs", "failures", "causes", "layers"}) json[list] = Json::array();
  for (const RunDiff::Output& output : run.outputs)
    json["outputs"].push_back(OutputToJson(run, output));
  for (const auto& [signature, error] : run.failures)
    json["failures"].push_back(WithSignature({{"error", std::string(error.message())}}, signature));
  for (const RunDiff::Cause& cause : run.causes) {
    json["causes"].push_back(WithDiscrepancy({{"a", cause.a},
                                              {"b", cause.b},
                                              {"op", cause.op},
                                              {"name", cause.name},
                                              {"tensor_a", cause.tensor_a},
                                              {"tensor_b", cause.tensor_b},
                                              {"changes", NamesOf(cause.changes, changes)},
                                              {"steps_a", cause.steps_a},
                                              {"steps_b", cause.steps_b},
                                              {"hints", cause.hints}},
                                             cause.discrepancy));
  }
  json["first_divergence"] = run.causes.empty() ? Json() : Json(json["causes"][0]);
  for (const auto& [side, first] :
       {std::pair{"a", run.first_non_finite_a}, {"b", run.first_non_finite_b}})
    json["first_non_finite"][side] =
        first ? Json{{"node", first->node}, {"op", first->op}, {"nan", first->is_nan}} : Json();
  for (const RunDiff::Layer& layer : run.layers) {
    json["layers"].push_back({{"name", layer.name},
                              {"op", layer.op},
                              {"tensor_a", layer.tensor_a},
                              {"tensor_b", layer.tensor_b},
                              {"own_snr", layer.own_snr ? Json(*layer.own_snr) : Json()},
                              {"total_snr", layer.total_snr},
                              {"clipped", layer.clipped}});
  }
  if (run.samples > 0)
    json.update({{"samples", run.samples}, {"differing_samples", run.differing_samples}});
  json["compared_tensors"] = run.points.size();
  json["warnings"] = run.warnings;
  json["never_reached"] = NamesOf(run.never_reached, changes);
  json["without_effect"] = NamesOf(run.without_effect, changes);
  json["unneeded"] = NamesOf(run.unneeded, changes);
  json["tried"] = Json::array();
  for (const RunDiff::Trial& trial : run.tried) {
    json["tried"].push_back(WithSignature(
        {{"harder", trial.is_harder}, {"inputs", InputsToJson(trial.inputs)}}, trial.signature));
    if (!trial.sample.empty()) json["tried"].back()["sample"] = trial.sample;
  }
  return json;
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

Json OutputToJson(const RunDiff& run, const RunDiff::Output& output) {
  Json json = WithDiscrepancy(PairToJson(output.a, output.b, output.spec), output.discrepancy);
  json["agrees"] = output.discrepancy.agrees() && !HasFailed(run, output.signature);
  json["trial"] = output.trial ? Json(*output.trial) : Json();
  if (output.top1) json["top1"] = *output.top1;
  for (const auto& [key, least] : {std::pair{"min_cosine", output.gate.min_cosine},
                                   {"min_snr", output.gate.min_snr},
                                   {"min_top1", output.gate.min_top1}}) {
    if (least) json["gate"][key] = *least;
  }
  if (output.gate) json["gate"]["with_tolerances"] = output.has_tolerances;
  return WithSignature(std::move(json), output.signature);
}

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
  json["layers"] = LayersToJson(MakeReview(diff));
  json["ignored"] = diff.ignored;
  json["ignored_weights"] = diff.ignored_weights;
  json["notes"] = diff.notes;
  if (diff.run) json["run"] = RunToJson(*diff.run, diff.changes);
  return Render(json);
}

std::string ToJson(const Summary& summary) {
  constexpr std::array kKindNames = {"graph_def",  "meta_graph", "saved_model",
                                     "checkpoint", "onnx",       "tflite"};
  Json json = NewDocument();
  json["kind"] = kKindNames[static_cast<size_t>(summary.format.kind)];
  json["encoding"] = ToString(summary.format.encoding);
  json["tensorflow_version"] = summary.tensorflow_version;
  json["producer_version"] = summary.producer_version;
  if (!IsTensorFlow(summary.format.kind)) {
    json["producer"] = summary.producer;
    json["opsets"] = summary.opsets;
    json["metadata"] = summary.metadata;
  }
  json["tags"] = summary.tags;
  json["other_tags"] = summary.other_tags;
  json["nodes"] = summary.nodes;
  json["functions"] = summary.functions;
  json["ops"] = summary.ops;
  json["all_ops"] = summary.all_ops;
  json["served_ops"] = summary.served_ops ? Json(*summary.served_ops) : Json();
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
