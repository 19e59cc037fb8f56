// The record that describes an op, and what its functions are given.
//
// The signature table has already settled the number of inputs, their dtypes and the attrs. Then
// the shape rule validates, the caller allocates, and the kernel computes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graphkit/graph/ops/attrs.h"
#include "graphkit/kernels/cpu/routine.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit {

using Shapes = absl::InlinedVector<Shape, 1>;
using TensorRefs = absl::Span<const Tensor* const>;

// Inputs have known shapes and are contiguous. While planning, only constants have data.
class ShapeContext {
 public:
  ShapeContext(const Attrs& attrs, TensorRefs inputs) : attrs_(attrs), inputs_(inputs) {}

  const Attrs& attrs() const { return attrs_; }
  template <typename T>
  const T& attr(absl::string_view name) const {
    return attrs_.Get<T>(name);
  }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const Tensor& input(int i) const { return *inputs_[i]; }
  const Shape& shape(int i) const { return input(i).shape(); }
  DType dtype(int i) const { return input(i).dtype(); }

  // These read an input's values. If it has none yet they return Unavailable, which a rule passes
  // on to make the op wait for run time. `what` names the input in errors.
  absl::StatusOr<Tensor> Value(int i) const;
  absl::StatusOr<Dims> Ints(int i) const;
  absl::StatusOr<Dims> IntVector(int i, absl::string_view what) const;
  absl::StatusOr<int64_t> IntScalar(int i, absl::string_view what) const;
  // A scalar in [-rank, rank), made non-negative.
  absl::StatusOr<int64_t> Axis(int i, int64_t rank) const;

 private:
  const Attrs& attrs_;
  TensorRefs inputs_;
};

// Inputs are aligned too, and outputs have the shapes that the rule gave.
class KernelContext : public ShapeContext {
 public:
  KernelContext(const Attrs& attrs, TensorRefs inputs, TensorRefs outputs, Scratch& scratch)
      : ShapeContext(attrs, inputs), outputs_(outputs), scratch_(scratch) {}

  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  const Tensor& output(int i = 0) const { return *outputs_[i]; }
  Scratch& scratch() const { return scratch_; }

 private:
  TensorRefs outputs_;
  Scratch& scratch_;
};

// An op made ready for fixed shapes. Several threads may run it at once.
struct Kernel {
  std::function<absl::Status(const KernelContext&)> run;
  std::string implementation;  // For profiles; may be empty.
  // A bit for each input whose memory the first output may take over, if they are alike.
  uint32_t reusable_inputs = 0;
};

// Runs `routine` on inputs `a` and `b`.
absl::StatusOr<Kernel> KernelOf(absl::StatusOr<cpu::Routine> routine, int a = 0, int b = 1);

struct Op {
  absl::string_view name;
  absl::StatusOr<Shapes> (*shape)(const ShapeContext&) = nullptr;

  // An op has one of these two, or neither if each output is a view of the input at its position.
  absl::Status (*cpu)(const KernelContext&) = nullptr;
  // For set-up that is worth doing once. It may depend on attrs and shapes, but not on values.
  absl::StatusOr<Kernel> (*prepare)(const ShapeContext&, const Shapes& outputs) = nullptr;

  // The kernel sees float16 and bfloat16 as float32.
  bool widens_half = false;
  // The kernel reads each element of its inputs before it writes the same one of its output.
  bool elementwise = false;
  // The kernel reads only the shapes of its inputs, so it can run while planning.
  bool ignores_values = false;

  bool is_view() const { return cpu == nullptr && prepare == nullptr; }
};

// Helpers for shape rules.

// One output, shaped like the first input.
absl::StatusOr<Shapes> SameShape(const ShapeContext& c);
// One output, to whose shape all inputs broadcast.
absl::StatusOr<Shapes> BroadcastShape(const ShapeContext& c);
// An axis in [-rank, rank), made non-negative.
absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank);
absl::Status ExpectRank(const Shape& shape, int rank, absl::string_view what);

// `shape` with one axis resized, removed or added.
Shape WithDim(const Shape& shape, int64_t axis, int64_t size);
Shape WithoutDim(const Shape& shape, int64_t axis);
Shape WithNewDim(const Shape& shape, int64_t axis, int64_t size);

// A view as [all before `axis`, `axis`, all after it].
Tensor AroundAxis(const Tensor& tensor, int64_t axis);

// Whether the data_format attr, if there is one, puts channels before the spatial axes.
bool IsChannelsFirst(const Attrs& attrs);

}  // namespace graphkit
