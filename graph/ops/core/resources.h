// State that lasts from one run to the next.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/ops/op.h"

namespace graphkit {

// Reads what a checkpoint holds for a resource: a variable's value, or a table's keys and values.
using SavedState = std::function<absl::StatusOr<Tensors>()>;

// Counts the times that a variable has changed after a plan took it for a constant.
using Epoch = std::atomic<int64_t>;

// A variable of either generation. A value is never changed in place, so one that was read stays as
// it was. Thread-safe. Errors name the variable.
class VariableCell : public Object {
 public:
  // `saved` may be empty. If not, it is read when the value is first needed.
  VariableCell(std::string name, Spec spec, SavedState saved, std::shared_ptr<Epoch> epoch)
      : name_(std::move(name)),
        spec_(std::move(spec)),
        saved_(std::move(saved)),
        epoch_(std::move(epoch)) {}

  const std::string& name() const { return name_; }
  // As declared.
  const Spec& spec() const { return spec_; }

  bool IsInitialized();
  absl::StatusOr<Tensor> Read();
  // For a plan to build in. Nothing if there is no value, or if a plan has been let down before.
  std::optional<Tensor> ReadAsConstant();

  // The new value must own its memory.
  void Assign(const Tensor& value);
  // Assign(), but the shape must stay as it is: the declared one, until there is a value.
  absl::Status AssignSameShape(const Tensor& value);
  absl::Status Update(absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor& old)> change);

 private:
  absl::Status Load();
  void Store(const Tensor& value);

  const std::string name_;
  const Spec spec_;
  std::mutex mutex_;
  SavedState saved_;
  Tensor value_;
  const std::shared_ptr<Epoch> epoch_;
  bool is_built_in_ = false;
  bool is_volatile_ = false;
};

// The variables, tables and random streams of a Session, by name. Thread-safe, once `saved` and
// `assets` are filled in.
class Resources {
 public:
  using Make = absl::FunctionRef<absl::StatusOr<std::shared_ptr<Object>>(const SavedState&)>;

  // The shared name by which TensorFlow asks for a new resource each time that a node runs.
  static constexpr absl::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

  // What names the resource of a node with these attrs. Nodes with one key share it.
  static std::string Key(absl::string_view container, absl::string_view shared_name,
                         absl::string_view node_name);

  // The resource of the op that `c` evaluates, made if it is new. It always is in an eager call
  // without a shared name, and for an anonymous one that no checkpoint holds.
  static absl::StatusOr<std::shared_ptr<Object>> Of(const EvaluateContext& c, Make make);
  absl::StatusOr<std::shared_ptr<Object>> FindOrMake(const std::string& key, Make make);

  const std::shared_ptr<Epoch> epoch = std::make_shared<Epoch>(0);
  std::map<std::string, SavedState> saved;  // By key.
  // The only files that an op can read, by their names under the model's assets folder.
  std::map<std::string, Bytes> assets;

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Object>> objects_;
};

// For a call that is not part of a running graph.
class StandaloneEnvironment : public Environment {
 public:
  explicit StandaloneEnvironment(Resources& resources, absl::string_view node_name = {})
      : resources_(resources), node_name_(node_name) {}

  Resources& resources() const override { return resources_; }
  absl::string_view node_name() const override { return node_name_; }
  bool IsLastUse(int /*input*/) const override { return false; }
  absl::StatusOr<Tensors> RunFunction(const FunctionName& function, Tensors arguments) override;

 private:
  Resources& resources_;
  absl::string_view node_name_;
};

// The object that input `i` stands for. `what` is for the error.
template <typename T>
absl::StatusOr<T*> ObjectOf(const ShapeContext& c, int i, absl::string_view what) {
  T* object = c.input(i).object<T>();
  GRAPHKIT_REQUIRE(object != nullptr, "input ", i, " is not ", what);
  return object;
}

}  // namespace graphkit
