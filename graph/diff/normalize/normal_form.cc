#include "graphkit/graph/diff/normalize/normal_form.h"

#include <numeric>

#include "graphkit/kernels/base/locality.h"

namespace graphkit::diff {

NormalForm::NormalForm(Model model, std::unique_ptr<Dialect> dialect)
    : model_(std::move(model)), dialect_(std::move(dialect)) {
  InternRole("member");
}

std::string NormalForm::FullName(ElementId id) const {
  std::string name(element(id).source_name);
  for (ElementId scope = element(id).scope; scope != kNoElement; scope = element(scope).scope) {
    name = Cat(element(scope).source_name, "/", name);
  }
  return name;
}

absl::string_view NormalForm::TensorNames(ElementId id) const {
  const auto found = tensor_names_.find(id);
  return found != tensor_names_.end() ? found->second : element(id).name;
}

absl::StatusOr<StoredTensor> NormalForm::ValueOf(const Property& property) const {
  if (property.type != Property::Type::kVariable || !checkpoint_)
    return StoredTensor::Decode({.view = property.value}, property.elements);
  const std::string key(property.value);
  if (const auto kept = variables_.find(key); kept != variables_.end()) return kept->second;
  absl::StatusOr<StoredTensor> value = checkpoint_->Read(key);
  // Normalising has failed already, unless weights are ignored.
  if (property.is_weight && absl::IsNotFound(value.status()))
    return StoredTensor{.spec = checkpoint_->tensors().at(key)};
  return value;
}

void NormalForm::Reserve(size_t more_elements) {
  const size_t needed = elements_.size() + more_elements;
  if (needed <= elements_.capacity()) return;
  const size_t capacity = std::max(needed + needed / 16, 2 * elements_.size());
  ReserveLarge(elements_, capacity);
  ReserveLarge(name_hashes_, capacity);
  ReserveLarge(connections_, 2 * capacity);
}

LabelId NormalForm::AddLabel(Label label) {
  label.Seal();
  labels_.push_back(std::move(label));
  return static_cast<LabelId>(labels_.size() - 1);
}

ElementId NormalForm::Add(const Element& element) {
  const ElementId id = size();
  elements_.emplace_back();
  name_hashes_.emplace_back();
  Set(id, element);
  if (element.scope != kNoElement) Connect(element.scope, id, kMember);
  return id;
}

void NormalForm::Set(ElementId id, const Element& element) {
  elements_[id] = element;
  name_hashes_[id] = Digest::Of(element.name).low;  // While the name is in the cache.
}

void NormalForm::Prefetch(ElementId id) const {
  graphkit::Prefetch({reinterpret_cast<const char*>(&elements_[id]), sizeof(Element)});
  PrefetchLine(&name_hashes_[id]);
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
  sources_.Build(size(), connections_);
  // Taken from the sorted edges, so that their order too is that of the elements.
  connections_.clear();
  for (ElementId id = 0; id < size(); ++id) {
    for (const Edge edge : sources(id)) Connect(edge.other, id, edge.role);
  }
  users_.Build(size(), connections_);
  connections_ = std::vector<Connection>();
  for (ElementId id = 0; id < size(); ++id) {
    const ElementId scope = element(id).scope;
    name_hashes_[id] =
        Mix(Mix(scope == kNoElement ? 0 : name_hashes_[scope], static_cast<uint64_t>(kind(id))),
            name_hashes_[id]);
  }
}

void NormalForm::Adjacency::Build(ElementId size, absl::Span<const Connection> connections) {
  // A counting sort, in which each start is first its element's cursor.
  starts_.assign(size + 2, 0);
  for (const auto& [from, edge] : connections) ++starts_[from + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  ReserveLarge(edges_, connections.size());
  edges_.resize(connections.size());
  for (const auto& [from, edge] : connections) edges_[starts_[from + 1]++] = edge;
}

}  // namespace graphkit::diff
