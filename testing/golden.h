// Expected values that the test itself records. GRAPHKIT_UPDATE_GOLDENS=1 in the environment makes
// each of these matchers pass, and rewrite what it expects if that differs.
//
// A file is goldens/Suite.Test.ext beside the test's source, or goldens/Suite.Test.name.ext. All
// the modes of a test share it. A `name` with a slash is itself a path from the source's folder.
#pragma once

#include <string>

#include "graphkit/testing/graph_matchers.h"
#include "graphkit/testing/status_matchers.h"
#include "graphkit/testing/tensor_matchers.h"

namespace graphkit::test {

using GoldenTextMatcher = internal::MatcherOf<std::string>;

// A .txt file. Its line ends and a byte order mark do not count.
GoldenTextMatcher MatchesGoldenText(const std::string& name = "",
                                    Location location = Location::current());
// The same for an error's code and message, less the file and line that it may begin with.
StatusMatcher MatchesGoldenError(const std::string& name = "",
                                 Location location = Location::current());
// A .pbtxt file, compared as by EqualsGraph(). It does not hold the values of variables. For an
// ONNX or TensorFlow Lite model it is an .onnx or .tflite file, with the weights.
GraphMatcher MatchesGoldenGraph(const std::string& name = "", const DiffOptions& options = {},
                                Location location = Location::current());
// An .npy file, compared as by TensorNear().
TensorMatcher MatchesGoldenTensor(const std::string& name = "", const Tolerance& tolerance = {},
                                  Location location = Location::current());

// Equals `expected`, which must be a string literal: that is what gets rewritten. Start with "".
GoldenTextMatcher MatchesInline(const std::string& expected,
                                Location location = Location::current());

}  // namespace graphkit::test
