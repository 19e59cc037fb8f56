// Runs a SavedModel on the first rows of an input, for several batch sizes in one Session, and
// saves all the results one after the other. saved_models.py checks them.
#include <iostream>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/tensor/npy.h"

namespace {

using namespace graphkit;

absl::Status RunBatches(absl::Span<char* const> args) {
  GRAPHKIT_REQUIRE(args.size() > 4, "usage: bench_batches MODEL IN.npy OUT.npy BATCH...");
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Model::Load(args[1]));
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, LoadNpy(args[2]));
  Exprs results;
  for (const char* batch : args.subspan(4)) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        auto outputs,
        session.RunSignature("serving_default", {{"x", x.Slice(0, 0, std::stoi(batch))}}));
    results.push_back(Expr(outputs["output_0"]));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor all, Concat(results, 0).value());
  return SaveNpy(all, args[3]);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = RunBatches({argv, static_cast<size_t>(argc)});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
