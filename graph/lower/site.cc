#include "graphkit/graph/lower/site.h"

#include <map>
#include <mutex>

#include "graphkit/graph/formats/native/conventions.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::lower {
namespace {

// Entries are never changed or removed.
class NativeOps {
 public:
  static NativeOps& Get() {
    static NativeOps& ops = *new NativeOps;
    return ops;
  }

  absl::string_view Add(std::string name, const NativeOp& op) {
    const std::lock_guard lock(mutex_);
    return ops_.emplace(std::move(name), op).first->first;
  }
  const NativeOp& Of(const Attrs& attrs) {
    const std::lock_guard lock(mutex_);
    return ops_.at(NodeAttrs(attrs).String(kOwnName));
  }

 private:
  std::mutex mutex_;
  std::map<std::string, NativeOp> ops_;
};

// With an empty entry for each input that is absent.
template <typename T>
std::vector<T> ByPosition(const NodeAttrs& node, std::vector<T> present) {
  for (const int64_t position : node.Ints(native::kAbsentInputs)) {
    Ensure(position >= 0 && position <= std::ssize(present), "there is no input ", position);
    present.insert(present.begin() + position, T());
  }
  return present;
}

absl::StatusOr<std::vector<DType>> OutputDTypes(const Attrs& attrs,
                                                absl::Span<const DType> inputs) {
  return Attempt([&] {
    const TypeSite site(attrs, inputs);
    if (site.Has(kOutputDTypes)) return site.Get<std::vector<DType>>(kOutputDTypes);
    const DTypeRule rule = NativeOps::Get().Of(attrs).dtype;
    std::vector<DType> dtypes;
    dtypes.reserve(site.num_outputs());
    for (int64_t port = 0; port < site.num_outputs(); ++port)
      dtypes.push_back(rule != nullptr ? rule(site, port) : site.input(0));
    return dtypes;
  });
}

void ExpandNative(Expansion& e) {
  const ExpansionScope scope(e);
  const NativeOp& op = NativeOps::Get().Of(e.attrs());
  Values inputs;
  DTypes dtypes;
  for (int i = 0; i < e.num_inputs(); ++i) {
    dtypes.push_back(e.operand(i).dtype());
    inputs.emplace_back(e.input(i), e.operand(i));
    const bool is_half = dtypes[i] == DType::kFloat16 || dtypes[i] == DType::kBFloat16;
    if (!is_half || op.traits.moves_elements) continue;
    // A setting such as a scale must stay a constant.
    constexpr int64_t kSmall = 16;
    const Value& half = inputs.back();
    inputs.back() = half.known().has_data() && half.size() <= kSmall
                        ? Constant(Take(graphkit::Cast(half.Elements(), DType::kFloat32)))
                        : Cast(half, DType::kFloat32);
  }
  const std::vector<DType> outputs = Take(OutputDTypes(e.attrs(), dtypes));
  const Values results =
      op.lower(Site(e.attrs(), ByPosition(NodeAttrs(e.attrs()), std::move(inputs)), outputs));
  Ensure(results.size() >= outputs.size(), "cannot have ", Plural(std::ssize(outputs), "output"));
  std::vector<Term> terms;
  terms.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) terms.push_back(Cast(results[i], outputs[i]).term());
  Take(e.Return(std::move(terms)));
}

// An op is expanded only once all its shapes are known.
absl::Status Expand(Expansion& e) {
  for (int i = 0; i < e.num_inputs(); ++i) {
    if (!e.operand(i).shape().IsKnown()) return absl::UnavailableError("a shape is not known yet");
  }
  return Attempt([&] { ExpandNative(e); });
}

absl::StatusOr<Tensors> Evaluate(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Expansion steps, Expansion::Of(Expand, c.attrs(), c.inputs()));
  return steps.Evaluate(c.inputs(), {c.scratch(), c.environment()});
}

}  // namespace

bool NodeAttrs::Flag(absl::string_view name) const {
  const bool* flag = attrs_.Find<bool>(name);
  return flag != nullptr ? *flag : Int(name, 0) != 0;
}

int64_t NodeAttrs::num_outputs() const { return Int(native::kOutputCount, 1); }

TypeSite::TypeSite(const Attrs& attrs, absl::Span<const DType> inputs)
    : NodeAttrs(attrs), inputs_(ByPosition(*this, std::vector(inputs.begin(), inputs.end()))) {}

const Value& Site::input(size_t i) const {
  Ensure(static_cast<bool>(optional(i)), "input ", i, " is missing");
  return inputs_[i];
}

void RegisterNativeOps(absl::string_view prefix, const std::vector<NativeOp>& ops) {
  for (const NativeOp& native : ops) {
    Op op = {.name = NativeOps::Get().Add(Cat(prefix, native.name), native),
             .evaluate = Evaluate,
             .effect = native.traits.kind == OpKind::kRandom ? Effect::kOther : Effect::kNone,
             .gpu = {.host_inputs = native.steering_inputs & ~GpuSupport::kLastInput},
             .traits = native.traits};
    op.traits.expand = Expand;
    op.traits.types = OutputDTypes;
    internal::RegisterLoweredOp(op);
  }
}

}  // namespace graphkit::lower
