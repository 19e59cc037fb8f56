#pragma once

#include "graphkit/graph/diff/normalize/normal_form.h"

namespace graphkit::diff {

// The lookup tables of the main graph whose entries are constants, a text asset, or in the
// checkpoint. Each has the name of its Python object, or else that of its node.
std::vector<Table> FindTensorFlowTables(const NormalForm& form);

}  // namespace graphkit::diff
