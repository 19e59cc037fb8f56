// A graph's signatures, from and to SignatureDefs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graphkit/graph/builder/draft/draft.h"

namespace graphkit::proto {
class SignatureDef;
}

namespace graphkit::internal {

// Adds the signatures of `meta`, whose graph CopyNodes() has copied and filled in `ids` for. A key
// that is taken gets `prefix` or a number. `mapped` has the tensors that others stand in for.
void ImportSignatures(const MetaGraph& meta, const std::string& prefix,
                      const std::vector<Endpoint>& ids, const std::map<Endpoint, Endpoint>& mapped,
                      Draft& draft);

proto::SignatureDef ExportSignature(const Draft& draft, const SignatureNodes& signature);

}  // namespace graphkit::internal
