// Says what changed between two models, then runs the new one. From the root of the source tree:
//
//   build/release/compare_and_run examples/models/v1.pbtxt examples/models/v2.pbtxt
#include <iostream>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/kernels/tensor/format.h"

namespace {

absl::Status CompareAndRun(const char* old_path, const char* new_path) {
  using namespace graphkit;
  GRAPHKIT_ASSIGN_OR_RETURN(const Model old_model, Model::Load(old_path));
  GRAPHKIT_ASSIGN_OR_RETURN(const Model new_model, Model::Load(new_path));

  GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, Compare(old_model, new_model));
  std::cout << ToText(diff) << "\n";

  const Tensor features = Tensor::Of<float>({1, 4}, {5.1, 3.5, 1.4, 0.2});
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(new_model));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                            session.Run({{"features", features}}, {"probabilities"}));
  std::cout << ToString(results[0]) << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = argc == 3
                                  ? CompareAndRun(argv[1], argv[2])
                                  : absl::InvalidArgumentError("usage: compare_and_run OLD NEW");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
