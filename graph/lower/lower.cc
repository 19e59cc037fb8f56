#include "graphkit/graph/lower/lower.h"

#include <algorithm>

#include "graphkit/graph/formats/tensorflow/frontend.h"
#include "graphkit/graph/lower/onnx/translate.h"
#include "graphkit/graph/lower/tflite/translate.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {

absl::StatusOr<Model> Lower(const Model& model) {
  if (IsTensorFlow(model.kind())) return model;
  const MetaGraph& meta = model.meta_graphs()[0];
  const std::unique_ptr<lower::Translator> translator = model.kind() == ModelKind::kOnnx
                                                            ? lower::onnx::NewTranslator(meta)
                                                            : lower::tflite::NewTranslator(meta);
  lower::Library library{.native = model, .translator = *translator};
  GRAPHKIT_ASSIGN_OR_RETURN(Graph graph, Attempt([&] { return lower::Writer::WriteMain(library); }),
                            model.name());
  std::ranges::sort(library.functions, {}, &Function::name);

  auto header = std::make_shared<proto::MetaGraphDef>();
  *header->mutable_signature_def() = meta.header().signature_def();
  for (const absl::string_view order : {native::kInputOrder, native::kOutputOrder}) {
    const auto found = meta.header().collection_def().find(std::string(order));
    if (found != meta.header().collection_def().end())
      (*header->mutable_collection_def())[found->first] = found->second;
  }
  // In old graphs a placeholder's scalar shape means an unknown one.
  constexpr int kRecentProducer = 2000;
  header->mutable_graph_def()->mutable_versions()->set_producer(kRecentProducer);
  // A GraphDef has no files beside it, so the path serves only to tell where the model came from.
  return TensorFlowModelOf({.name = model.name(), .path = model.path()}, std::move(graph),
                           std::move(library.functions), std::move(header));
}

absl::string_view OpInFile(absl::string_view op) {
  const size_t colons = op.find("::");
  return colons == absl::string_view::npos ? op : op.substr(colons + 2);
}

std::vector<std::string> RunnableOps(ModelKind kind) {
  std::vector<std::string> ops =
      kind == ModelKind::kOnnx ? lower::onnx::RunnableOps() : lower::tflite::RunnableOps();
  std::ranges::sort(ops);
  return ops;
}

}  // namespace graphkit
