#include "graphkit/graph/ops/core/resources.h"

namespace graphkit {

bool VariableCell::IsInitialized() {
  const std::lock_guard lock(mutex_);
  return !value_.is_null() || saved_ != nullptr;
}

absl::Status VariableCell::Load() {
  if (!value_.is_null()) return absl::OkStatus();
  if (saved_ == nullptr) {
    return absl::FailedPreconditionError(
        Cat("variable ", Quote(name_),
            " has no value: no checkpoint holds it, and nothing has assigned it; "
            "SessionOptions::initialize runs a TensorFlow 1 initialiser"));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensors saved, saved_());
  GRAPHKIT_REQUIRE(saved.size() == 1, "the checkpoint holds no single value for ", Quote(name_));
  GRAPHKIT_REQUIRE(saved[0].dtype() == spec_.dtype && spec_.shape.Admits(saved[0].shape()),
                   "variable ", Quote(name_), " is ", spec_, ", but the checkpoint holds ",
                   saved[0].spec());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, saved[0].Contiguous());
  value_ = dense.ReadOnly();
  return absl::OkStatus();
}

void VariableCell::Store(const Tensor& value) {
  value_ = value.ReadOnly();
  if (!std::exchange(is_built_in_, false)) return;
  is_volatile_ = true;
  ++*epoch_;
}

absl::StatusOr<Tensor> VariableCell::Read() {
  const std::lock_guard lock(mutex_);
  GRAPHKIT_RETURN_IF_ERROR(Load());
  return value_;
}

std::optional<Tensor> VariableCell::ReadAsConstant() {
  const std::lock_guard lock(mutex_);
  if (is_volatile_ || !Load().ok()) return std::nullopt;
  is_built_in_ = true;
  return value_;
}

void VariableCell::Assign(const Tensor& value) {
  const std::lock_guard lock(mutex_);
  Store(value);
}

absl::Status VariableCell::AssignSameShape(const Tensor& value) {
  const std::lock_guard lock(mutex_);
  // The checkpoint is read only where the declaration leaves the shape open.
  if (saved_ != nullptr && !spec_.shape.IsKnown()) GRAPHKIT_RETURN_IF_ERROR(Load());
  const Spec& current = value_.is_null() ? spec_ : value_.spec();
  GRAPHKIT_REQUIRE(current.shape.Admits(value.shape()), "variable ", Quote(name_), " is ", current,
                   ", but the value is ", value.spec());
  Store(value);
  return absl::OkStatus();
}

absl::Status VariableCell::Update(absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> change) {
  const std::lock_guard lock(mutex_);
  GRAPHKIT_RETURN_IF_ERROR(Load());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, change(value_), "variable ", Quote(name_));
  Store(value);
  return absl::OkStatus();
}

std::string Resources::Key(absl::string_view container, absl::string_view shared_name,
                           absl::string_view node_name) {
  if (shared_name == kAnonymous) return Cat(container, ":", kAnonymous, "/", node_name);
  return Cat(container, ":", shared_name.empty() ? node_name : shared_name);
}

absl::StatusOr<std::shared_ptr<Object>> Resources::Of(const EvaluateContext& c, Make make) {
  const auto& shared_name = c.attr<std::string>("shared_name");
  const absl::string_view node_name = c.environment().node_name();
  if (shared_name.empty() && node_name.empty()) return make(nullptr);
  Resources& resources = c.environment().resources();
  const std::string key = Key(c.attr<std::string>("container"), shared_name, node_name);
  if (shared_name == kAnonymous && !resources.saved.contains(key)) return make(nullptr);
  return resources.FindOrMake(key, make);
}

absl::StatusOr<std::shared_ptr<Object>> Resources::FindOrMake(const std::string& key, Make make) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Object>& object = objects_[key];
  if (object == nullptr) {
    const auto state = saved.find(key);
    GRAPHKIT_ASSIGN_OR_RETURN(object, make(state == saved.end() ? nullptr : state->second));
  }
  return object;
}

absl::StatusOr<Tensors> StandaloneEnvironment::RunFunction(const FunctionName& function,
                                                           Tensors /*arguments*/) {
  return NotFound("there is no function ", Quote(function.name), " outside a graph");
}

}  // namespace graphkit
