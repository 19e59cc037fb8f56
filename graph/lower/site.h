// The second step of lowering: the ops of ONNX and TensorFlow Lite, each defined by ours.
#pragma once

#include "graphkit/graph/lower/value.h"

namespace graphkit::lower {

using internal::OpKind;
using internal::OpTraits;

// The attrs of one node, with the format's defaults. Asking for one that is absent, or of another
// kind, is an error.
class NodeAttrs {
 public:
  explicit NodeAttrs(const Attrs& attrs) : attrs_(attrs) {}

  const Attrs& attrs() const { return attrs_; }
  bool Has(absl::string_view name) const { return attrs_.Find(name) != nullptr; }
  template <typename T>
  T Get(absl::string_view name) const {
    const AttrData* found = attrs_.Find(name);
    AttrData value = found != nullptr ? *found : AttrData();
    if (found == nullptr || !value.Settle(AttrData(T{}).kind()))
      Reject("attr ", Quote(name), found == nullptr ? " is missing" : " is of the wrong kind");
    return std::get<T>(std::move(value));
  }
  int64_t Int(absl::string_view name) const { return Get<int64_t>(name); }
  int64_t Int(absl::string_view name, int64_t fallback) const {
    return Has(name) ? Int(name) : fallback;
  }
  // A bool, or an int that is not 0. False if it is absent.
  bool Flag(absl::string_view name) const;
  double Float(absl::string_view name) const { return Get<float>(name); }
  std::string String(absl::string_view name) const { return Get<std::string>(name); }
  Dims Ints(absl::string_view name, const Dims& fallback = {}) const {
    return Has(name) ? Get<Dims>(name) : fallback;
  }
  int64_t num_outputs() const;

 private:
  const Attrs& attrs_;
};

// What a rule for dtypes sees.
class TypeSite : public NodeAttrs {
 public:
  TypeSite(const Attrs& attrs, absl::Span<const DType> inputs);

  // kInvalid if the input is absent.
  DType input(size_t i) const { return i < inputs_.size() ? inputs_[i] : DType::kInvalid; }

 private:
  std::vector<DType> inputs_;
};

// What a lowering sees. Inputs go by their position in the file.
class Site : public NodeAttrs {
 public:
  Site(const Attrs& attrs, Values inputs, std::vector<DType> outputs)
      : NodeAttrs(attrs), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  const Values& inputs() const { return inputs_; }
  const Value& input(size_t i) const;
  Value optional(size_t i) const { return i < inputs_.size() ? inputs_[i] : Value(); }
  DType output_dtype(size_t i = 0) const { return outputs_.at(i); }
  // The same node with other inputs.
  Site WithInputs(Values inputs) const { return {attrs(), std::move(inputs), outputs_}; }

 private:
  Values inputs_;
  std::vector<DType> outputs_;
};

// It may give more outputs than the node has. They are cast to the dtypes that the node must give.
using Lowering = Values (*)(const Site&);
using DTypeRule = DType (*)(const TypeSite&, int64_t port);

struct NativeOp {
  absl::string_view name;
  Lowering lower;
  // By default the outputs are like the first input, unless the node has the attr kOutputDTypes.
  DTypeRule dtype = nullptr;
  // For whoever looks at the graph before it is expanded. Unless the op only moves elements, its
  // lowering gets 16-bit floats as float32.
  OpTraits traits;
  // If it moves elements: a bit for each input that only steers it.
  uint32_t steering_inputs = 0;
};

inline constexpr absl::string_view kOutputDTypes = "(dtypes)";

// An op whose results hold only elements of its first input, or of all if `steering` is 0.
inline NativeOp Moving(absl::string_view name, Lowering lower, uint32_t steering = ~1U,
                       OpKind kind = OpKind::kOther) {
  return {name, lower, nullptr, {.kind = kind, .moves_elements = true}, steering};
}
inline NativeOp Applying(ScalarFunction function, NativeOp op) {
  op.traits.function = function;
  return op;
}
inline NativeOp Typed(DTypeRule rule, NativeOp op) {
  op.dtype = rule;
  return op;
}
inline NativeOp OfKind(OpKind kind, NativeOp op) {
  op.traits.kind = kind;
  return op;
}

// A name as a template argument, for the many ops that are just one of TensorFlow's.
template <size_t kSize>
struct OpName {
  // NOLINTNEXTLINE(google-explicit-constructor,modernize-avoid-c-arrays)
  constexpr OpName(const char (&name)[kSize]) { std::ranges::copy(name, text.begin()); }
  absl::string_view view() const { return {text.data(), kSize - 1}; }

  std::array<char, kSize> text{};
};

template <OpName kOp>
Values As(const Site& op) {
  return ApplyAll(kOp.view(), op.inputs());
}

// The same for one whose attrs have the same names too.
template <OpName kOp>
Values AsWithAttrs(const Site& op) {
  return ApplyAll(kOp.view(), op.inputs(), op.attrs());
}

// Makes ops known to the executor, each under `prefix` and its name. Call it once for each format.
void RegisterNativeOps(absl::string_view prefix, const std::vector<NativeOp>& ops);

}  // namespace graphkit::lower
