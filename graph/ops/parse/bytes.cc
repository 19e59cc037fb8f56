// Ops that read bytes as numbers or tensors, and base64.
#include <algorithm>

#include "absl/strings/escaping.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"

namespace graphkit {
namespace {

// The padded op is given the length of each string. The other takes it from the first.
absl::StatusOr<Shapes> RawShape(const ShapeContext& c) {
  const DType dtype = c.attr<DType>("out_type");
  int64_t length = kUnknownDim;
  if (c.num_inputs() > 1) {
    GRAPHKIT_ASSIGN_OR_RETURN(length, c.SizeValue(1, "the length"));
    GRAPHKIT_REQUIRE(length != 0, "the length must be positive");
  } else if (c.has_value(0)) {
    length = c.input(0).size() > 0 ? std::ssize(c.input(0).data<std::string>()[0]) : 0;
  }
  GRAPHKIT_REQUIRE(Divides(SizeOf(dtype), length), "a length of ", Plural(length, "byte"),
                   " is not a whole number of ", dtype);
  return Shapes{JoinShapes(c.shape(0), {DivideSize(length, SizeOf(dtype))})};
}

absl::Status RawCpu(const KernelContext& c) {
  const Tensor& out = c.output();
  const size_t length = out.dim(-1) * SizeOf(out.dtype());
  const Tensor bytes = out.Bitcast(DType::kUInt8, {out.byte_size()});
  auto* first = reinterpret_cast<char*>(bytes.mutable_bytes());
  FillWithZeros(bytes);
  for (int64_t i = 0; const std::string& text : c.input(0).data<std::string>()) {
    if (c.num_inputs() == 1 && text.size() != length)
      return AtElement(
          Invalid("has ", Plural(std::ssize(text), "byte"), ", but the first has ", length),
          c.shape(0), i);
    text.copy(first + i++ * length, length);
  }
  if (out.dtype() == DType::kBool) {
    for (uint8_t& byte : bytes.mutable_data<uint8_t>()) byte = byte != 0;
  }
  const int64_t word = SizeOf(RealTypeOf(out.dtype()));
  for (int64_t at = 0; at < bytes.size() && !c.attr<bool>("little_endian"); at += word)
    std::reverse(first + at, first + at + word);
  return absl::OkStatus();
}

// TensorFlow's base64 is the kind that is safe in a URL.
absl::StatusOr<Tensors> DecodeBase64(const EvaluateContext& c) {
  return Results({MakeStrings(c.shape(0), [&](int64_t i, std::string& bytes) -> absl::Status {
    const std::string& text = c.input(0).data<std::string>()[i];
    // Abseil would skip white space, and take a dot for padding.
    GRAPHKIT_REQUIRE(text.find_first_of(" \t\n\v\f\r.") == text.npos &&
                         absl::WebSafeBase64Unescape(text, &bytes),
                     QuoteStart(text),
                     " is not web-safe base64, which has - and _ in the place of + and /");
    return absl::OkStatus();
  })});
}

absl::StatusOr<Tensors> EncodeBase64(const EvaluateContext& c) {
  return Results({MakeStrings(c.shape(0), [&](int64_t i, std::string& text) {
    text = absl::WebSafeBase64Escape(c.input(0).data<std::string>()[i]);
    if (c.attr<bool>("pad")) text.append(-text.size() % 4, '=');
    return absl::OkStatus();
  })});
}

absl::StatusOr<Shapes> ParsedTensorShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 0, "the serialized tensor").status());
  return Shapes{Shape::UnknownRank()};
}

absl::StatusOr<Tensors> ParseTensor(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor parsed,
                            StoredTensor::Decode(Bytes::Own(c.input(0).data<std::string>()[0])));
  GRAPHKIT_REQUIRE(parsed.spec.dtype == c.attr<DType>("out_type"), "the tensor is ",
                   parsed.spec.dtype, ", not ", c.attr<DType>("out_type"));
  // The last string that is stored stands for all that follow it.
  if (parsed.stored.dtype() == DType::kString && parsed.stored.size() > 0) {
    GRAPHKIT_RETURN_IF_ERROR(
        StringMeter().Count(MultiplySizes(parsed.spec.shape.num_elements() - parsed.stored.size(),
                                          std::ssize(parsed.stored.data<std::string>().back()))));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor whole, parsed.Expand());
  return Results({whole.Contiguous()});
}

}  // namespace

std::vector<Op> BytesOps() {
  using enum OpKind;
  return {
      With({.name = "DecodeBase64", .shape = SameShape, .evaluate = DecodeBase64}, kDecodeBase64),
      // It takes any text, and splits it into bytes.
      With({.name = "DecodePaddedRaw", .shape = RawShape, .cpu = RawCpu}, kSplitText),
      With({.name = "DecodeRaw", .shape = RawShape, .cpu = RawCpu}, kDecodeBytes),
      {.name = "EncodeBase64", .shape = SameShape, .evaluate = EncodeBase64},
      With({.name = "ParseTensor", .shape = ParsedTensorShape, .evaluate = ParseTensor},
           kDecodeBytes),
  };
}

}  // namespace graphkit
