// Between numbers and their text.
#include "graphkit/graph/ops/text/number.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

absl::Status ToNumberCpu(const KernelContext& c) {
  for (int64_t i = 0; const std::string& text : c.input(0).data<std::string>()) {
    GRAPHKIT_RETURN_IF_ERROR(AtElement(ParseNumber(text, c.output(), i), c.shape(0), i));
    ++i;
  }
  return absl::OkStatus();
}

// As printf takes it, for one number or one part of a complex one.
absl::StatusOr<std::string> ConversionOf(const Attrs& attrs, DType dtype) {
  const auto& fill = attrs.Get<std::string>("fill");
  const int64_t width = attrs.Get<int64_t>("width");
  const int64_t precision = attrs.Get<int64_t>("precision");
  const bool scientific = attrs.Get<bool>("scientific");
  const bool shortest = attrs.Get<bool>("shortest");
  const bool is_inexact = IsFloat(dtype) || IsComplex(dtype);
  GRAPHKIT_REQUIRE(is_inexact || (!scientific && !shortest && precision < 0),
                   "scientific, shortest and precision are not for ", dtype);
  GRAPHKIT_REQUIRE(!scientific || !shortest, "scientific and shortest exclude each other");
  GRAPHKIT_REQUIRE(fill.empty() || (fill.size() == 1 && absl::StrContains(" +-0#", fill[0])),
                   Quote(fill), " is not a fill");
  constexpr int64_t kMostDigits = 1 << 20;
  GRAPHKIT_REQUIRE(std::max(width, precision) <= kMostDigits,
                   "the width or the precision is too large");
  // printf gives an unsigned number no sign.
  const bool is_unsigned = dtype == DType::kUInt8 || dtype == DType::kUInt16 ||
                           dtype == DType::kUInt32 || dtype == DType::kUInt64;
  return Cat("%", is_unsigned && (fill == "+" || fill == " ") ? "" : fill,
             width > 0 ? Cat(width) : "", precision >= 0 ? Cat(".", precision) : "",
             dtype == DType::kString ? "s"
             : !is_inexact           ? "d"
             : shortest              ? "g"
             : scientific            ? "e"
                                     : "f");
}

// `x` as bool, int64, uint64, double, complex128 or string.
absl::StatusOr<Tensor> Widest(const Tensor& x) {
  const DType dtype = x.dtype();
  if (dtype == DType::kBool || dtype == DType::kString || dtype == DType::kUInt64) return x;
  return Cast(x, IsComplex(dtype) ? DType::kComplex128
                 : IsFloat(dtype) ? DType::kFloat64
                                  : DType::kInt64);
}

absl::StatusOr<Tensors> AsString(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string conversion, ConversionOf(c.attrs(), c.dtype(0)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, Widest(c.input(0)));
  const auto format = [&](const auto& value) {
    std::string text;
    GRAPHKIT_CHECK(
        absl::FormatUntyped(&text, absl::UntypedFormatSpec(conversion), {absl::FormatArg(value)}));
    return text;
  };
  absl::StatusOr<Tensor> texts;
  using Printed = Types<bool, int64_t, uint64_t, double, Complex128, std::string>;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<Printed>(x.dtype(), [&]<typename T>() {
    const absl::Span<const T> values = x.data<T>();
    const bool is_plain = conversion == "%d";
    texts = MakeStrings(x.shape(), [&](int64_t i, std::string& text) {
      if constexpr (std::is_same_v<T, bool>) {
        text = values[i] ? "true" : "false";
      } else if constexpr (Complex<T>) {
        text = Cat("(", format(values[i].real()), ",", format(values[i].imag()), ")");
      } else {
        text = is_plain ? absl::StrCat(values[i]) : format(values[i]);
      }
      return absl::OkStatus();
    });
  }));
  return Results({texts});
}

// Prints a tensor as tf.print does: in nested brackets, with only the ends of a long axis.
class Summarizer {
 public:
  Summarizer(const Tensor& widest, DType dtype, int64_t ends, std::string& text)
      : x_(widest),
        dtype_(dtype),
        ends_(ends < 0 ? Shape::kMaxElements : std::min(ends, Shape::kMaxElements)),
        text_(text) {}

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than the rank.
  absl::Status Append(int axis, int64_t offset) {
    if (axis == x_.rank()) return Add(Element(offset));
    const int64_t size = x_.dim(axis);
    const std::string gap = axis + 1 == x_.rank() ? " "
                                                  : std::string(x_.rank() - axis - 1, '\n') +
                                                        std::string(axis + 1, ' ');
    GRAPHKIT_RETURN_IF_ERROR(Add("["));
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) GRAPHKIT_RETURN_IF_ERROR(Add(gap));
      const bool skips = i == ends_ && size > 2 * ends_;
      GRAPHKIT_RETURN_IF_ERROR(skips ? Add("...") : Append(axis + 1, offset * size + i));
      if (skips) i = size - ends_ - 1;
    }
    return Add("]");
  }

 private:
  absl::Status Add(const std::string& piece) {
    text_ += piece;
    return StringMeter().Count(std::ssize(text_));
  }

  // With few digits if those read back as the same value, and else with all.
  std::string Float(double value) const {
    const bool is_double = dtype_ == DType::kFloat64;
    std::string few = absl::StrFormat("%.*g", is_double ? 15 : 6, value);
    double back = 0;
    if (absl::SimpleAtod(few, &back) && (is_double ? back : static_cast<float>(back)) == value)
      return few;
    return absl::StrFormat("%.*g", is_double ? 17 : 9, value);
  }

  std::string Element(int64_t i) const {
    if (dtype_ == DType::kString)
      return Cat("\"", absl::Utf8SafeCEscape(x_.data<std::string>()[i]), "\"");
    if (dtype_ == DType::kBool) return x_.data<bool>()[i] ? "1" : "0";
    if (dtype_ == DType::kUInt64) return Cat(x_.data<uint64_t>()[i]);
    return IsFloat(dtype_)     ? Float(x_.data<double>()[i])
           : IsInteger(dtype_) ? Cat(x_.data<int64_t>()[i])
                               : "?";
  }

  const Tensor& x_;
  DType dtype_;
  int64_t ends_;
  std::string& text_;
};

absl::StatusOr<Tensors> FormatTensors(const EvaluateContext& c) {
  const std::vector<std::string> parts =
      absl::StrSplit(c.attr<std::string>("template"), c.attr<std::string>("placeholder"));
  GRAPHKIT_REQUIRE(std::ssize(parts) == c.num_inputs() + 1, "the template has ",
                   Plural(std::ssize(parts) - 1, "placeholder"), " for ",
                   Plural(c.num_inputs(), "input"));
  return Results({MakeStrings({}, [&](int64_t /*offset*/, std::string& text) -> absl::Status {
    for (int i = 0; i < c.num_inputs(); ++i) {
      text += parts[i];
      GRAPHKIT_REQUIRE(!IsHandle(c.dtype(i)), "a ", c.dtype(i), " cannot be formatted");
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, Widest(c.input(i)));
      GRAPHKIT_RETURN_IF_ERROR(
          Summarizer(x, c.dtype(i), c.attr<int64_t>("summarize"), text).Append(0, 0));
    }
    text += parts.back();
    return absl::OkStatus();
  })});
}

}  // namespace

absl::Status ParseNumber(absl::string_view text, const Tensor& numbers, int64_t offset) {
  bool is_number = false;
  using Parsed = FloatTypes::And<int32_t, int64_t, uint32_t, uint64_t>;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<Parsed>(numbers.dtype(), [&]<typename T>() {
    T* number = &numbers.mutable_data<T>()[offset];
    if constexpr (std::is_same_v<T, float>) {
      is_number = absl::SimpleAtof(text, number);
    } else if constexpr (std::is_same_v<T, double>) {
      is_number = absl::SimpleAtod(text, number);
    } else {
      is_number = absl::SimpleAtoi(text, number);
    }
  }));
  GRAPHKIT_REQUIRE(is_number, QuoteStart(text), " is not a valid ", numbers.dtype());
  return absl::OkStatus();
}

std::vector<Op> NumberOps() {
  return {
      {.name = "AsString",
       .shape = SameShape,
       .evaluate = AsString,
       .traits = {.kind = OpKind::kPrintNumber}},
      {.name = "StringFormat", .shape = ScalarShape, .evaluate = FormatTensors},
      With({.name = "StringToNumber", .shape = SameShape, .cpu = ToNumberCpu},
           OpKind::kParseNumber),
  };
}

}  // namespace graphkit
