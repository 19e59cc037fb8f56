// The record that describes an op, and what its functions are given.
//
// The op's signature has already settled the number of inputs, their dtypes and the attrs. Then the
// shape rule validates, the caller allocates, and the kernel computes.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/ops/attrs.h"
#include "graphkit/graph/ops/traits.h"
#include "graphkit/kernels/device/target.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit {

using Shapes = absl::InlinedVector<Shape, 1>;
using Tensors = absl::InlinedVector<Tensor, 1>;
using TensorRefs = absl::Span<const Tensor* const>;
using MaybeInts = absl::InlinedVector<std::optional<int64_t>, 6>;

// C++ code to run as an op. It may be called from any thread that runs the graph. It may keep its
// inputs.
using HostCallable = std::function<absl::StatusOr<std::vector<Tensor>>(const std::vector<Tensor>&)>;

// What a shape rule sees. While a graph is built or planned, only constants have data, and shapes
// may be partly unknown. Before a kernel runs, its rule has accepted shapes that are all known.
//
// The methods that return a status give Unavailable for what is not known yet. A rule that passes
// that on says nothing about its outputs. `what` names the input in errors.
class ShapeContext {
 public:
  // Marks the unknown entries in `partial_values`.
  static constexpr int32_t kUnknownValue = std::numeric_limits<int32_t>::min();

  // `partial_values` is empty, or has for each input null or what is known of its integers.
  ShapeContext(const Attrs& attrs, TensorRefs inputs, TensorRefs partial_values = {})
      : attrs_(attrs), inputs_(inputs), partial_values_(partial_values) {}

  const Attrs& attrs() const { return attrs_; }
  template <typename T>
  const T& attr(absl::string_view name) const {
    return attrs_.Get<T>(name);
  }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  TensorRefs inputs() const { return inputs_; }
  const Tensor& input(int i) const { return *inputs_[i]; }
  const Shape& shape(int i) const { return input(i).shape(); }
  DType dtype(int i) const { return input(i).dtype(); }
  bool has_value(int i) const {
    missed_a_value_ = missed_a_value_ || !input(i).has_data();
    return input(i).has_data();
  }
  // Whether the rule has looked for a value that is not known yet, and so must see it later.
  bool missed_a_value() const { return missed_a_value_; }

  // The shape of an input, once it has a rank.
  absl::StatusOr<Shape> Ranked(int i) const;
  // The shape of an input that must have this rank.
  absl::StatusOr<Shape> WithRank(int i, int rank, absl::string_view what) const;
  // Old graphs often hold a vector of one where a scalar is meant, so that passes too.
  absl::Status ExpectScalar(int i, absl::string_view what) const;

  absl::StatusOr<Tensor> Value(int i) const;
  absl::StatusOr<Dims> Ints(int i) const;
  absl::StatusOr<Dims> IntVector(int i, absl::string_view what) const;
  absl::StatusOr<int64_t> IntScalar(int i, absl::string_view what) const;
  // A scalar in [-rank, rank), made non-negative.
  absl::StatusOr<int64_t> Axis(int i, int64_t rank) const;

  // These need no value. They give as much as is known.

  // The entries of a vector or a scalar, once their number is known.
  absl::StatusOr<MaybeInts> PartialInts(int i, absl::string_view what) const;
  // A vector of sizes, none of which may be negative.
  absl::StatusOr<Shape> ShapeValue(int i, absl::string_view what) const;
  // One such size.
  absl::StatusOr<int64_t> SizeValue(int i, absl::string_view what) const;

 private:
  const Attrs& attrs_;
  TensorRefs inputs_;
  TensorRefs partial_values_;
  mutable bool missed_a_value_ = false;
};

// Inputs are contiguous and aligned, and outputs have the shapes that the rule gave.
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

class Resources;

// What ops with state or control flow need from whatever runs them.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual Resources& resources() const = 0;
  // Empty for an eager call.
  virtual absl::string_view node_name() const = 0;
  // Whether the caller has no more use for an input, so that the op may take it over.
  virtual bool IsLastUse(int input) const = 0;
  // Runs a function that one of the op's attrs names. The arguments stand for the op's last inputs.
  virtual absl::StatusOr<Tensors> RunFunction(const FunctionName& function, Tensors arguments) = 0;
};

// Inputs are contiguous and aligned, but their memory may be lent only for this call: an op that
// keeps one keeps its Owned() form.
class EvaluateContext : public ShapeContext {
 public:
  EvaluateContext(const Attrs& attrs, TensorRefs inputs, Scratch& scratch, Environment& environment)
      : ShapeContext(attrs, inputs), scratch_(scratch), environment_(environment) {}

  Scratch& scratch() const { return scratch_; }
  Environment& environment() const { return environment_; }

 private:
  Scratch& scratch_;
  Environment& environment_;
};

// An op made ready for fixed shapes. Several threads may run it at once.
struct Kernel {
  std::function<absl::Status(const KernelContext&)> run;
  std::string implementation;  // For profiles; may be empty.
  double flops = 0;            // Likewise. Of a product or a convolution as it is written.
  // A bit for each input whose memory the first output may take over, if they are alike.
  uint32_t reusable_inputs = 0;
  // On a GPU: it copies to or from the host, and so cannot be part of a CUDA Graph.
  bool transfers = false;
};

// How an op runs when there is a GPU. By default it falls back to the CPU.
struct GpuSupport {
  static constexpr uint32_t kLastInput = 1U << 31;
  static constexpr uint32_t kAllInputs = ~0U;

  bool IsHostInput(int input, int count) const {
    return host_inputs == kAllInputs || (input < 31 && (host_inputs >> input & 1) != 0) ||
           (input == count - 1 && (host_inputs & kLastInput) != 0);
  }

  // As Op::prepare, for tensors that are not empty. Unimplemented makes it fall back.
  absl::StatusOr<Kernel> (*prepare)(const ShapeContext&, const Tensors& outputs,
                                    const Target&) = nullptr;
  // Op::cpu calls nothing but Copy and FillWithZeros, so it serves as it is.
  bool only_copies = false;
  // It leaves its inputs wherever they are, and that is no fallback.
  bool passes_on = false;
  // A bit for each input that stays on the host, as all must that the shape rule reads.
  uint32_t host_inputs = 0;
};

enum class Effect : uint8_t {
  kNone,            // The results follow from the inputs, so it may run early or not at all.
  kNamesResource,   // Gives the same handle every time.
  kReadsVariable,   // The one in its first input, and does nothing else.
  kWritesVariable,  // The one in its first input.
  kOther,
};

struct Op {
  absl::string_view name;
  // One shape per output. Only an op with `evaluate` may go without a rule.
  absl::StatusOr<Shapes> (*shape)(const ShapeContext&) = nullptr;

  // An op has one of these three, or none if each output is a view of the input at its position.
  absl::Status (*cpu)(const KernelContext&) = nullptr;
  // For set-up that is worth doing once. It may depend on attrs and shapes, but not on values.
  absl::StatusOr<Kernel> (*prepare)(const ShapeContext&, const Shapes& outputs) = nullptr;
  // For an op that makes its own outputs: their sizes come from the work itself, or are handles.
  absl::StatusOr<Tensors> (*evaluate)(const EvaluateContext&) = nullptr;

  Effect effect = Effect::kNone;
  // The kernel sees float16 and bfloat16 as float32.
  bool widens_half = false;
  // The kernel reads each element of its inputs before it writes the same one of its output.
  bool elementwise = false;
  // The kernel reads only the shapes of its inputs, so it can run while planning.
  bool ignores_values = false;
  GpuSupport gpu;
  // Only built-in ops set these.
  internal::OpTraits traits;

  bool is_view() const { return cpu == nullptr && prepare == nullptr && evaluate == nullptr; }
};

// Two common shape rules.

// One output, shaped like the first input.
absl::StatusOr<Shapes> SameShape(const ShapeContext& c);
// One output, to whose shape all inputs broadcast.
absl::StatusOr<Shapes> BroadcastShape(const ShapeContext& c);

}  // namespace graphkit
