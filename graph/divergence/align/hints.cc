#include "graphkit/graph/divergence/align/hints.h"

#include <numeric>
#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/divergence/measure.h"
#include "graphkit/graph/divergence/terminals.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/report/wording.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit::divergence {
namespace {

constexpr size_t kMostNodes = 8;

std::string OpOf(const Replay& replay, NodeId id) {
  return Printable(OpInFile(replay.node(id).op));
}
std::string Short(double x) { return absl::StrFormat("%.3g", x); }

// Leaves out dtypes, quantisation and the settings that do nothing.
bool SaysSomething(absl::string_view name, const AttrData& value) {
  const auto* list = std::get_if<Dims>(&value);
  const auto* number = std::get_if<int64_t>(&value);
  const bool is_step = absl::StrContains(name, "stride") || absl::StrContains(name, "dilation") ||
                       name == "group" || name == "depth_multiplier";
  const std::string text = FormatAttr(EncodeAttr(value));
  return name.find_first_of("(.") == absl::string_view::npos && !absl::StartsWith(name, "_") &&
         name != "version" && name != "use_cudnn_on_gpu" && !std::holds_alternative<DType>(value) &&
         !std::holds_alternative<std::vector<DType>>(value) &&
         !(is_step && ((list != nullptr && std::ranges::count(*list, 1) == std::ssize(*list)) ||
                       (number != nullptr && *number == 1))) &&
         text != "[]" && text != "false" && text != R"("NONE")" && text != R"("NOTSET")" &&
         text != R"("DEFAULT")" && text != R"("NHWC")" && text != "0";
}

std::string DescribeNode(Replay& replay, NodeId id) {
  constexpr int64_t kSpeltOut = 8;
  std::vector<std::string> parts = {OpOf(replay, id)};
  for (const auto& [name, value] : replay.step(id).call.attrs.entries()) {
    if (SaysSomething(name, value))
      parts.push_back(Cat(Printable(name), "=", Clipped(FormatAttr(EncodeAttr(value)), 40)));
  }
  for (const Endpoint input : replay.node(id).inputs) {
    if (!replay.run().IsConstant(input.node)) continue;
    const Tensor& value = replay.run().value(input);
    const bool is_setting = IsHandle(value.dtype()) ? false
                            : IsFloat(value.dtype()) || replay.IsLayer(id)
                                ? value.size() == 1
                                : value.size() <= kSpeltOut;
    parts.push_back(is_setting ? Clipped(FormatValues(value)) : ToString(value.spec()));
  }
  return absl::StrJoin(parts, " ");
}

// Without those that only work out sizes or pass a value on.
std::vector<NodeId> TellingNodes(Replay& replay, const Tie::Stretch& stretch) {
  std::vector<NodeId> nodes;
  for (const NodeId id : stretch.nodes) {
    const Op* op = replay.step(id).call.op;
    const DTypes& dtypes = replay.step(id).call.output_dtypes;
    const bool is_size = !dtypes.empty() &&
                         (dtypes[0] == DType::kInt32 || dtypes[0] == DType::kInt64) &&
                         id != stretch.nodes.back();
    if (op != nullptr && !internal::ForwardsInputs(*op) && !is_size) nodes.push_back(id);
  }
  if (nodes.size() > kMostNodes) nodes.erase(nodes.begin(), nodes.end() - kMostNodes);
  return nodes;
}

std::optional<double> EpsilonIn(Replay& replay, const Tie::Stretch& stretch) {
  constexpr double kLargest = 0.011;
  for (const NodeId id : TellingNodes(replay, stretch)) {
    if (const auto* epsilon = replay.step(id).call.attrs.Find<float>("epsilon")) return *epsilon;
    for (const Endpoint input : replay.node(id).inputs) {
      if (!replay.run().IsConstant(input.node) ||
          !absl::StartsWithIgnoreCase(OpOf(replay, id), "add"))
        continue;
      const Tensor value = replay.Real(input);
      if (!value.is_null() && value.size() == 1 && value.data<float>()[0] > 0 &&
          value.data<float>()[0] < kLargest)
        return value.data<float>()[0];
    }
  }
  return std::nullopt;
}

Tensor Mapped(const Tensor& x, float (*function)(float)) {
  const Tensor y = Take(x.Clone());
  for (float& value : y.mutable_data<float>()) value = function(value);
  return y;
}

// Each element moves `by` places along the axes. Those at the edge stay as they were.
Tensor Shifted(const Tensor& x, const Dims& axes, int64_t by) {
  const Tensor y = Take(x.Clone());
  Tensor from = x;
  Tensor to = y;
  for (const int64_t axis : axes) {
    const int64_t count = x.dim(axis) - std::abs(by);
    from = from.Slice(axis, std::max<int64_t>(-by, 0), count);
    to = to.Slice(axis, std::max<int64_t>(by, 0), count);
  }
  Copy(from, to);
  return y;
}

class HintFinder {
 public:
  HintFinder(Replay& subject, Replay* reference, const Tie& fault)
      : subject_(subject),
        reference_(reference),
        fault_(fault),
        own_(reference != nullptr ? "B" : "A"),
        other_(reference != nullptr ? "A" : "B") {}

  Diagnosis Find() {
    Diagnosis diagnosis = {.culprit = fault_.tensor, .hints = Epsilon()};
    Hints& hints = diagnosis.hints;
    if (fault_.is_reordered) hints = {"the two hold the same numbers, in another order or shape"};
    if (fault_.reference == nullptr || fault_.stretch.nodes.size() > 4 * kMostNodes ||
        !hints.empty())
      return diagnosis;
    subject_.Replace(fault_.tensor, nullptr);
    expected_ = fault_.Expected();
    actual_ = subject_.Real(fault_.tensor);
    const auto try_each = [&](std::initializer_list<Hints (HintFinder::*)()> tests) {
      for (const auto test : tests) {
        if (hints.empty()) hints = (this->*test)();
      }
    };
    try_each({&HintFinder::Clipping, &HintFinder::Activation, &HintFinder::Scaling});
    if (hints.empty()) diagnosis.culprit = Culprit();
    try_each({&HintFinder::Weights, &HintFinder::MissingStep, &HintFinder::Shift,
              &HintFinder::Order, &HintFinder::Borders, &HintFinder::Settings});
    Correct(subject_, fault_);
    return diagnosis;
  }

 private:
  using Hints = std::vector<std::string>;

  bool Agrees(const Tensor& x, const Tensor& y) const {
    return x.shape() == y.shape() &&
           RelativeError(x, y) <= std::min(2 * fault_.allowance, fault_.error / 4);
  }

  // The subject's result with another value for one tensor. Null if it cannot run so.
  Tensor With(Endpoint tensor, const Tensor& value) {
    const std::function<Tensor()> before = subject_.ReplacementOf(tensor);
    subject_.Replace(tensor, [value] { return value; });
    const absl::StatusOr<Tensor> result = Attempt([&] { return subject_.Real(fault_.tensor); });
    subject_.Replace(tensor, before);
    return result.value_or(Tensor());
  }
  bool AgreesWith(Endpoint tensor, const Tensor& value) {
    const Tensor result = With(tensor, Take(value.Contiguous()));
    return !result.is_null() && Agrees(expected_, result);
  }

  // The layer that only a bias, a norm or a Relu follows; or else the last node that does more than
  // quantise.
  Endpoint Culprit() const {
    constexpr auto kTail = std::to_array<absl::string_view>(
        {"add", "addv2", "batchnormalization", "biasadd", "clip", "mul", "relu", "relu6", "sub"});
    std::optional<Endpoint> last;
    for (const NodeId id : std::views::reverse(fault_.stretch.nodes)) {
      const std::string op = absl::AsciiStrToLower(OpOf(subject_, id));
      if (absl::StrContains(op, "quantize") ||
          (id != fault_.tensor.node && (op == "reshape" || op == "flatten")))
        continue;
      if (subject_.OutputsOf(id).size() != 1) break;
      if (subject_.IsLayer(id)) return subject_.OutputsOf(id)[0];
      last = last.value_or(subject_.OutputsOf(id)[0]);
      if (subject_.SourcesOf(id).size() != 1 || std::ranges::count(kTail, op) == 0) break;
    }
    return last.value_or(fault_.tensor);
  }

  Hints Epsilon() {
    const std::optional<double> theirs =
        reference_ != nullptr ? EpsilonIn(*reference_, fault_.partner_stretch) : std::nullopt;
    const std::optional<double> ours = EpsilonIn(subject_, fault_.stretch);
    if (!theirs || !ours || Short(*theirs) == Short(*ours)) return {};
    return {Cat("epsilon is ", Short(*theirs), " in A and ", Short(*ours), " in B")};
  }

  // The attrs that differ, where both end in the same op.
  Hints Settings() {
    Hints hints;
    if (reference_ == nullptr || fault_.partner_stretch.nodes.empty() ||
        reference_->node(fault_.partner.node).op != subject_.node(fault_.tensor.node).op)
      return hints;
    for (const auto& [name, value] : subject_.step(fault_.tensor.node).call.attrs.entries()) {
      const AttrData* theirs = reference_->step(fault_.partner.node).call.attrs.Find(name);
      if (theirs == nullptr || EncodeAttr(*theirs) == EncodeAttr(value) ||
          !(SaysSomething(name, value) || SaysSomething(name, *theirs)))
        continue;
      hints.push_back(Cat(Printable(name), " is ", Clipped(FormatAttr(EncodeAttr(*theirs))),
                          " in A and ", Clipped(FormatAttr(EncodeAttr(value))), " in B"));
    }
    return hints;
  }

  Hints Clipping() {
    if (!fault_.is_clipping) return {};
    const Quantizer* own = subject_.QuantizerOf(fault_.tensor);
    const auto [least, most] =
        std::ranges::minmax((own != nullptr ? expected_ : actual_).data<float>());
    const auto [low, high] =
        (own != nullptr ? own : reference_->QuantizerOf(fault_.partner))->range();
    return {Cat(own != nullptr ? own_ : other_, "'s range of [", Short(low), ", ", Short(high),
                "] is too narrow: ", Short(100 * fault_.clipped),
                "% of the values clip, which reach [", Short(least), ", ", Short(most), "]")};
  }

  Hints Activation() {
    constexpr auto kActivations = std::to_array<std::pair<const char*, float (*)(float)>>({
        {"Relu", [](float x) { return std::max(x, 0.0F); }},
        {"Relu6", [](float x) { return std::clamp(x, 0.0F, 6.0F); }},
        {"Sigmoid", [](float x) { return 1 / (1 + std::exp(-x)); }},
        {"Tanh", [](float x) { return std::tanh(x); }},
    });
    for (const auto& [name, function] : kActivations) {
      const bool own_lacks = Agrees(expected_, Mapped(actual_, function));
      if (own_lacks || Agrees(actual_, Mapped(expected_, function)))
        return {Cat(own_lacks ? own_ : other_, " lacks the ", name, " that ",
                    own_lacks ? other_ : own_, " applies here")};
    }
    return {};
  }

  Hints Weights() {
    for (const NodeId id : TellingNodes(subject_, fault_.stretch)) {
      for (const Endpoint input :
           subject_.IsLayer(id) ? subject_.node(id).inputs : decltype(Node::inputs)()) {
        if (!subject_.run().IsConstant(input.node)) continue;
        if (const std::string change = ChangeToWeight(input); !change.empty())
          return {Cat("they agree if ", own_, "'s ", subject_.Value(input).spec(), " weight of ",
                      OpOf(subject_, id), " ", change)};
      }
    }
    return {};
  }

  std::string ChangeToWeight(Endpoint weight) {
    const Tensor value = subject_.Value(weight);
    if (value.rank() < 2 || value.rank() > 5 || IsHandle(value.dtype())) return "";
    const auto flipped = [](const Tensor& x, int64_t axis) {
      return x.Slice(axis, x.dim(axis) - 1, x.dim(axis), -1);
    };
    for (int64_t i = 0; i < value.rank(); ++i) {
      if (value.dim(i) < 2) continue;
      if (value.rank() > 2 && AgreesWith(weight, flipped(value, i)))
        return Cat("is flipped along axis ", i);
      for (int64_t k = i + 1; k < value.rank(); ++k) {
        if (value.dim(k) < 2) continue;
        if (value.rank() > 3 && k == i + 1 && AgreesWith(weight, flipped(flipped(value, i), k)))
          return Cat("is flipped along axes ", i, " and ", k);
        if (value.dim(i) != value.dim(k) && value.rank() > 2) continue;
        Dims order(value.rank());
        std::iota(order.begin(), order.end(), 0);
        std::swap(order[i], order[k]);
        // One that was transposed and then given its old shape again is read with the sizes
        // swapped.
        const Tensor stored = Take(value.Contiguous()).Reshape(value.Permute(order).shape());
        if (AgreesWith(weight, stored.Permute(order)))
          return Cat("is transposed, with axes ", i, " and ", k, " swapped");
      }
    }
    return "";
  }

  // Whether the reference does something to the stretch's input first.
  Hints MissingStep() {
    if (reference_ == nullptr) return {};
    std::vector<Endpoint> theirs = fault_.partner_stretch.sources;
    for (const NodeId id : TellingNodes(*reference_, fault_.partner_stretch))
      theirs.push_back({.node = id});
    for (const Endpoint source : absl::MakeSpan(fault_.stretch.sources).subspan(0, 2)) {
      const Tensor given = subject_.Value(source);
      for (const Endpoint in_a : theirs) {
        const Tensor other = reference_->Real(in_a);
        if (other.is_null() || given.is_null() || in_a == fault_.partner) continue;
        for (const Reordering& way : ReorderingsBetween(other.shape(), given.shape())) {
          if (!way.is_usual ||
              !AgreesWith(source, subject_.Stored(source, Reordered(other, way, given.shape()),
                                                  given.dtype())))
            continue;
          if (!reference_->OnlyMoves(in_a.node))
            return {
                Cat("B lacks the ", OpOf(*reference_, in_a.node), " that A applies before this")};
          return {
              "B's input has A's values in another order, as when an image is flattened with its "
              "channels on the other side"};
        }
      }
    }
    return {};
  }

  // The share of the elements that agree, of those that are not zero on both sides.
  double ShareThatAgrees(const Tensor& result) const {
    const double room = kHeadroom * fault_.allowance * Sketch::Of(expected_).rms;
    double count = 0;
    double near = 0;
    for (size_t i = 0; const float x : result.data<float>()) {
      const float y = expected_.data<float>()[i++];
      count += x != 0 || y != 0;
      near += (x != 0 || y != 0) && std::abs(x - y) <= room;
    }
    return near / std::max(count, 1.0);
  }

  Hints Shift() {
    const double enough = 0.15 + 2 * ShareThatAgrees(actual_);
    for (const Endpoint source : absl::MakeSpan(fault_.stretch.sources).subspan(0, 1)) {
      const Tensor given = subject_.Value(source);
      if (given.rank() < 3 || given.rank() > 4) continue;
      for (const Dims& axes : given.rank() == 3
                                  ? std::vector<Dims>{{1}, {2}}
                                  : std::vector<Dims>{{1, 2}, {2, 3}, {1}, {2}, {3}}) {
        for (const int64_t by : {1, -1, 2, -2, 4, -4}) {
          if (std::ranges::any_of(
                  axes, [&](int64_t axis) { return given.dim(axis) <= 2 * std::abs(by); }))
            continue;
          const Tensor result = With(source, Shifted(given, axes, by));
          if (!result.is_null() && ShareThatAgrees(result) > enough)
            return {Cat("away from the borders, they agree if ", own_, "'s input moves by ", by,
                        " along ", axes.size() > 1 ? "axes " : "axis ",
                        absl::StrJoin(axes, " and "), ": the padding is on the other side")};
        }
      }
    }
    return {};
  }

  Hints Order() {
    std::vector<float> x = expected_.ToVector<float>();
    std::vector<float> y = actual_.ToVector<float>();
    if (std::isinf(fault_.error) || FirstNonFinite(expected_)) return {};
    std::ranges::sort(x);
    std::ranges::sort(y);
    if (RelativeError(Tensor::Of({std::ssize(x)}, x), Tensor::Of({std::ssize(y)}, y)) >
        kHeadroom * NoiseOf(Precision::kFull))
      return {};
    return {"the two hold the same numbers, in another order"};
  }

  // Whether one is a linear function of the other: as a whole, or for each place along an axis.
  Hints Scaling() {
    if (IsLinear(1, expected_.size()) && ShareThatAgrees(actual_) < 0.5) {
      const Both<Sketch> both = {Sketch::Of(expected_), Sketch::Of(actual_)};
      const double factor = both[1].deviation / both[0].deviation;
      return {std::abs(factor - 1) > fault_.allowance
                  ? Cat(own_, "'s values are scaled by ", Short(factor))
                  : Cat(own_, "'s values are moved by ", Short(both[1].mean - both[0].mean))};
    }
    for (int axis = 1; axis < expected_.rank(); ++axis) {
      if (IsLinear(expected_.dim(axis), expected_.strides()[axis]) &&
          !IsLinear(1, expected_.size()))
        return {Cat(PlacesThatDiffer(axis), " along axis ", axis,
                    " has a scale or an offset of its own, as from another bias, or from a norm "
                    "with other statistics or another epsilon")};
    }
    return {};
  }

  std::string PlacesThatDiffer(int axis) const {
    const double room = kHeadroom * fault_.allowance * Sketch::Of(expected_).rms;
    std::set<int64_t> places;
    for (int64_t i = 0; i < expected_.size() && places.size() < 2; ++i) {
      if (std::abs(expected_.data<float>()[i] - actual_.data<float>()[i]) > room)
        places.insert(i / expected_.strides()[axis] % expected_.dim(axis));
    }
    return places.size() == 1 ? Cat("only place ", *places.begin()) : "each place";
  }

  bool IsLinear(int64_t groups, int64_t stride) const {
    constexpr int64_t kLeastGroup = 8;
    if (expected_.size() < kLeastGroup * groups) return false;
    std::vector<std::array<double, 6>> sums(groups);  // 1, x, y, xx, xy, yy
    for (int64_t i = 0; i < expected_.size(); ++i) {
      const double x = expected_.data<float>()[i];
      const double y = actual_.data<float>()[i];
      if (x == 0 || y == 0 || x == 6 || y == 6) continue;  // A Relu or a Relu6 may have cut it off.
      std::array<double, 6>& sum = sums[i / stride % groups];
      std::ranges::transform(sum, std::array{1.0, x, y, x * x, x * y, y * y}, sum.begin(),
                             std::plus{});
    }
    double residue = 0;
    double signal = 0;
    for (const auto& [n, x, y, xx, xy, yy] : sums) {
      if (n < kLeastGroup / 2.0) continue;
      const double spread = xx - x * x / n;
      residue += yy - y * y / n - (spread > 0 ? std::pow(xy - x * y / n, 2) / spread : 0);
      signal += yy;
    }
    return signal > 0 && std::sqrt(std::max(residue, 0.0) / signal) <=
                             std::min(2 * fault_.allowance, fault_.error / 10);
  }

  Hints Borders() {
    for (const Dims& axes :
         expected_.rank() == 4 ? std::vector<Dims>{{1, 2}, {2, 3}} : std::vector<Dims>()) {
      Both<Tensor> inner = {expected_, actual_};
      if (expected_.dim(axes[0]) < 3 || expected_.dim(axes[1]) < 3) continue;
      for (Tensor& x : inner)
        x = Take(x.Slice(axes[0], 1, x.dim(axes[0]) - 2)
                     .Slice(axes[1], 1, x.dim(axes[1]) - 2)
                     .Contiguous());
      if (Agrees(inner[0], inner[1]))
        return {"only the borders differ, so the two treat the padding differently"};
    }
    return {};
  }

  Replay& subject_;
  Replay* reference_;
  const Tie& fault_;
  const char* own_;
  const char* other_;
  Tensor expected_;
  Tensor actual_;
};

}  // namespace

std::vector<std::string> DescribeStretch(Replay& replay, const Tie::Stretch& stretch) {
  std::vector<std::string> lines;
  for (const NodeId id : TellingNodes(replay, stretch)) lines.push_back(DescribeNode(replay, id));
  return lines;
}

Diagnosis Diagnose(Replay& subject, Replay* reference, const Tie& fault) {
  return HintFinder(subject, reference, fault).Find();
}

}  // namespace graphkit::divergence
