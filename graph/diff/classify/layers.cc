#include "graphkit/graph/diff/classify/layers.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace graphkit::diff {
namespace {

// Walks along chains of identities and of calls end here, even in a cycle.
constexpr int kMostHops = 32;

std::string JoinScopes(absl::string_view outer, absl::string_view inner) {
  return Cat(outer, outer.empty() || inner.empty() ? "" : "/", inner);
}

bool IsSource(const Label& label) { return label.meaning.is_constant || label.meaning.is_variable; }

bool Computes(const NormalForm& form, ElementId id) {
  return !IsPlumbing(form, id) && !IsSource(form.label(id));
}

void AddWithOuterScopes(absl::string_view layer, absl::flat_hash_set<std::string>& scopes) {
  while (scopes.emplace(layer).second && absl::StrContains(layer, '/'))
    layer = layer.substr(0, layer.rfind('/'));
}

}  // namespace

std::string BoundedScope(absl::string_view scope) {
  constexpr size_t kLongest = 512;
  return std::string(scope.size() > kLongest ? scope.substr(0, scope.rfind('/', kLongest)) : scope);
}

bool IsPlumbing(const NormalForm& form, ElementId id) {
  const OpMeaning meaning = form.label(id).meaning;
  // A variable's node stands for the variable only if no checkpoint does.
  const bool is_handle =
      meaning.is_variable && std::ranges::any_of(form.sources(id), [&](Edge edge) {
        return form.kind(edge.other) == Kind::kVariable;
      });
  return form.kind(id) != Kind::kNode || meaning.is_call || meaning.only_waits ||
         meaning.only_reads || meaning.is_identity || meaning.is_identity_of_list || is_handle;
}

Layers::Layers(const Comparison& comparison, const Matching& matching)
    : comparison_(comparison), matching_(matching) {
  for (const Side side : {kA, kB}) {
    idioms_[side] = form(side).dialect().FindIdioms(form(side));
    for (size_t i = 0; i < idioms_[side].size(); ++i) {
      for (const ElementId id : idioms_[side][i].nodes) idiom_of_[side].try_emplace(id, i);
    }
  }
}

const Idiom* Layers::IdiomOf(Side side, ElementId id) const {
  const auto found = idiom_of_[side].find(id);
  return found != idiom_of_[side].end() ? &idioms_[side][found->second] : nullptr;
}

// The node whose name tells this one's layer. A constant goes with the node that uses it, unless it
// has a scope of its own.
ElementId Layers::OwnerOf(Side side, ElementId id) const {
  const NormalForm& of = form(side);
  if (const Idiom* idiom = IdiomOf(side, id)) return idiom->nodes[0];
  ElementId user = id;
  for (int hop = 0; hop < kMostHops && !Computes(of, user) && !of.users(user).empty(); ++hop) {
    const absl::Span<const Edge> users = of.users(user);
    const auto* next = std::ranges::find_if(users, [&](Edge edge) {
      return of.kind(edge.other) == Kind::kNode && !of.label(edge.other).meaning.only_waits;
    });
    if (next == users.end()) break;
    user = next->other;
  }
  if (!IsSource(of.label(id)) || !Computes(of, user)) return id;
  const absl::string_view name = of.element(id).name;
  const absl::string_view users_name = of.element(user).name;
  const bool is_unscoped = !absl::StrContains(name, '/') && absl::StrContains(users_name, '/');
  return is_unscoped || absl::StartsWith(name, Cat(users_name, "/")) ? user : id;
}

ElementId Layers::CallerOf(Side side, ElementId function) const {
  for (const Edge edge : form(side).users(function)) {
    if (form(side).kind(edge.other) == Kind::kNode) return edge.other;
  }
  return kNoElement;
}

std::string Layers::ScopeInFunction(Side side, ElementId id) const {
  return form(side).dialect().ScopeOfNode(form(side).element(OwnerOf(side, id)).name);
}

std::string Layers::LayerOf(Side side, ElementId id) const {
  const NormalForm& of = form(side);
  std::string layer = ScopeInFunction(side, id);
  ElementId outermost = id;
  // A function that only one model has is told as a part of its caller.
  for (int hop = 0; hop < kMostHops; ++hop) {
    const ElementId function = of.element(outermost).scope;
    if (function == kNoElement || of.kind(function) != Kind::kFunction) break;
    const ElementId caller =
        matching_.IsFree(side, function) ? CallerOf(side, function) : kNoElement;
    if (caller == kNoElement) {
      layer = JoinScopes(of.dialect().LayerOfFunction(of.element(function).name), layer);
      break;
    }
    const std::string outer = ScopeInFunction(side, outermost = caller);
    if (!absl::StartsWith(layer, outer + "/")) layer = JoinScopes(outer, layer);
  }
  const bool is_own = layer.empty() || of.label(id).meaning.is_marker;
  return BoundedScope(is_own ? of.dialect().PlainName(of.element(OwnerOf(side, id)).name) : layer);
}

std::vector<ElementId> Layers::NodesIn(Side side, ElementId scope) const {
  std::vector<ElementId> nodes;
  if (scope != kNoElement) {
    for (const Edge edge : form(side).sources(scope)) {
      if (edge.role == NormalForm::kMember) nodes.push_back(edge.other);
    }
  }
  for (ElementId id = 0; scope == kNoElement && id < form(side).size(); ++id) {
    if (form(side).element(id).scope == kNoElement) nodes.push_back(id);
  }
  std::erase_if(nodes, [&](ElementId id) { return form(side).kind(id) != Kind::kNode; });
  return nodes;
}

bool Layers::IsKept(Side side, ElementId id) const {
  const NormalForm& other = form(side == kA ? kB : kA);
  const ElementId partner = matching_.partner(side, id);
  return partner != kNoElement && Computes(form(side), id) &&
         form(side).name_hash(id) == other.name_hash(partner) &&
         form(side).label(id).op == other.label(partner).op;
}

const Layers::Survey& Layers::SurveyOf(ElementId scope_in_b) {
  const auto [entry, is_new] = surveys_.try_emplace(scope_in_b);
  Survey& survey = entry->second;
  if (!is_new) return survey;

  std::array<std::vector<std::pair<ElementId, std::string>>, 2> layers;
  for (const Side side : {kA, kB}) {
    const ElementId scope =
        side == kA && scope_in_b != kNoElement ? matching_.partner(kB, scope_in_b) : scope_in_b;
    std::set<std::string> roots;
    absl::string_view last_kept;
    for (const ElementId id : NodesIn(side, scope)) {
      // A node without a scope is its own layer, and so needs no survey.
      if (!absl::StrContains(form(side).element(id).name, '/') && scope == kNoElement) continue;
      // A run of unchanged nodes in one scope says no more than its first.
      const absl::string_view name = form(side).element(id).name;
      const bool is_kept = IsKept(side, id);
      const absl::string_view folder = name.substr(0, name.rfind('/') + 1);
      if (is_kept && !folder.empty() && folder == last_kept) continue;
      if (is_kept) last_kept = folder;
      const std::string& layer = layers[side].emplace_back(id, LayerOf(side, id)).second;
      if (Computes(form(side), id) && roots.size() < 2 && !ScopeInFunction(side, id).empty())
        roots.insert(layer.substr(0, layer.find('/')));
    }
    if (roots.size() == 1 &&
        (scope == kNoElement ||
         form(side).dialect().LayerOfFunction(form(side).element(scope).name).empty()))
      survey.roots[side] = *roots.begin();
  }
  const auto link = [&](const std::string& a, const std::string& b, bool must_be_free) {
    if (must_be_free && (survey.partners[kA].contains(a) || survey.partners[kB].contains(b)))
      return;
    survey.partners[kA].try_emplace(a, b);
    survey.partners[kB].try_emplace(b, a);
  };
  // First by nodes that stayed what they were, then by name, and then by any pair of nodes.
  const auto link_pairs = [&](bool is_sure) {
    for (const auto& [a, layer] : layers[kA]) {
      const ElementId b = matching_.partner(kA, a);
      const Label& label = form(kA).label(a);
      if (b == kNoElement || (is_sure && (label.op != form(kB).label(b).op ||
                                          !(Computes(form(kA), a) || label.meaning.is_call))))
        continue;
      if (!is_sure && survey.partners[kA].contains(layer)) continue;
      link(layer, IsKept(kA, a) ? layer : LayerOf(kB, b), /*must_be_free=*/!is_sure);
    }
  };
  link_pairs(true);
  absl::flat_hash_set<absl::string_view> in_b;
  for (const auto& [b, layer] : layers[kB]) in_b.insert(layer);
  for (const auto& [a, layer] : layers[kA]) {
    if (in_b.contains(layer)) link(layer, layer, /*must_be_free=*/true);
  }
  link_pairs(false);
  for (const Side side : {kA, kB}) {
    for (const auto& [layer, partner] : survey.partners[side])
      AddWithOuterScopes(layer, survey.shared_scopes[side]);
  }
  return survey;
}

Layers::Place Layers::PlaceOf(Side side, ElementId id) {
  const NormalForm& of = form(side);
  Place place = {.layer = LayerOf(side, id)};
  const std::string own = of.dialect().PlainName(of.element(id).name);
  const std::string scope = ScopeInFunction(side, id);
  place.name = std::string(absl::StripPrefix(own, scope + "/"));

  if (of.label(id).meaning.is_marker) {
    place.name = place.layer;
    place.is_whole = matching_.IsFree(side, id);
    return place;
  }

  ElementId function = of.element(id).scope;
  for (int hop = 0; function != kNoElement && matching_.IsFree(side, function); ++hop) {
    const ElementId caller = hop < kMostHops ? CallerOf(side, function) : kNoElement;
    if (caller == kNoElement) {
      place.trace = side == kB ? function : ~function - 1;
      place.is_whole = true;
      place.is_uncalled = !of.dialect().LayerOfFunction(of.element(function).name).empty();
      if (!place.is_uncalled) place.layer = std::string(of.element(function).name);
      return place;
    }
    function = of.element(caller).scope;
  }
  place.trace = side == kA && function != kNoElement ? matching_.partner(kA, function) : function;
  if (!absl::StrContains(place.layer, '/') && scope.empty() && of.element(id).scope == kNoElement) {
    const ElementId partner = matching_.partner(side, OwnerOf(side, id));
    place.is_whole = partner == kNoElement;
    if (!place.is_whole && side == kA) place.layer = LayerOf(kB, partner);
    return place;
  }

  const Survey& survey = SurveyOf(place.trace);
  if (const auto partner = survey.partners[side].find(place.layer);
      partner != survey.partners[side].end()) {
    place.old_layer = side == kA ? std::exchange(place.layer, partner->second) : partner->second;
    if (place.old_layer == place.layer) place.old_layer.clear();
    side = kB;
  } else {
    size_t end = 0;
    while (end != std::string::npos &&
           (end == 0 || survey.shared_scopes[side].contains(place.layer.substr(0, end))))
      end = place.layer.find('/', end + 1);
    place.layer = place.layer.substr(0, end);
    place.is_whole = !survey.shared_scopes[side].contains(place.layer);
  }
  place.is_in_root =
      !survey.roots[side].empty() && absl::StartsWith(place.layer, survey.roots[side] + "/");
  return place;
}

}  // namespace graphkit::diff
