#pragma once

#include "graphkit/graph/ops/op.h"

namespace graphkit {

using DTypes = absl::InlinedVector<DType, 4>;

class Placer;

// What a caller lends to Call::Evaluate.
struct Workspace {
  // The last kernel that a call prepared, with the shapes that it suits.
  struct Prepared {
    Shapes shapes;
    Kernel kernel;
    Device* device = nullptr;
  };

  Scratch& scratch;
  Environment& environment;
  Prepared* prepared = nullptr;  // Optional, and for one Call only.
  Placer* placer = nullptr;      // Without one, all is done on the CPU.
};

// An op with its attrs. Building, planning, constant folding and eager execution all go through
// these steps.
struct Call {
  // Abstract outputs, with all that the rule can tell of their shapes. `c` has `attrs`.
  absl::StatusOr<Tensors> Infer(const ShapeContext& c) const;
  // The same with nothing known of them.
  Tensors UnknownOutputs() const;

  // For an op with `cpu` or `prepare`. `outputs` come from Infer(), and all shapes are known.
  absl::StatusOr<Kernel> Prepare(TensorRefs inputs, const Tensors& outputs) const;

  // All at once, into new tensors or views of the inputs, which may be on any device. Work on a GPU
  // is only enqueued.
  absl::StatusOr<Tensors> Evaluate(TensorRefs inputs, const Workspace& workspace) const;

  absl::string_view name;  // The op's, as its signature has it.
  const Op* op = nullptr;  // Null if the op has a signature but no kernel; then only Infer() works.
  Attrs attrs;
  DTypes output_dtypes;
  // Whether the first input is a TensorFlow 1 variable itself, and not its value.
  bool takes_reference = false;
};

// Whether the call rearranges the elements of variant tensors, as Pack or Gather may.
bool MovesVariants(const Call& call);

// What a view op makes of its input, which may be a handle.
inline Tensor ViewAs(const Tensor& input, const Spec& spec) {
  return input.spec() == spec ? input : input.Bitcast(spec.dtype, spec.shape);
}

inline absl::InlinedVector<const Tensor*, 4> RefsTo(absl::Span<const Tensor> tensors) {
  absl::InlinedVector<const Tensor*, 4> refs;
  for (const Tensor& tensor : tensors) refs.push_back(&tensor);
  return refs;
}

}  // namespace graphkit
