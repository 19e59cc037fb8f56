// The module, with its models and layouts.
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/report/html.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/kernels/layout/layout.h"
#include "graphkit/python/core/arrays.h"
#include "graphkit/python/core/bindings.h"

namespace graphkit::python {
namespace {

// In the order of ModelKind.
constexpr auto kKinds = std::to_array<absl::string_view>(
    {"graph_def", "meta_graph", "saved_model", "checkpoint", "onnx", "tflite"});

std::string ContentOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

Model Load(const nb::bytes& path, const nb::dict& options) {
  LoadOptions load;
  Read(options, "tags", load.tags);
  Read(options, "name", load.name);
  Read(options, "copy", load.snapshot);
  return Run([&, file = ContentOf(path)](Cancel /*cancel*/) { return Model::Load(file, load); });
}

// Without a kind, it is found from the content.
Model Parse(const nb::bytes& bytes, const std::string& kind, const nb::dict& options) {
  LoadOptions load;
  Read(options, "tags", load.tags);
  Read(options, "name", load.name);
  std::string content = ContentOf(bytes);
  const auto* known = std::ranges::find(kKinds, kind);
  return Run([&](Cancel /*cancel*/) {
    if (known == kKinds.end()) return Model::Parse(std::move(content), load.name, load);
    return Model::FromBinary(static_cast<ModelKind>(known - kKinds.begin()),
                             Bytes::Own(std::move(content)), load.name);
  });
}

void Save(const Model& model, const nb::bytes& path, bool as_text) {
  const auto save = model.kind() == ModelKind::kSavedModel ? SaveFolder : SaveFile;
  absl::Status status;
  WithoutGil([&, file = ContentOf(path)](Cancel /*cancel*/) {
    status = save(model, file, as_text ? Encoding::kText : Encoding::kBinary);
  });
  OrRaise(status);
}

// The op of each node. One inside a function is named "function/node".
nb::dict OpsByName(const Model& model) {
  nb::dict ops;
  const auto add = [&](const std::string& prefix, const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      if (node.role == Node::Role::kOp) ops[TextOf(Cat(prefix, node.name))] = TextOf(node.op);
    }
  };
  const MetaGraph& meta = *OrRaise(model.MainGraph());
  add("", meta.graph());
  for (const Function& function : meta.functions()) add(function.name + "/", function.body);
  return ops;
}

Summary SummaryOf(const Model& model) {
  return Run([&](Cancel /*cancel*/) { return Summarize(model); });
}

nb::object ConvertArray(nb::handle array, const std::string& from, const std::string& to,
                        int64_t lanes, bool pad_channels) {
  Lender lender;
  const Tensor x = lender.Lend(array, "the array");
  const Layout source = OrRaise(ParseLayout(from));
  const Layout target = OrRaise(ParseLayout(to));
  const auto convert = [&](Cancel /*cancel*/) {
    return ConvertLayout(x, source, target, {.lanes = lanes, .pad_channels = pad_channels});
  };
  return ArrayOf(Run(convert), "the result");
}

}  // namespace

NB_MODULE(_core, module) {
  // Sessions that are still alive at exit are no fault of anyone's.
  nb::set_leak_warnings(false);
  SetUpCalls();
  module.attr("version") = GRAPHKIT_VERSION;
  nb::class_<Model>(module, "Model")
      .def("name", [](const Model& model) { return TextOf(model.name()); })
      .def("kind",
           [](const Model& model) { return TextOf(kKinds[static_cast<size_t>(model.kind())]); })
      .def("text", [](const Model& model) { return TextOf(ToText(SummaryOf(model))); })
      .def("json", [](const Model& model) { return TextOf(ToJson(SummaryOf(model))); })
      .def("html",
           [](const Model& model) {
             return TextOf(Run([&](Cancel /*cancel*/) { return ToHtml(model); }));
           })
      .def("ops", OpsByName)
      .def("save", Save);
  module.def("load", Load);
  module.def("parse", Parse);
  module.def("convert_layout", ConvertArray, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg());
  BindComparing(module);
  BindRunning(module);
}

}  // namespace graphkit::python
