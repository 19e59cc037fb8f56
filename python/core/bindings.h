// The parts of the module `graphkit._core`, which python/graphkit/_core.pyi describes. Options come
// as dicts, under the keywords that the user gave them by.
#pragma once

#include "graphkit/graph/exec/session.h"
#include "graphkit/python/core/calls.h"

namespace graphkit::python {

void BindComparing(nb::module_& module);
void BindRunning(nb::module_& module);

SessionOptions SessionOptionsOf(const nb::dict& options);
// Reads a path, which comes as bytes.
void Read(const nb::dict& options, const char* name, std::filesystem::path& field);

}  // namespace graphkit::python
