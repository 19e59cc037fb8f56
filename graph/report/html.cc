// Gathers the data that page/page.js shows. Its types are described there.
#include "graphkit/graph/report/html.h"

#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/report/histogram.h"
#include "graphkit/graph/report/json_document.h"
#include "graphkit/graph/report/picture.h"
#include "graphkit/graph/report/review.h"
#include "graphkit/graph/report/run_lines.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace report {
namespace {

constexpr size_t kMostEntries = 2000;
constexpr size_t kMostMembers = 60;
constexpr size_t kMostWholeBoxes = 5000;
constexpr size_t kMostReasons = 12;
constexpr size_t kMostPoints = 800;
constexpr size_t kLongestValue = 300;

constexpr absl::string_view kHtml =
#include "page.html.inc"
    ;
constexpr absl::string_view kStyle =
#include "page.css.inc"
    ;
constexpr absl::string_view kScript =
#include "page.js.inc"
    ;

Json Value(const std::optional<std::string>& text) {
  return text ? Json(Clipped(*text, kLongestValue)) : Json();
}

Json RowOf(const Difference& d) {
  if (!d.elements || d.elements->total == 1)
    return {d.what, Value(d.elements ? d.elements->worst.a : d.a),
            Value(d.elements ? d.elements->worst.b : d.b)};
  const ElementDifferences& e = *d.elements;
  return {Cat(FormatCount(e.count), " of ", Plural(e.total, "element"),
              e.count == 1 ? ", at " : "; the worst, at ", FormatDims(e.worst.index)),
          Value(e.worst.a), Value(e.worst.b)};
}

Json AttrsOf(const Vertex& vertex) {
  std::map<std::string, std::array<std::optional<std::string>, 2>> attrs;
  for (const int side : {0, 1}) {
    if (vertex.places[side].graph == nullptr) continue;
    const Node& node = vertex.places[side].node();
    attrs[" op"][side] = Printable(node.op);
    if (!node.device.empty()) attrs[" device"][side] = Printable(node.device);
    for (const Attr& attr : node.attrs) {
      const bool is_blob =
          attr.encoded.size() > kLongestValue && IsBlob(StringAttr(node, attr.name).value_or(""));
      attrs[Printable(attr.name)][side] = is_blob ? "opaque data" : FormatAttr(attr);
    }
  }
  Json rows = Json::array();
  for (const auto& [name, values] : attrs)
    rows.push_back({name, Value(values[0]), Value(values[1])});
  return rows;
}

class Page {
 public:
  Page(MergedGraph graph, bool is_diff) : graph_(std::move(graph)) {
    std::optional<Picture> whole = DrawWhole(graph_, kMostWholeBoxes);
    data_["hasScopes"] = whole.has_value();
    picture_ = whole ? *std::move(whole) : Collapse(graph_, is_diff);
    data_["isDiff"] = is_diff;
    for (const char* list : {"remarks", "entries", "listed", "boxes", "arrows"})
      data_[list] = Json::array();
  }

  void Describe(const Summary& summary) {
    data_["title"] = summary.name;
    data_["headline"] =
        Cat(summary.format.kind, ": ", Plural(summary.nodes, "node"), ", ",
            Plural(summary.functions, "function"), ", ",
            FormatBytes(AddSizes(summary.constants.bytes, summary.variables.bytes)), " of weights");
    for (const int id : absl::MakeSpan(graph_.order).subspan(0, kMostEntries)) List(EntryOf(id));
    NoteUnlisted(graph_.order.size());
  }

  // The models are those of `review.told`.
  void Describe(const Diff& whole, const Review& review, const Model& a, const Model& b) {
    const Diff& diff = *review.told;
    data_["title"] = Cat(diff.a, " → ", diff.b);
    data_["headline"] = review.headline;
    for (const std::vector<std::string>* remarks : {&review.asides, &whole.notes})
      std::ranges::copy(*remarks, std::back_inserter(data_["remarks"]));
    checkpoints_ = {a.OpenCheckpoint().value_or(std::nullopt),
                    b.OpenCheckpoint().value_or(std::nullopt)};
    for (int id = 0; id < std::ssize(graph_.vertices); ++id) {
      if (graph_.vertices[id].change != nullptr && graph_.vertices[id].change->part == Part::kNode)
        vertex_of_[graph_.vertices[id].change] = id;
    }
    for (const int id : graph_.order) vertex_of_[graph_.vertices[id].change] = id;
    if (whole.run) AddRun(whole);
    for (const Review::Entry& layer : absl::MakeSpan(review.entries).subspan(0, kMostEntries))
      AddLayer(diff, layer);
    review.entries.empty() ? ListByNode(diff) : NoteUnlisted(review.entries.size());
    // What is drawn has its details, even if no layer lists it.
    for (const Box& box : picture_.boxes) {
      if (box.vertex >= 0 && graph_.vertices[box.vertex].change != nullptr)
        EntryOf(*graph_.vertices[box.vertex].change);
    }
  }

  std::string Render() && {
    for (const Box& box : picture_.boxes) {
      const Json entry = box.vertex >= 0 ? Json(EntryOf(box.vertex)) : Json(-1);
      data_["boxes"].push_back({{"title", box.title},
                                {"subtitle", box.subtitle},
                                {"state", NameOf(box.state)},
                                {"cause", box.is_cause},
                                {"entry", entry}});
    }
    for (const Arrow& arrow : picture_.arrows)
      data_["arrows"].push_back({arrow.from, arrow.to, NameOf(arrow.state)});
    // Without a "<", nothing in the data can end its element.
    const std::string data = absl::StrReplaceAll(
        data_.dump(-1, ' ', true, Json::error_handler_t::replace), {{"<", "\\u003c"}});
    return absl::StrReplaceAll(
        kHtml, {{"/*STYLE*/", kStyle}, {"/*DATA*/", data}, {"/*SCRIPT*/", kScript}});
  }

 private:
  void NoteUnlisted(size_t count) {
    if (count > kMostEntries)
      data_["remarks"].push_back(Cat("Only the first ", FormatCount(kMostEntries), " of ",
                                     FormatCount(static_cast<int64_t>(count)),
                                     " items are listed."));
  }

  size_t NewEntry(const std::string& name, const std::string& kind, State state) {
    data_["entries"].push_back({{"name", name},
                                {"kind", kind},
                                {"state", NameOf(state)},
                                {"boxes", Json::array()},
                                {"differences", Json::array()},
                                {"attrs", Json::array()}});
    return data_["entries"].size() - 1;
  }

  size_t EntryOf(int id) {
    if (const auto found = entry_of_.find(id); found != entry_of_.end()) return found->second;
    const Vertex& vertex = graph_.vertices[id];
    const size_t position = NewEntry(Printable(vertex.place().node().name),
                                     Printable(vertex.place().node().op), vertex.state);
    Json& entry = data_["entries"][position];
    entry["attrs"] = AttrsOf(vertex);
    if (picture_.box_of[id] >= 0) entry["boxes"].push_back(picture_.box_of[id]);
    if (const Function* function = vertex.place().function)
      entry["scope"] = "in " + Printable(function->name);
    return entry_of_[id] = position;
  }

  // `id` is -1 if there is no vertex for it.
  size_t EntryFor(int id, Part part, const std::string& name, State state) {
    return id >= 0 ? EntryOf(id) : NewEntry(ShortName(name), NounOf(part), state);
  }

  Json& List(size_t entry) {
    if (listed_.insert(entry).second) data_["listed"].push_back(entry);
    return data_["entries"][entry];
  }

  void ListByNode(const Diff& diff) {
    for (const Change& change : absl::MakeSpan(diff.changes).subspan(0, kMostEntries))
      List(EntryOf(change));
    for (const Rename& rename :
         absl::MakeSpan(diff.renames)
             .subspan(0, kMostEntries - std::min(kMostEntries, diff.changes.size()))) {
      const int id = rename.part == Part::kNode ? graph_.Find(1, rename.b) : -1;
      List(EntryFor(id, rename.part, rename.b, State::kRenamed))["differences"].push_back(
          {"name", ShortName(rename.a), ShortName(rename.b)});
    }
    NoteUnlisted(diff.changes.size() + diff.renames.size());
  }

  // Of its changes, those that are drawn stand for their copies in other traces.
  void AddLayer(const Diff& diff, const Review::Entry& layer) {
    std::vector<const Change*> members;
    Json boxes = Json::array();
    for (const size_t i : layer.changes) {
      const auto vertex = vertex_of_.find(&diff.changes[i]);
      if (vertex == vertex_of_.end() || picture_.box_of[vertex->second] < 0) continue;
      members.push_back(&diff.changes[i]);
      boxes.push_back(picture_.box_of[vertex->second]);
    }
    if (members.empty() || layer.kind == Review::Entry::Kind::kWeights) {
      members.clear();
      for (const size_t i : layer.changes) members.push_back(&diff.changes[i]);
    }
    Json entries = Json::array();
    for (const Change* change : absl::MakeSpan(members).subspan(0, kMostMembers))
      entries.push_back(EntryOf(*change));
    for (size_t i = 0; layer.kind == Review::Entry::Kind::kWeights && i < entries.size(); ++i)
      data_["entries"][entries[i].get<size_t>()]["facts"] =
          ReviewChanges(diff, {layer.changes[i]})[0].facts;
    List(NewEntry(layer.name, "", StateOf(Change{.type = layer.type})))
        .update({{"facts", layer.facts},
                 {"scope", absl::StrJoin(layer.remarks, ", ")},
                 {"boxes", boxes},
                 {"members", entries},
                 {"unlisted", members.size() - entries.size()},
                 {"opens", layer.kind == Review::Entry::Kind::kLayer}});
  }

  absl::StatusOr<StoredTensor> WeightsOf(const Change& change, int id, int side) const {
    if (change.part == Part::kVariable && checkpoints_[side])
      return checkpoints_[side]->Read(side == 0 ? change.a : change.b);
    const Place* place = id >= 0 ? &graph_.vertices[id].places[side] : nullptr;
    return place != nullptr && place->graph != nullptr
               ? TensorAttr(*place->graph, place->node(), "value")
               : NotFound("there are no weights");
  }

  size_t EntryOf(const Change& change) {
    if (const auto found = entry_of_change_.find(&change); found != entry_of_change_.end())
      return found->second;
    const int id = vertex_of_.contains(&change) ? vertex_of_[&change] : -1;
    const size_t position =
        EntryFor(id, change.part, change.b.empty() ? change.a : change.b, StateOf(change));
    AddDetails(change, id, data_["entries"][position]);
    return entry_of_change_[&change] = position;
  }

  void AddDetails(const Change& change, int id, Json& entry) const {
    entry["breaks"] = change.breaks_callers;
    if (change.part == Part::kVariable)
      entry.update({{"name", RealName(change)}, {"scope", PairName(change.a, change.b)}});
    for (const Difference& difference : change.differences)
      entry["differences"].push_back(RowOf(difference));
    if (std::ranges::none_of(change.differences, [](const Difference& d) {
          return d.elements && d.elements->total > 1;
        }))
      return;
    const absl::StatusOr<StoredTensor> a = WeightsOf(change, id, 0);
    const absl::StatusOr<StoredTensor> b = WeightsOf(change, id, 1);
    if (const auto histogram = a.ok() && b.ok() ? DifferencesBetween(*a, *b) : std::nullopt)
      entry["histogram"] = {{"limit", histogram->limit}, {"counts", histogram->counts}};
  }

  void AddRun(const Diff& diff) {
    const RunDiff& run = *diff.run;
    Json json = {{"agrees", run.outputs_agree},
                 {"headline", Headline(run)},
                 {"lines", Json::array()},
                 {"points", Json::array()}};
    for (const auto& [kind, text, detail] : RunLines(diff, /*all=*/false)) {
      (kind == RunLine::Kind::kWarning ? data_["remarks"] : json["lines"])
          .push_back(detail.empty() ? text : Cat(text, ": ", detail));
    }
    for (int number = 1;
         const RunDiff::Cause& cause : absl::MakeSpan(run.causes).subspan(0, kMostEntries)) {
      const int id = graph_.Find(1, cause.b);
      Json& entry = List(
          EntryFor(id >= 0 ? id : std::max(graph_.Find(1, cause.name), graph_.Find(1, cause.a)),
                   Part::kNode, cause.name, State::kSame));
      entry["name"] = CauseName(cause);
      entry["cause"] = Cat("Cause ", number++, ": ", OwnError(cause));
      for (const std::string& hint : cause.hints) entry["reasons"].push_back({"Hint", hint, hint});
      for (const auto& [side, steps] : {std::pair{"A", &cause.steps_a}, {"B", &cause.steps_b}}) {
        for (const std::string& step : *steps) entry["reasons"].push_back({side, step, step});
      }
      const std::vector<Review::Entry> reasons = ReviewChanges(diff, cause.changes);
      for (const Review::Entry& reason : absl::MakeSpan(reasons).subspan(0, kMostReasons))
        entry["reasons"].push_back({reason.name, FactsOf(reason), FactsOf(reason)});
    }
    json["layers"] = Json::array();
    for (const RunDiff::Layer& layer : absl::MakeSpan(run.layers).subspan(0, kMostEntries)) {
      constexpr double kExact = 200;
      const auto bounded = [&](double snr) { return std::clamp(snr, -kExact, kExact); };
      json["layers"].push_back({Printable(layer.name), bounded(layer.total_snr),
                                bounded(layer.own_snr.value_or(kExact)), layer.clipped});
    }
    // Of each stretch, the point that adds most.
    const size_t step = run.points.size() / kMostPoints + 1;
    for (size_t i = 0; i < run.points.size(); i += step) {
      const auto point =
          std::ranges::max(absl::MakeSpan(run.points).subspan(i, step), {}, &RunDiff::Point::own);
      constexpr double kOffTheScale = 1e3;
      json["points"].push_back({Printable(point.a), std::min(point.total, kOffTheScale),
                                std::min(point.own, kOffTheScale)});
    }
    data_["run"] = std::move(json);
  }

  const MergedGraph graph_;
  Picture picture_;
  Json data_;
  std::map<int, size_t> entry_of_;
  std::map<const Change*, size_t> entry_of_change_;
  std::set<size_t> listed_;
  absl::flat_hash_map<const Change*, int> vertex_of_;
  std::array<std::optional<Checkpoint>, 2> checkpoints_;
};

// The models that have the nodes which a diff names.
std::array<Model, 2> ModelsOf(const Diff& diff, const Model& a, const Model& b) {
  if (diff.context == nullptr || diff.context->views.empty()) return {a, b};
  return {diff.context->views[0], diff.context->views[1]};
}

}  // namespace
}  // namespace report

using report::MergedGraph;

absl::StatusOr<std::string> ToHtml(const Diff& diff, const Model& a, const Model& b,
                                   const HtmlOptions& /*options*/) {
  const Review review = MakeReview(diff);
  const auto [from, to] = report::ModelsOf(*review.told, a, b);
  GRAPHKIT_ASSIGN_OR_RETURN(MergedGraph graph, MergedGraph::Of(*review.told, from, to));
  report::Page page(std::move(graph), /*is_diff=*/true);
  page.Describe(diff, review, from, to);
  return std::move(page).Render();
}

absl::StatusOr<std::string> ToHtml(const Model& model, const HtmlOptions& /*options*/) {
  GRAPHKIT_ASSIGN_OR_RETURN(MergedGraph graph, MergedGraph::Of(model));
  GRAPHKIT_ASSIGN_OR_RETURN(const Summary summary, Summarize(model));
  report::Page page(std::move(graph), /*is_diff=*/false);
  page.Describe(summary);
  return std::move(page).Render();
}

absl::StatusOr<std::string> ToDot(const Diff& diff, const Model& a, const Model& b) {
  const auto [from, to] = report::ModelsOf(diff, a, b);
  GRAPHKIT_ASSIGN_OR_RETURN(const MergedGraph graph, MergedGraph::Of(diff, from, to));
  return ToDot(Collapse(graph, /*is_diff=*/true));
}

absl::StatusOr<std::string> ToDot(const Model& model) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MergedGraph graph, MergedGraph::Of(model));
  return ToDot(Collapse(graph, /*is_diff=*/false));
}

}  // namespace graphkit
