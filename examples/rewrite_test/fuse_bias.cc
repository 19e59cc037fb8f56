#include "fuse_bias.h"

#include <set>
#include <string>

graphkit::proto::GraphDef FuseBias(graphkit::proto::GraphDef graph) {
  std::set<std::string> products;
  std::set<std::string> vectors;
  for (const auto& node : graph.node()) {
    if (node.op() == "MatMul") products.insert(node.name());
    if (node.op() != "Const") continue;
    const auto& shape = node.attr().at("value").tensor().tensor_shape();
    if (shape.dim_size() == 1 && shape.dim(0).size() > 1) vectors.insert(node.name());
  }
  for (auto& node : *graph.mutable_node()) {
    if (node.op() == "AddV2" && products.contains(node.input(0)) && vectors.contains(node.input(1)))
      node.set_op("BiasAdd");
  }
  return graph;
}
