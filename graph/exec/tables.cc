#include "graphkit/graph/exec/tables.h"

#include "graphkit/graph/ops/state/lookup_table.h"

namespace graphkit {

absl::StatusOr<Tensors> ExportTable(const Session& session, const std::string& tensor,
                                    const RunOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> handles, session.Run({}, {tensor}, options));
  auto* table = handles[0].object<LookupTable>();
  GRAPHKIT_REQUIRE(table != nullptr, Quote(tensor), " is not a table");
  return table->Export();
}

}  // namespace graphkit
