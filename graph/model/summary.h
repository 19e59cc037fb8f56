// What a model is, in brief.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/model/model.h"

namespace graphkit {

using OpCounts = std::map<std::string, int64_t>;

struct Summary {
  struct Tensors {
    int64_t count = 0;
    int64_t elements = 0;
    int64_t bytes = 0;
  };
  struct Output {
    std::string name;
    std::string op;
    std::optional<Spec> spec;  // Left for whoever can infer it.
  };

  std::string name;
  FileFormat format;
  std::string tensorflow_version;  // Empty if the model does not say.
  int producer_version = 0;
  std::vector<std::string> tags;
  std::vector<std::vector<std::string>> other_tags;  // Of the meta graphs not summarised.

  int64_t nodes = 0;  // In the top-level graph.
  int64_t functions = 0;
  OpCounts ops;      // In the top-level graph.
  OpCounts all_ops;  // In function bodies too.

  std::vector<NamedTensor> inputs;
  std::vector<Output> outputs;
  std::map<std::string, Signature> signatures;

  Tensors constants;  // At their full size, however they are stored.
  Tensors variables;  // Those in the checkpoint; without one, those that the graph declares.
  std::map<std::string, Spec> checkpoint;
  std::optional<OpCounts> served_ops;  // Left for CountServedOps(), which costs more than the rest.

  // Of ONNX and TensorFlow Lite: the program that wrote the file, if it says; ONNX's opset for each
  // domain; and the size of each entry of metadata.
  std::string producer;
  std::map<std::string, int64_t> opsets;
  std::map<std::string, int64_t> metadata;
};

// Summarises the model's main graph.
absl::StatusOr<Summary> Summarize(const Model& model);

// The ops that the default signature runs, with calls inlined and identities dropped; or without
// one, that the evident outputs need. A variable that is only read counts as a constant.
absl::StatusOr<OpCounts> CountServedOps(const Model& model);

// The nodes that look like what the graph is for: those that compute a value that nothing uses,
// leaving out savers, initialisers and training steps. Sorted by name.
std::vector<NodeId> EvidentOutputs(const MetaGraph& meta);

// What a run takes and gives by default: the signature `key`; if that is empty, "serving_default";
// if there is none, the placeholders and the evident outputs, under their own names.
absl::StatusOr<Signature> FindInterface(const MetaGraph& meta, absl::string_view key);

struct NodeSummary {
  std::string name;
  std::string op;
  std::string device;
  std::vector<std::string> inputs;  // "x", "x:1", "^x"
  std::vector<Spec> outputs;        // Left for whoever can infer them.
  std::vector<std::string> consumers;
  std::map<std::string, std::string> attrs;  // As FormatAttr() gives them.
};

// A node of the main graph, "function/node", "call/node", or an end of such a name that only one
// node has. The error suggests near names.
absl::StatusOr<NodeSummary> SummarizeNode(const Model& model, absl::string_view name);

}  // namespace graphkit
