// From a node's op, device and attrs to its Label.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/diff/normalize/normal_form.h"
#include "graphkit/graph/diff/options.h"

namespace graphkit::diff {

// A label, and the references that were taken out of it in order to become edges.
struct Labelled {
  LabelId label = 0;
  std::vector<std::pair<RoleId, const Function*>> functions;
  // What the node has in common with others, where its label no longer tells: "table", and a name.
  std::optional<std::pair<absl::string_view, std::string>> shared;
};

class NodeLabeler {
 public:
  NodeLabeler(const MetaGraph& meta, const DiffOptions& options, NormalForm& form)
      : meta_(meta), options_(options), form_(form) {}

  // Most nodes are like an earlier one, and get its label without any decoding. The result is valid
  // until the next call.
  absl::StatusOr<const Labelled*> LabelNode(const Node& node);

  absl::StatusOr<Labelled> LabelFunction(const Function& function);

 private:
  struct Draft;

  bool MakeKey(const Node& node);
  absl::Status Describe(const Node& node, Draft& draft);
  void AddDefaults(absl::string_view op, Draft& draft);
  Noise NoiseOf(absl::string_view op, absl::string_view attr) const;
  absl::StatusOr<Property> AttrProperty(const Attr& attr, Noise noise, Draft& draft);
  absl::StatusOr<Property> TensorProperty(absl::string_view name, absl::string_view tensor,
                                          absl::string_view elements, Noise noise) const;

  const MetaGraph& meta_;
  const DiffOptions& options_;
  NormalForm& form_;
  std::string key_;
  absl::flat_hash_map<std::string, Labelled> seen_;
  Labelled unique_;
};

}  // namespace graphkit::diff
