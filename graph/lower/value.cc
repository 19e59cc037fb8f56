#include "graphkit/graph/lower/value.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::lower {
namespace {

// Recurrent ops are unrolled, and so are some windows.
constexpr size_t kMostSteps = 500'000;

thread_local Expansion* current = nullptr;

[[noreturn]] void PutOff() { Throw(absl::UnavailableError("a value is not known yet")); }

Values AddStep(Call call, const Values& inputs) {
  Ensure(current->steps().size() < kMostSteps, "it would take over ", Plural(kMostSteps, "step"));
  absl::InlinedVector<const Tensor*, 4> operands;
  std::vector<Term> terms;
  for (const Value& input : inputs) {
    operands.push_back(&input.known());
    terms.push_back(input.term());
  }
  absl::StatusOr<Tensors> outputs = call.Infer({call.attrs, operands});
  Take(WithContext(outputs.status(), "as ", call.name));
  const Term first = current->Add(std::move(call), std::move(terms));
  Values values;
  for (Tensor& output : *outputs)
    values.emplace_back(first.Output(static_cast<int>(values.size())), std::move(output));
  return values;
}

Dims Permuted(const Dims& dims, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(dims.at(axis));
  return result;
}

}  // namespace

const Shape& Value::shape() const {
  Ensure(!known_.is_null(), "an input is missing");
  if (!known_.shape().IsKnown()) PutOff();
  return known_.shape();
}

const Value& Value::OfRank(int wanted, absl::string_view what) const {
  Ensure(rank() == wanted, what, " must have rank ", wanted, ", but is ", shape());
  return *this;
}

Tensor Value::Elements() const {
  if (size() == 0) return Take(Tensor::Zeros(dtype(), shape()));
  if (!known_.has_data()) PutOff();
  return Take(known_.ContiguousOn(nullptr));
}

Dims Value::Ints() const {
  const Tensor elements = Elements();
  return ToInts(IsInteger(dtype()) ? elements : Take(graphkit::Cast(elements, DType::kInt64)));
}

int64_t Value::Int() const {
  Ensure(size() == 1, "expected one number, not ", known_.spec());
  return Ints()[0];
}

std::vector<double> Value::Floats() const {
  return Take(graphkit::Cast(Elements(), DType::kFloat64)).ToVector<double>();
}

double Value::Float() const {
  Ensure(size() == 1, "expected one number, not ", known_.spec());
  return Floats()[0];
}

ExpansionScope::ExpansionScope(Expansion& expansion) : outer_(std::exchange(current, &expansion)) {}
ExpansionScope::~ExpansionScope() { current = outer_; }

Values ApplyAll(absl::string_view op, const Values& inputs, const Attrs& attrs) {
  DTypes dtypes;
  for (const Value& input : inputs) {
    Ensure(static_cast<bool>(input), "an input is missing");
    dtypes.push_back(input.dtype());
  }
  absl::StatusOr<Call> call = Bind(*FindSignature(op), attrs, dtypes);
  Take(WithContext(call.ok() ? CheckRunnable(*call, dtypes) : call.status(), "as ", op));
  if (const AttrData* mark = attrs.Find(kRestoresLayout)) call->attrs.Add(kRestoresLayout, *mark);
  return AddStep(*std::move(call), inputs);
}

Value Apply(absl::string_view op, const Values& inputs, const Attrs& attrs) {
  return ApplyAll(op, inputs, attrs).at(0);
}

Values Compute(const Op& op, const Values& inputs, Attrs attrs, const std::vector<Spec>& outputs) {
  Call call{.name = op.name, .op = &op, .attrs = std::move(attrs)};
  std::vector<Shape> shapes;
  for (const auto& [dtype, shape] : outputs) {
    Take(shape.Validate());
    call.output_dtypes.push_back(dtype);
    shapes.push_back(shape);
  }
  call.attrs.Add("shapes", std::move(shapes));
  return AddStep(std::move(call), inputs);
}

absl::StatusOr<Shapes> GivenShapes(const ShapeContext& c) {
  const auto& shapes = c.attr<std::vector<Shape>>("shapes");
  return Shapes(shapes.begin(), shapes.end());
}

Value Constant(const Tensor& value) {
  static const Op* const op = FindOp("Const");
  Call call{.name = op->name,
            .op = op,
            .attrs = {{"dtype", value.dtype()}, {"value", value}},
            .output_dtypes = {value.dtype()}};
  return {AddStep(std::move(call), {})[0].term(), value};
}

Value Scalar(double number, DType dtype) {
  return Constant(Take(graphkit::Cast(Tensor::Scalar(number), dtype)));
}

Value Index(int64_t number, DType dtype) { return Reshape(IntList({number}, dtype), {}); }

Value IntList(const Dims& numbers, DType dtype) {
  for (const int64_t number : numbers)
    Ensure(dtype != DType::kInt32 || std::in_range<int32_t>(number), number, " is too large");
  return Constant(Take(graphkit::Cast(
      Tensor::Of<int64_t>({std::ssize(numbers)}, {numbers.begin(), numbers.end()}), dtype)));
}

Value Filled(const Shape& shape, double number, DType dtype) {
  return Apply("Fill", {IntList(shape.dims()), Scalar(number, dtype)});
}

Value Iota(int64_t count) { return Tabulate<int64_t>({count}, std::identity{}); }

Dims AxesUpTo(int64_t rank, int64_t first) {
  Dims axes(std::max<int64_t>(rank - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value operator+(const Value& a, const Value& b) { return Apply("AddV2", {a, b}); }
Value operator-(const Value& a, const Value& b) { return Apply("Sub", {a, b}); }
Value operator*(const Value& a, const Value& b) { return Apply("Mul", {a, b}); }
Value operator/(const Value& a, const Value& b) { return Apply("Div", {a, b}); }
Value operator+(const Value& a, double b) { return b == 0 ? a : With("AddV2", a, b); }
Value operator-(const Value& a, double b) { return b == 0 ? a : With("Sub", a, b); }
Value operator*(const Value& a, double b) { return b == 1 ? a : With("Mul", a, b); }
Value operator/(const Value& a, double b) { return b == 1 ? a : With("Div", a, b); }
Value operator-(double a, const Value& b) { return Scalar(a, b.dtype()) - b; }

Value With(absl::string_view op, const Value& a, double b) {
  return Apply(op, {a, Scalar(b, a.dtype())});
}

Value Clamp(const Value& x, double low, double high) {
  if (IsFloat(x.dtype()) && low == 0 && high == 6) return Apply("Relu6", {x});
  return With("Minimum", With("Maximum", x, low), high);
}

Value Where(const Value& condition, const Value& yes, const Value& no) {
  return Apply("SelectV2", {condition, yes, no});
}

Value Cast(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : Apply("Cast", {x}, {{"DstT", dtype}});
}

Value MatMul(const Value& a, const Value& b, bool transpose_a, bool transpose_b) {
  return Apply("BatchMatMulV2", {a, b}, {{"adj_x", transpose_a}, {"adj_y", transpose_b}});
}

Value Reduce(absl::string_view op, const Value& x, const Dims& axes) {
  return Apply(op, {x, IntList(axes)}, {{"keep_dims", true}});
}

Value Gelu(const Value& x, bool by_tanh) {
  constexpr double kCubic = 0.044715;
  const Value sign = by_tanh ? Apply("Tanh", {(x + x * x * x * kCubic) *
                                              (std::numbers::sqrt2 * std::numbers::inv_sqrtpi)})
                             : Apply("Erf", {x * (1 / std::numbers::sqrt2)});
  return x * 0.5 * (sign + 1);
}

Value HardSwish(const Value& x) { return x * Clamp(x + 3, 0, 6) * (1.0 / 6); }

Value PRelu(const Value& x, const Value& slope) { return Where(With("Less", x, 0), x * slope, x); }

Value Reshape(const Value& x, const Dims& dims) {
  if (x.dims() == dims) return x;
  const bool is_view = x.known().has_data() && x.known().IsContiguous() &&
                       Shape(dims).Validate().ok() && Shape(dims).num_elements() == x.size();
  return is_view ? Constant(x.known().Reshape(dims)) : Apply("Reshape", {x, IntList(dims)});
}

Value WithAxis(const Value& x, int64_t axis) {
  Dims dims = x.dims();
  dims.insert(dims.begin() + Take(ResolveAxis(axis, x.rank() + 1)), 1);
  return Reshape(x, dims);
}

Value WithoutAxes(const Value& x, const Dims& axes) {
  std::vector<bool> goes(x.rank(), false);
  for (const int64_t axis : axes) {
    Ensure(x.dim(axis) == 1, "axis ", axis, " of ", x.shape(), " does not have a size of 1");
    goes[x.Axis(axis)] = true;
  }
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!goes[axis]) dims.push_back(x.dim(axis));
  }
  return Reshape(x, dims);
}

Value AlongAxis(const Value& vector, int64_t axis, int64_t rank) {
  if (vector.size() == 1) return Reshape(vector, {});
  Dims dims(rank - Take(ResolveAxis(axis, rank)), 1);
  dims[0] = vector.size();
  return Reshape(vector, dims);
}

Value BroadcastTo(const Value& x, const Dims& dims) {
  return x.dims() == dims ? x : Apply("BroadcastTo", {x, IntList(dims)});
}

Value Transpose(const Value& x, const Dims& order) {
  return order == AxesUpTo(x.rank()) ? x : Apply("Transpose", {x, IntList(order)});
}

Value Rearranged(const Value& weights, const Dims& order) {
  Ensure(std::ssize(order) == weights.rank(), "the weights cannot be ", weights.shape());
  if (weights.size() == 0) return Reshape(weights, Permuted(weights.dims(), order));
  return weights.known().has_data() ? Constant(weights.known().Permute(order))
                                    : Transpose(weights, order);
}

Value MoveAxis(const Value& x, int64_t from, int64_t to) {
  Dims order = AxesUpTo(x.rank());
  order.erase(order.begin() + x.Axis(from));
  order.insert(order.begin() + x.Axis(to), x.Axis(from));
  return Transpose(x, order);
}

Value Slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  axis = x.Axis(axis);
  Ensure(count >= 0, "cannot take ", count, " elements along axis ", axis, " of ", x.shape());
  if (count == 0) start = 0;
  if (count <= 1) step = 1;
  if (start == 0 && count == x.dim(axis) && step == 1) return x;
  Dims begin(x.rank(), 0);
  Dims size = x.dims();
  begin[axis] = start;
  size[axis] = count;
  if (step == 1) return Apply("Slice", {x, IntList(begin), IntList(size)});
  const double last =
      static_cast<double>(start) + static_cast<double>(count - 1) * static_cast<double>(step);
  Ensure(last >= 0 && last < static_cast<double>(x.dim(axis)), "a slice leaves ", x.shape());
  return Gather(x, Tabulate<int64_t>({count}, [&](int64_t i) { return start + i * step; }), axis);
}

Value Reverse(const Value& x, const Dims& axes) { return Apply("ReverseV2", {x, IntList(axes)}); }

Value Gather(const Value& x, const Value& indices, int64_t axis, int64_t batch_dims) {
  return Apply("GatherV2", {x, indices, Index(x.Axis(axis))}, {{"batch_dims", batch_dims}});
}

Value Concat(const Values& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  Values inputs = parts;
  inputs.push_back(Index(parts.at(0).Axis(axis), DType::kInt32));
  return Apply("ConcatV2", inputs);
}

Value Stack(const Values& parts, int64_t axis) { return Apply("Pack", parts, {{"axis", axis}}); }

Values Unstack(const Value& x, int64_t axis) {
  Ensure(x.dim(axis) < int64_t{kMostSteps}, "it would take over ", Plural(kMostSteps, "step"));
  return ApplyAll("Unpack", {x}, {{"num", x.dim(axis)}, {"axis", axis}});
}

Values Split(const Value& x, int64_t axis, const Dims& sizes) {
  Ensure(std::ranges::none_of(sizes, [](int64_t size) { return size < 0; }), "cannot split into ",
         FormatDims(sizes));
  return ApplyAll("SplitV", {x, IntList(sizes), Index(x.Axis(axis), DType::kInt32)},
                  {{"num_split", std::ssize(sizes)}});
}

Value Pad(const Value& x, const Dims& before, const Dims& after, const Value& fill) {
  Dims pairs;
  for (int axis = 0; axis < x.rank(); ++axis)
    pairs.insert(pairs.end(),
                 {std::max<int64_t>(before.at(axis), 0), std::max<int64_t>(after.at(axis), 0)});
  Value y = x;
  if (std::ranges::count(pairs, 0) < std::ssize(pairs)) {
    const Value paddings = Reshape(IntList(pairs), {x.rank(), 2});
    y = fill ? Apply("PadV2", {x, paddings, Reshape(fill, {})}) : Apply("Pad", {x, paddings});
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t head = std::clamp<int64_t>(before[axis], -Shape::kMaxElements, 0);
    const int64_t tail = std::clamp<int64_t>(after[axis], -Shape::kMaxElements, 0);
    y = Slice(y, axis, -head, y.dim(axis) + head + tail);
  }
  return y;
}

}  // namespace graphkit::lower
