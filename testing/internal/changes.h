#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {

// A diff in brief, one line for each change and then each rename: "+added", "-removed",
// "~changed what: a -> b; ...", "old=>new". Also checks that B against A has the same verdict, and
// that the canonical text and the hash agree with it.
std::vector<std::string> Changes(const Model& a, const Model& b, const DiffOptions& options = {});
std::vector<std::string> Changes(const std::string& a, const std::string& b,
                                 const DiffOptions& options = {});

}  // namespace graphkit::test
