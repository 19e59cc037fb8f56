#include "graphkit/graph/ops/control/host.h"

#include <map>
#include <mutex>
#include <random>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

struct Registration {
  std::string token;
  HostCallable callable;
};

struct Table {
  static Table& Get() {
    static Table& table = *new Table;
    return table;
  }

  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const Registration>> entries;
};

std::shared_ptr<const Registration> FindCallable(const std::string& token) {
  Table& table = Table::Get();
  const std::lock_guard lock(table.mutex);
  const auto found = table.entries.find(token);
  return found == table.entries.end() ? nullptr : found->second.lock();
}

absl::StatusOr<Shapes> HostCallShape(const ShapeContext& c) {
  const auto& shapes = c.attr<std::vector<Shape>>("output_shapes");
  return Shapes(shapes.begin(), shapes.end());
}

absl::StatusOr<Tensors> HostCall(const EvaluateContext& c) {
  const auto registration = FindCallable(c.attr<std::string>("token"));
  if (registration == nullptr) return NotFound("its C++ function is not in this process");
  std::vector<Tensor> inputs;
  for (const Tensor* input : c.inputs()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor owned, input->Owned());
    inputs.push_back(owned.ReadOnly());
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> results, registration->callable(inputs));
  GRAPHKIT_REQUIRE(std::ranges::all_of(results, &Tensor::has_data), "a result has no value");
  return Tensors(results.begin(), results.end());
}

}  // namespace

const proto::OpDef& HostCallSignature() {
  constexpr absl::string_view kText = R"pb(
    input_arg { name: "input" type_list_attr: "Tin" }
    output_arg { name: "output" type_list_attr: "Tout" }
    attr { name: "token" type: "string" }
    attr { name: "Tin" type: "list(type)" }
    attr { name: "Tout" type: "list(type)" }
    attr { name: "output_shapes" type: "list(shape)" }
    is_stateful: true)pb";
  static const proto::OpDef& signature = *[&] {
    auto* made = new proto::OpDef;
    GRAPHKIT_CHECK(ParseText(kText, *made).ok());
    made->set_name(std::string(kHostCallOp));
    return made;
  }();
  return signature;
}

// Tokens are random, so that a model from elsewhere cannot name one.
std::shared_ptr<const std::string> MakeHostToken(HostCallable callable) {
  std::random_device random;
  const std::string token = Cat(random(), "-", random(), "-", random(), "-", random());
  const auto forget = [](const Registration* ended) {
    const std::unique_ptr<const Registration> owner(ended);
    const std::lock_guard lock(Table::Get().mutex);
    Table::Get().entries.erase(ended->token);
  };
  const std::shared_ptr<const Registration> registration(
      new Registration{token, std::move(callable)}, forget);
  const std::lock_guard lock(Table::Get().mutex);
  Table::Get().entries[token] = registration;
  return {registration, &registration->token};
}

std::vector<Op> HostOps() {
  return {{.name = kHostCallOp,
           .shape = HostCallShape,
           .evaluate = HostCall,
           .effect = Effect::kOther,
           .gpu = {.passes_on = true, .host_inputs = GpuSupport::kAllInputs}}};
}

}  // namespace graphkit
