// Turning the options of an op into attrs. Errors are thrown.
#pragma once

#include "absl/functional/function_ref.h"
#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/formats/tflite/flat_table.h"
#include "graphkit/graph/formats/tflite/schema.h"

namespace graphkit::tflite {

// Gives the function that stands for the subgraph with this index.
using SubgraphNamer = absl::FunctionRef<FunctionName(int64_t)>;

// Every option of the op's own table gets an attr, even if the file has no such table. The runtime
// ignores any other table, so the attrs of that begin with its name.
void AddBuiltinOptions(FlatFile& file, FlatTable& op, const OptionTable* own,
                       SubgraphNamer name_subgraph, native::Assembler& out, NodeId id);

// A Flex op gets the attrs of its TensorFlow node, and a FlexBuffer map of plain values gives an
// attr for each. Anything else stays bytes.
void AddCustomOptions(absl::string_view options, native::Assembler& out, NodeId id);

}  // namespace graphkit::tflite
