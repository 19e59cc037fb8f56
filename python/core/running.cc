#include "absl/strings/strip.h"
#include "graphkit/graph/exec/signature_feeds.h"
#include "graphkit/graph/inputs/given.h"
#include "graphkit/graph/inputs/strings.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/python/core/arrays.h"
#include "graphkit/python/core/bindings.h"

namespace graphkit::python {
namespace {

nb::dict Described(const std::map<std::string, NamedTensor>& tensors) {
  nb::dict described;
  for (const auto& [key, tensor] : tensors) {
    const Shape& shape = tensor.spec.shape;
    nb::object sizes = nb::none();
    if (shape.has_rank()) sizes = nb::cast(std::vector(shape.dims().begin(), shape.dims().end()));
    const DType dtype = tensor.spec.dtype;
    described[TextOf(key)] =
        nb::make_tuple(dtype == DType::kInvalid ? nb::none() : nb::cast(ToString(dtype)), sizes);
  }
  return described;
}

// Without a signature an output goes by the name of its node, as an input does.
absl::StatusOr<Signature> InterfaceOf(const MetaGraph& meta, const std::string& signature) {
  GRAPHKIT_ASSIGN_OR_RETURN(Signature interface, FindInterface(meta, signature));
  for (const auto& [key, output] : std::exchange(interface.outputs, {})) {
    const bool is_evident = key == output.name && output.spec.dtype == DType::kInvalid;
    interface.outputs[std::string(is_evident ? absl::StripSuffix(key, ":0") : key)] = output;
  }
  return interface;
}

// A Session that goes by the names of one interface, as `graphdiff run` does.
class NamedSession {
 public:
  NamedSession(const Model& model, std::string signature, const nb::dict& options)
      : model_(model),
        meta_(*OrRaise(model_.MainGraph())),
        signature_(std::move(signature)),
        interface_(Named(InterfaceOf(meta_, signature_))),
        session_(python::Run([&, settings = SessionOptionsOf(options)](Cancel /*cancel*/) {
          return Session::Create(model_, settings);
        })) {}

  std::vector<std::string> CpuFallbacks() const { return session_.CpuFallbacks(); }

  nb::dict Run(const nb::dict& values, nb::handle outputs, std::optional<double> timeout,
               bool keep_on_device) {
    Lender lender;
    Feeds feeds;
    for (const auto& [key, value] : values) {
      const std::string name = BytesOf(key);
      const Input& input = InputNamed(name);
      const Tensor lent = lender.Lend(value, name, input.declared.value_or(Spec()).dtype);
      if (!feeds.emplace(input.tensor, Named(Fitted(lent, name, input))).second)
        OrRaise(Invalid(model_.name(), ": input ", Quote(name), " is given twice"));
    }
    OrRaise(WithContext(AddDefaults(interface_, feeds), model_.name()));

    std::vector<std::string> names;
    if (outputs.is_none()) {
      for (const auto& [key, output] : interface_.outputs) names.push_back(key);
      if (names.empty()) OrRaise(Invalid(model_.name(), ": has no evident output; name one"));
    } else {
      for (const nb::handle name : outputs) names.push_back(BytesOf(name));
    }
    std::vector<std::string> fetches;
    fetches.reserve(names.size());
    for (const std::string& name : names)
      fetches.push_back(Resolved(name, interface_.outputs, "output"));

    RunOptions options = {.deadline = DeadlineAfter(timeout), .keep_on_device = keep_on_device};
    std::vector<Tensor> results = python::Run([&](Cancel cancel) {
      options.cancel = cancel;
      return session_.Run(feeds, fetches, options);
    });
    nb::dict arrays;
    for (size_t i = 0; i < names.size(); ++i)
      arrays[TextOf(names[i])] = ArrayOf(std::move(results[i]), names[i]);
    return arrays;
  }

 private:
  struct Input {
    std::string tensor;
    std::optional<Spec> declared;
  };

  template <typename T>
  T Named(absl::StatusOr<T> result) const {
    if (!result.ok()) OrRaise(WithContext(result.status(), model_.name()));
    return *std::move(result);
  }

  std::string Resolved(const std::string& name, const std::map<std::string, NamedTensor>& tensors,
                       const char* role) const {
    absl::StatusOr<std::string> tensor = inputs::ResolveName(name, tensors, meta_, signature_);
    if (!tensor.ok()) tensor = WithContext(tensor.status(), Cat(role, " ", Quote(name)));
    return Named(std::move(tensor));
  }

  const Input& InputNamed(const std::string& name) {
    if (const auto found = inputs_.find(name); found != inputs_.end()) return found->second;
    const std::string tensor = Resolved(name, interface_.inputs, "input");
    return inputs_[name] = {tensor, inputs::DeclaredSpec(meta_, tensor)};
  }

  static absl::StatusOr<Tensor> Fitted(Tensor value, const std::string& name, const Input& input) {
    if (!input.declared || value.device() != nullptr) return value;
    if (value.dtype() == DType::kString) return inputs::AsBatch(value, input.declared->shape);
    GRAPHKIT_ASSIGN_OR_RETURN(value, inputs::AdaptDType(value, input.declared->dtype), "input ",
                              Quote(name));
    return value;
  }

  const Model model_;
  const MetaGraph& meta_;
  const std::string signature_;
  const Signature interface_;
  const Session session_;
  std::map<std::string, Input> inputs_;  // Those that have been fed. The GIL guards it.
};

}  // namespace

void Read(const nb::dict& options, const char* name, std::filesystem::path& field) {
  nb::bytes path("");
  Read(options, name, path);
  field = std::string(path.c_str(), path.size());
}

SessionOptions SessionOptionsOf(const nb::dict& options) {
  SessionOptions settings;
  bool is_eager = false;
  std::string kernels = "auto";
  Read(options, "eager", is_eager);
  Read(options, "kernels", kernels);
  if (kernels != "auto" && kernels != "onednn")
    OrRaise(Invalid("kernels takes auto or onednn, and not ", Quote(kernels)));
  settings.mode = is_eager ? RunMode::kEager : RunMode::kGraph;
  settings.kernels = kernels == "onednn" ? CpuKernels::kOneDnn : CpuKernels::kAuto;
  Read(options, "device", settings.device);
  Read(options, "threads", settings.threads);
  Read(options, "optimize", settings.optimize);
  Read(options, "cpu_fallback", settings.cpu_fallback);
  Read(options, "allow_tf32", settings.allow_tf32);
  Read(options, "deterministic", settings.deterministic);
  Read(options, "max_memory", settings.max_memory);
  Read(options, "checkpoint", settings.checkpoint);
  Read(options, "initialize", settings.initialize);
  return settings;
}

void BindRunning(nb::module_& module) {
  module.def("interface", [](const Model& model, const std::string& signature) {
    const absl::StatusOr<Signature> found = InterfaceOf(*OrRaise(model.MainGraph()), signature);
    OrRaise(WithContext(found.status(), model.name()));
    return nb::make_tuple(Described(found->inputs), Described(found->outputs));
  });
  nb::class_<NamedSession>(module, "Session")
      .def(nb::init<const Model&, std::string, const nb::dict&>())
      .def("cpu_fallbacks", &NamedSession::CpuFallbacks)
      .def("run", &NamedSession::Run, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
}

}  // namespace graphkit::python
