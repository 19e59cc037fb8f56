#include "graphkit/graph/diff/classify/annotate.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/diff/classify/entries.h"
#include "graphkit/graph/diff/classify/layers.h"
#include "graphkit/graph/diff/classify/wiring.h"

namespace graphkit::diff {
namespace {

using internal::ChangeContext;
using internal::Subject;

// The tensor that a constant or a variable holds, or null.
const Property* TensorOf(const Label& label) {
  const Property* value = label.Find("value");
  return value != nullptr && (value->type == Property::Type::kTensor ||
                              value->type == Property::Type::kVariable)
             ? value
             : nullptr;
}

// A variable of a checkpoint, or a node of the main graph that stands for one or holds weights.
bool IsStored(const NormalForm& form, ElementId id) {
  const Label& label = form.label(id);
  const Property* value = TensorOf(label);
  if (label.kind == Kind::kVariable) return value != nullptr;
  return form.element(id).scope == kNoElement && !IsPlumbing(form, id) &&
         (label.meaning.is_variable ||
          (value != nullptr && (value->is_weight || value->type == Property::Type::kVariable)));
}

// A placeholder that a signature names, and so describes a second time.
bool IsInSignature(const NormalForm& form, ElementId id) {
  return form.label(id).meaning.must_be_fed && std::ranges::any_of(form.users(id), [&](Edge edge) {
           return form.kind(edge.other) == Kind::kSignature;
         });
}

bool RunsFunction(const NormalForm& form, ElementId id) {
  return std::ranges::any_of(form.sources(id),
                             [&](Edge edge) { return form.kind(edge.other) == Kind::kFunction; });
}

class Annotator {
 public:
  Annotator(Comparison& comparison, const Matching& matching)
      : comparison_(comparison),
        matching_(matching),
        rewiring_(comparison, matching),
        naming_side_(form(kA).checkpoint() && !form(kB).checkpoint() ? kA : kB) {}

  ChangeContext Describe(const Change& change, ChangedElements ids) {
    const Side side = ids[kB] != kNoElement ? kB : kA;
    const ElementId id = ids[side];
    ChangeContext context;
    if (change.type == Change::Type::kChanged) AddTellingDifferences(change, ids, context);
    if (DescribeTable(side, ids, context)) return context;
    if (IsInSignature(form(side), id)) {
      context.is_implied = change.type != Change::Type::kChanged || OnlyDescribesInputs(change);
      return context;
    }
    if (IsStored(form(side), id) && (ids[kA] == kNoElement || IsStored(form(kA), ids[kA]))) {
      const Side naming = ids[naming_side_] != kNoElement ? naming_side_ : side;
      DescribeStored(naming, ids[naming], context);
    } else if (form(side).kind(id) == Kind::kNode) {
      DescribeNode(side, ids, context);
    }
    if (change.type == Change::Type::kChanged && context.subject != Subject::kComputation)
      context.entries = EditOfLists(ids);
    const bool is_paired = change.type == Change::Type::kChanged;
    const bool op_changed = is_paired && form(kA).label(ids[kA]).op != form(kB).label(ids[kB]).op;
    context.is_implied = is_paired ? context.differences.empty() && !op_changed
                                   : context.subject == Subject::kPlumbing &&
                                         (change.part != Part::kSignature ||
                                          absl::StartsWith(form(side).element(id).name, "__"));
    return context;
  }

  std::vector<std::string> Weights() {
    std::vector<std::string> weights;
    for (ElementId id = 0; id < form(naming_side_).size(); ++id) {
      if (!IsStored(form(naming_side_), id)) continue;
      ChangeContext context;
      DescribeStored(naming_side_, id, context);
      if (context.subject == Subject::kWeight)
        weights.push_back(context.layer.empty() ? context.name
                                                : Cat(context.layer, "/", context.name));
    }
    return weights;
  }

  std::vector<std::pair<std::string, std::string>> RenamedLayers() {
    std::vector<std::pair<std::string, std::string>> renamed;
    absl::flat_hash_set<std::pair<std::string, std::string>> seen;
    for (ElementId b = 0; b < form(kB).size(); ++b) {
      const ElementId a = matching_.partner(kB, b);
      if (a == kNoElement || form(kA).name_hash(a) == form(kB).name_hash(b) ||
          IsPlumbing(form(kB), b) || form(kB).label(b).meaning.is_constant ||
          form(kA).label(a).op != form(kB).label(b).op)
        continue;
      std::pair names(layers().LayerOf(kA, a), layers().LayerOf(kB, b));
      if (names.first != names.second && seen.insert(names).second)
        renamed.push_back(std::move(names));
    }
    return renamed;
  }

 private:
  const NormalForm& form(Side side) const { return comparison_.form(side); }
  Layers& layers() { return layers_ ? *layers_ : layers_.emplace(comparison_, matching_); }

  bool OnlyDescribesInputs(const Change& change) const {
    return std::ranges::all_of(change.differences, [&](const Difference& difference) {
      return form(kB).dialect().DescribesInputs(difference.what);
    });
  }

  void AddTellingDifferences(const Change& change, ChangedElements ids, ChangeContext& context) {
    const auto [a, b] = ids;
    if (form(kA).label(a).op != form(kB).label(b).op) return;
    const size_t own = comparison_.CompareLabels(a, b).differences.size();
    const bool is_rewired = own < change.differences.size();
    const bool has_other_count = form(kA).sources(a).size() != form(kB).sources(b).size();
    // These repeat the dtypes and shapes of other things.
    const Kind kind = form(kB).kind(b);
    const bool is_echo =
        (kind == Kind::kNode || kind == Kind::kParameter) && IsPlumbing(form(kB), b);
    std::vector<Difference>& telling = context.differences;
    for (const Difference& difference : absl::MakeSpan(change.differences).first(own)) {
      const bool follows = (is_echo || has_other_count || RunsFunction(form(kB), b) ||
                            kind == Kind::kVariableObject) &&
                           form(kB).dialect().DescribesInputs(difference.what);
      if (!follows) telling.push_back(difference);
    }
    // A call that passes more or fewer weights has its others in new places.
    const bool only_passes_on = is_echo || kind == Kind::kFunction;
    context.is_rewired =
        is_rewired && !(only_passes_on && has_other_count) && !rewiring_.IsImplied(a, b);
    if (context.is_rewired)
      AddRewiring(absl::MakeSpan(change.differences).subspan(own), ids, telling);
  }

  // An input that is new or gone is told with its own layer, unless there is nothing else to tell.
  void AddRewiring(absl::Span<const Difference> wiring, ChangedElements ids,
                   std::vector<Difference>& telling) const {
    std::set<absl::string_view> to_unpaired;
    for (const Side side : {kA, kB}) {
      for (const auto [source, role] : form(side).sources(ids[side])) {
        if (matching_.IsFree(side, source)) to_unpaired.insert(form(side).role(role).name);
      }
    }
    const auto is_told = [&](const Difference& difference) {
      return to_unpaired.contains(difference.what);
    };
    const bool has_others = !std::ranges::all_of(wiring, is_told);
    for (Difference difference : wiring) {
      if (has_others && is_told(difference)) continue;
      if (difference.a) difference.a = SeenFrom(kA, ids[kA], *difference.a);
      if (difference.b) difference.b = SeenFrom(kB, ids[kB], *difference.b);
      if (form(kB).label(ids[kB]).meaning.is_marker) difference.what = "from";
      telling.push_back(std::move(difference));
    }
  }

  // Another node's name, without the outer scopes that this one is in too.
  std::string SeenFrom(Side side, ElementId id, absl::string_view name) const {
    const std::string own = form(side).dialect().PlainName(form(side).element(id).name);
    const std::string other = form(side).dialect().PlainName(name);
    const size_t same =
        std::min<size_t>(std::ranges::mismatch(own, other).in1 - own.begin(), other.rfind('/'));
    return same == 0 || !absl::StrContains(other, '/')
               ? other
               : other.substr(other.rfind('/', same - 1) + 1);
  }

  void DescribeStored(Side side, ElementId id, ChangeContext& context) {
    const Label& label = form(side).label(id);
    const Property* value = TensorOf(label);
    const Property* given = label.Find("(name)");
    const bool is_variable = value != nullptr && value->type == Property::Type::kVariable;
    std::string name = form(side).dialect().PlainName(
        given != nullptr ? given->value : form(side).element(id).source_name);
    context.subject =
        is_variable ? form(side).dialect().UseOfVariable(value->value, name) : Subject::kWeight;
    if (label.kind == Kind::kNode && !is_variable && !label.meaning.is_variable) {
      context.layer = layers().LayerOf(side, id);
      if (context.layer == name) context.layer.clear();
      context.name = std::string(absl::StripPrefix(name, context.layer + "/"));
      return;
    }
    const size_t slash = name.rfind('/');
    context.layer = slash == std::string::npos ? "" : BoundedScope(name.substr(0, slash));
    context.name = name.substr(slash + 1);
  }

  void DescribeNode(Side side, ChangedElements ids, ChangeContext& context) {
    Layers::Place place = layers().PlaceOf(side, ids[side]);
    context.trace =
        Cat(place.trace, " ", form(side).dialect().TraceOfNode(form(side).element(ids[side]).name));
    context.layer = std::move(place.layer);
    context.name = std::move(place.name);
    context.old_layer = std::move(place.old_layer);
    context.is_whole_layer = place.is_whole;
    context.is_in_root = place.is_in_root;
    context.is_uncalled = place.is_uncalled;
    for (const Side each : {kA, kB}) {
      const ElementId id = ids[each];
      if (id == kNoElement || IsPlumbing(form(each), id)) continue;
      const bool is_constant = form(each).label(id).meaning.is_constant;
      if (context.subject != Subject::kComputation)
        context.subject = is_constant ? Subject::kConstant : Subject::kComputation;
      const std::string op = is_constant ? "" : Printable(form(each).label(id).op);
      const Idiom* idiom = layers().IdiomOf(each, id);
      context.computes[each] = {.name = idiom != nullptr ? idiom->name : op,
                                .op = op,
                                .instance = idiom != nullptr ? idiom->nodes[0] : -1};
    }
    if (place.is_whole && context.subject == Subject::kComputation)
      context.follows = LayerRead(side, ids[side]);
  }

  // The layer of the first input that both models compute.
  std::string LayerRead(Side side, ElementId id) {
    constexpr int kMostHops = 8;
    for (int hop = 0; hop < kMostHops && !form(side).sources(id).empty(); ++hop) {
      id = form(side).sources(id)[0].other;
      if (IsPlumbing(form(side), id) || matching_.IsFree(side, id)) continue;
      return form(side).label(id).meaning.is_constant ? "" : layers().LayerOf(side, id);
    }
    return "";
  }

  std::optional<Entries> Read(Side side, ElementId keys, ElementId values = kNoElement) const {
    const Label& label = form(side).label(keys);
    if (label.kind == Kind::kAsset) return LinesOf(label.Find("content")->value);
    const auto read = [&](ElementId id) -> absl::StatusOr<StoredTensor> {
      const Property* value = TensorOf(form(side).label(id));
      return value != nullptr ? form(side).ValueOf(*value) : NotFound("it holds no tensor");
    };
    const absl::StatusOr<StoredTensor> from = read(keys);
    if (!from.ok()) return std::nullopt;
    if (values == kNoElement)
      return from->spec.dtype == DType::kString ? EntriesOf(*from, nullptr) : std::nullopt;
    const absl::StatusOr<StoredTensor> to = read(values);
    return to.ok() ? EntriesOf(*from, &*to) : std::nullopt;
  }

  std::string EditOfLists(ChangedElements ids) const {
    const Property* value = TensorOf(form(kB).label(ids[kB]));
    if (value == nullptr || value->is_weight) return "";
    const std::optional<Entries> a = Read(kA, ids[kA]);
    const std::optional<Entries> b = a ? Read(kB, ids[kB]) : std::nullopt;
    return b ? DescribeEdit(*a, *b) : "";
  }

  const Table* TableWith(Side side, ElementId id) {
    if (!tables_[side]) {
      tables_[side].emplace();
      for (const Table& table : form(side).dialect().FindTables(form(side))) {
        for (const ElementId part : {table.keys, table.values})
          tables_[side]->try_emplace(part, table);
      }
    }
    const auto found = tables_[side]->find(id);
    return id != kNoElement && found != tables_[side]->end() ? &found->second : nullptr;
  }

  // The change to a table's keys and that to its values get the same words.
  bool DescribeTable(Side side, ChangedElements ids, ChangeContext& context) {
    const Label& label = form(side).label(ids[side]);
    const Property* value = TensorOf(label);
    if (label.kind != Kind::kAsset && (value == nullptr || value->is_weight)) return false;
    const std::array tables = {TableWith(kA, ids[kA]), TableWith(kB, ids[kB])};
    if (label.kind != Kind::kAsset && tables[side] == nullptr) return false;
    context.subject = Subject::kEntries;
    context.layer = tables[side] != nullptr ? tables[side]->name : "";
    if (label.kind == Kind::kAsset) context.name = std::string(label.op);
    std::array<std::optional<Entries>, 2> entries;
    for (const Side each : {kA, kB}) {
      if (ids[each] == kNoElement) continue;
      entries[each] = tables[each] != nullptr ? Read(each, tables[each]->keys, tables[each]->values)
                                              : Read(each, ids[each]);
    }
    if (entries[kA] && entries[kB]) {
      context.entries = DescribeEdit(*entries[kA], *entries[kB]);
    } else if (entries[side] && (ids[kA] == kNoElement || ids[kB] == kNoElement)) {
      const int64_t count = std::ssize(entries[side]->keys);
      context.entries = Cat(FormatCount(count), count == 1 ? " entry" : " entries");
    }
    return true;
  }

  Comparison& comparison_;
  const Matching& matching_;
  Rewiring rewiring_;
  const Side naming_side_;  // Freezing loses the names of weights.
  // These are made only if a change needs them.
  std::optional<Layers> layers_;
  std::array<std::optional<std::map<ElementId, Table>>, 2> tables_;
};

}  // namespace

internal::DiffContext Annotate(Comparison& comparison, const Matching& matching,
                               absl::Span<const ChangedElements> elements, Diff& diff) {
  Annotator annotator(comparison, matching);
  bool has_weights = false;
  for (size_t i = 0; Change & change : diff.changes) {
    change.context =
        std::make_shared<const ChangeContext>(annotator.Describe(change, elements[i++]));
    has_weights |= change.context->subject == Subject::kWeight;
  }
  internal::DiffContext context;
  if (has_weights) context.weights = annotator.Weights();
  if (!diff.renames.empty()) context.renamed_layers = annotator.RenamedLayers();
  return context;
}

}  // namespace graphkit::diff
