#pragma once

#include "graphkit/graph/formats/frontend.h"

namespace graphkit::native {

// What the frontends of ONNX and TensorFlow Lite have in common.
class NativeFrontend : public Frontend {
 public:
  absl::Status Read(ModelParts& model, const LoadOptions& options) const final;
  absl::StatusOr<std::string> Write(const Model& model, Encoding encoding) const override;
  absl::Status ExpectNoDataAt(const std::filesystem::path& path, const Model& model) const override;
  std::vector<NamedTensor> Inputs(const MetaGraph& meta) const override;
  bool CanBeOutput(const MetaGraph& meta, const Node& node) const override;
  std::vector<const Function*> BodiesOf(const MetaGraph& meta, const Graph& graph,
                                        const Node& node) const override;
  absl::StatusOr<Model> Serve(const Model& model, const ServeOptions& options) const override;
  void AddToSummary(const MetaGraph& meta, Summary& summary) const override;

  struct Contents {
    Graph graph;
    std::vector<Function> functions;
    std::shared_ptr<proto::MetaGraphDef> header;
  };

 private:
  // Fills in the model's kind, and what else it has besides these. Errors are thrown.
  virtual Contents ReadContents(ModelParts& model) const = 0;
};

// Adds a tensor to a signature in the header.
void DeclareTensor(proto::MetaGraphDef& header, absl::string_view signature, bool is_input,
                   absl::string_view key, const NamedTensor& tensor);
// Adds it to the ordered inputs or outputs of the main graph.
void ListTensor(proto::MetaGraphDef& header, bool is_input, absl::string_view tensor);

}  // namespace graphkit::native
