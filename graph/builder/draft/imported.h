// What a graph keeps of the models that were imported into it, besides their nodes.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graphkit/graph/model/model.h"
#include "graphkit/graph/ops/op.h"

namespace graphkit::internal {

inline constexpr const char* kInitSignature = "__saved_model_init_op";

// A node that names a variable or a table.
struct ImportedResource {
  NodeId handle = kNoNode;
  std::string name;  // The one that it is shared under.
  bool is_named_in_function = false;
  // Whether a checkpoint is to hold it. Of the nodes with one name, only the first says so.
  bool is_saved = false;
  // Reads its value, or a table's keys and values. Null if the model came without its checkpoint.
  std::function<absl::StatusOr<Tensors>()> read;
  bool trainable = false;
  NodeId initializer = kNoNode;
};

// A tensor that the init op is fed the path of a file through.
struct AssetPath {
  Endpoint tensor;
  std::string filename;
};

struct Imported {
  std::vector<Model> models;
  std::vector<std::string> tags;
  std::vector<ImportedResource> resources;
  std::vector<NodeId> init_ops;
  bool has_init_signature = false;      // TensorFlow 2 names the init op so, and 1 in a collection.
  std::map<std::string, Bytes> assets;  // As Model::ReadAssets() gives them.
  std::vector<AssetPath> asset_paths;
};

}  // namespace graphkit::internal
