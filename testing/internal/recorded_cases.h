// Small graphs with the answers that TensorFlow gave. tools/record_op_case.py makes them.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/exec/session.h"
#include "nlohmann/json_fwd.hpp"

namespace graphkit::test {

struct RecordedCase {
  std::string name;
  Model model;
  Feeds feeds;
  std::vector<std::string> fetches;
  bool fails = false;
  std::vector<Tensor> expected;
  double rtol = 0;
  double atol = 0;
};

// Those of testdata/op_cases.jsonl, or of the file that GRAPHKIT_OP_CASES names.
const std::vector<RecordedCase>& RecordedCases();

// From {"dtype", "shape", "b64"}, or for strings {"dtype", "shape", "strings"}.
Tensor TensorFrom(const nlohmann::json& tensor);

// Fails the test unless it gives TensorFlow's answer, or an error where that did.
void CheckCase(const RecordedCase& c, const SessionOptions& options);

}  // namespace graphkit::test
