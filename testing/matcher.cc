#include "graphkit/testing/matcher.h"

#include "graphkit/kernels/tensor/format.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {

void PrintTo(DType dtype, std::ostream* out) { *out << ToString(dtype); }
void PrintTo(const Shape& shape, std::ostream* out) { *out << ToString(shape); }
void PrintTo(const Spec& spec, std::ostream* out) { *out << ToString(spec); }
void PrintTo(const Tensor& tensor, std::ostream* out) { *out << ToString(tensor); }
void PrintTo(const Expr& expr, std::ostream* out) { *out << ToString(expr); }
void PrintTo(const Variable& variable, std::ostream* out) {
  *out << Cat("a variable of ", variable.spec());
}
void PrintTo(const Model& model, std::ostream* out) {
  *out << Cat("the ", model.kind(), " ", Quote(model.name()));
}
void PrintTo(const GraphBuilder& graph, std::ostream* out) {
  *out << "a GraphBuilder with " << Plural(std::ssize(graph.NodeNames()), "node");
}
void proto::PrintTo(const GraphDef& graph, std::ostream* out) {
  *out << "a GraphDef with " << Plural(graph.node_size(), "node");
}
void proto::PrintTo(const MetaGraphDef& meta, std::ostream* out) {
  *out << "a MetaGraphDef with " << Plural(meta.graph_def().node_size(), "node");
}

}  // namespace graphkit
