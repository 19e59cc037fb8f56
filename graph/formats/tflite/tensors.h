// Turning the tensors of a subgraph into attrs. Errors are thrown.
#pragma once

#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/formats/tflite/flat_table.h"

namespace graphkit::tflite {

// With kUnknownDim where the size may change.
Spec SpecOf(FlatTable& tensor);

// Gives a node the attrs that describe a tensor, with names that begin with `prefix`. If `data` is
// not empty, that includes the attr `value`. Returns the indices of the tensors that hold its
// scales and its zero points, if it is quantised by blocks.
std::vector<int32_t> DescribeTensor(FlatFile& file, FlatTable& tensor, absl::string_view data,
                                    const std::string& prefix, native::Assembler& out, NodeId id);

}  // namespace graphkit::tflite
