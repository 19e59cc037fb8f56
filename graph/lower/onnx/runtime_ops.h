// The ops of ONNX Runtime's own domain that its quantiser writes, each by way of the standard's.
#pragma once

#include "graphkit/graph/lower/writer.h"

namespace graphkit::lower::onnx {

inline constexpr absl::string_view kRuntimeDomain = "com.microsoft";

// Adds one of the standard's ops, with its defaults for the attrs that are not given.
using AddStandardOp = absl::FunctionRef<Endpoint(
    absl::string_view op, const Wires& inputs, const AttrList& attrs, absl::Span<const Attr> kept)>;

Endpoint TranslateRuntimeOp(const Graph& graph, const Node& node, const Wires& inputs,
                            AddStandardOp add);
std::vector<std::string> RunnableRuntimeOps();

}  // namespace graphkit::lower::onnx
