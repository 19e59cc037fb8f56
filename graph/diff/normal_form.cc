#include "graphkit/graph/diff/normal_form.h"

#include <numeric>

namespace graphkit::diff {

NormalForm::NormalForm(Model model) : model_(std::move(model)) { InternRole("member"); }

std::string NormalForm::FullName(ElementId id) const {
  std::string name(element(id).source_name);
  for (ElementId scope = element(id).scope; scope != kNoElement; scope = element(scope).scope) {
    name = Cat(element(scope).source_name, "/", name);
  }
  return name;
}

absl::StatusOr<Constant> NormalForm::ValueOf(const Property& property) const {
  if (property.type == Property::Type::kVariable && checkpoint_)
    return checkpoint_->Read(std::string(property.value));
  return Constant::Decode({.view = property.value});
}

void NormalForm::Reserve(size_t more_elements) {
  const size_t needed = elements_.size() + more_elements;
  if (needed > elements_.capacity())
    elements_.reserve(std::max(needed + needed / 16, 2 * elements_.size()));
}

LabelId NormalForm::AddLabel(Label label) {
  label.Seal();
  labels_.push_back(std::move(label));
  return static_cast<LabelId>(labels_.size() - 1);
}

ElementId NormalForm::Add(const Element& element) {
  const ElementId id = size();
  elements_.push_back(element);
  if (element.scope != kNoElement) Connect(element.scope, id, kMember);
  return id;
}

RoleId NormalForm::InternRole(absl::string_view name, absl::string_view port) {
  const auto [found, is_new] =
      role_ids_.try_emplace(std::pair<std::string, std::string>(name, port), role_count());
  if (is_new)
    roles_.push_back({std::string(name), std::string(port), Digest::Of(name).low,
                      Digest::Of(name).Then(port).low});
  return found->second;
}

RoleId NormalForm::FindRole(const Role& role) const {
  const auto found = role_ids_.find({role.name, role.port});
  return found == role_ids_.end() ? -1 : found->second;
}

void NormalForm::Finish() {
  sources_.Build(size(), connections_, false);
  users_.Build(size(), connections_, true);
  connections_ = std::vector<Connection>();
  name_hashes_.resize(size());
  for (ElementId id = 0; id < size(); ++id) {
    const ElementId scope = element(id).scope;
    name_hashes_[id] =
        Mix(Mix(scope == kNoElement ? 0 : name_hashes_[scope], static_cast<uint64_t>(kind(id))),
            Digest::Of(element(id).name).low);
  }
}

void NormalForm::Adjacency::Build(ElementId size, absl::Span<const Connection> connections,
                                  bool reversed) {
  // A counting sort, in which each start is first its element's cursor.
  starts_.assign(size + 2, 0);
  for (const auto& [from, edge] : connections) ++starts_[(reversed ? edge.other : from) + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  edges_.resize(connections.size());
  for (const auto& [from, edge] : connections) {
    edges_[starts_[(reversed ? edge.other : from) + 1]++] = reversed ? Edge{from, edge.role} : edge;
  }
}

}  // namespace graphkit::diff
