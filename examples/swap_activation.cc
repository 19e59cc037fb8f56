// Swaps an activation throughout a SavedModel, saves the result and says what changed:
//
//   build/release/swap_activation testdata/keras/dense with_elu/ Relu Elu
#include "swap_activation.h"

#include <iostream>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/report/text.h"

namespace example {

static absl::Status SwapAndSave(const char* in, const char* out, const char* from, const char* to) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Model::Load(in));
  GRAPHKIT_ASSIGN_OR_RETURN(const Model edited, SwapActivation(model, from, to));
  GRAPHKIT_RETURN_IF_ERROR(SaveFolder(edited, out, Encoding::kBinary));

  GRAPHKIT_ASSIGN_OR_RETURN(const Model saved, Model::Load(out));
  GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, Compare(model, saved));
  std::cout << ToText(diff);
  return absl::OkStatus();
}

}  // namespace example

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 5 ? example::SwapAndSave(argv[1], argv[2], argv[3], argv[4])
                : graphkit::Invalid("usage: swap_activation IN OUT OLD_OP NEW_OP");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
