// The places outside a graph's edges that refer to its nodes by name.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "graphkit/graph/model/meta_graph.h"

namespace graphkit {

// One tensor's name in a signature. The pointer is into the header that it was found in.
struct SignatureTensor {
  std::string place;  // For messages: `output "y" of signature "serve"`.
  std::string* name;
  DType dtype;  // kInvalid if the signature does not say.
  bool is_output;
};

// With each part of a sparse or composite tensor, in the order of their places.
std::vector<SignatureTensor> SignatureTensors(proto::MetaGraphDef& header);

// The nodes that the saver, the collections, the assets and the Python objects name. The key is the
// function ("" for the main graph) and the node. The value is one such place, for messages.
using NodePlaces = std::map<std::pair<std::string, std::string>, std::string>;
NodePlaces NodesNamedByMetadata(const MetaGraph& meta);

}  // namespace graphkit
