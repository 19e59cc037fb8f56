// The rules for comparing ONNX and TensorFlow Lite models. Their readers have left most noise out.
#pragma once

#include <memory>

#include "graphkit/graph/diff/normalize/normalize_graph.h"

namespace graphkit::diff {

// `options` must outlive the result.
std::unique_ptr<Dialect> NewOnnxDialect(const DiffOptions& options);
std::unique_ptr<Dialect> NewTfLiteDialect(const DiffOptions& options);

// What the two have in common.
class NativeDialect : public Dialect {
 public:
  explicit NativeDialect(const DiffOptions& options) : options_(options) {}

  void AddOpVersions(GraphElements& graph) const override;
  void AddGraphHeader(GraphElements& graph) const override;
  absl::Status AddMetadata(GraphElements& graph) const override;

  std::optional<std::string> StemOfFunction(absl::string_view name) const override {
    return StemOfNode(name);
  }
  std::optional<std::string> StemOfParameter(const Node& parameter) const override {
    return StemOfNode(parameter.name);
  }
  std::optional<std::string> StemOfNode(absl::string_view name) const override;
  std::string ScopeOfNode(absl::string_view name) const override;

 protected:
  const DiffOptions& options() const { return options_; }

 private:
  const DiffOptions& options_;
};

}  // namespace graphkit::diff
