// Between encoded text and code points.
#include "graphkit/kernels/text/unicode.h"

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"

namespace graphkit {
namespace {

// Collects code points, and deals with the bad ones as the attrs say.
class CodePoints {
 public:
  static absl::StatusOr<CodePoints> For(const Attrs& attrs) {
    const int64_t replacement = attrs.Get<int64_t>("replacement_char");
    GRAPHKIT_REQUIRE(replacement >= 0 && replacement <= 0x10ffff, "replacement_char ", replacement,
                     " is not a code point");
    return CodePoints(attrs.Get<std::string>("errors"), static_cast<int32_t>(replacement),
                      attrs.GetOr("replace_control_characters", false),
                      attrs.Find("output_encoding") != nullptr);
  }

  // `offset` is where it lies in its element.
  void Add(int32_t code_point, int64_t offset) {
    if (!IsScalarValue(code_point) || (replaces_controls_ && code_point < ' ')) {
      // To the ops that give code points, a control character is no error.
      const bool is_error = encodes_ || !IsScalarValue(code_point);
      if (errors_ == "strict" && is_error && status.ok())
        status = Invalid("there is no valid character at offset ", offset);
      if (errors_ == "ignore") return;
      code_point = replacement_;
    }
    values.push_back(code_point);
    offsets.push_back(offset);
  }

  absl::Status Decode(TextDecoder& decoder, absl::string_view text) {
    decoder.Decode(text, [&](int32_t code_point, int64_t offset) { Add(code_point, offset); });
    return status;
  }

  // Leaves none behind.
  std::string Encode(const Attrs& attrs) {
    offsets.clear();
    return EncodeText(std::exchange(values, {}), attrs.Get<std::string>("output_encoding"));
  }

  std::vector<int32_t> values;
  Dims offsets;
  absl::Status status;

 private:
  CodePoints(absl::string_view errors, int32_t replacement, bool replaces_controls, bool encodes)
      : errors_(errors),
        replacement_(replacement),
        replaces_controls_(replaces_controls),
        encodes_(encodes) {}

  absl::string_view errors_;
  int32_t replacement_;
  bool replaces_controls_;
  bool encodes_;
};

template <bool kOffsets>
absl::StatusOr<Shapes> CodePointsShape(const ShapeContext& c) {
  Shapes shapes = UnknownVectors(kOffsets ? 3 : 2);
  if (c.shape(0).IsKnown()) shapes[0] = {c.input(0).size() + 1};
  return shapes;
}

template <bool kOffsets>
absl::StatusOr<Tensors> DecodeUnicode(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(TextDecoder decoder,
                            TextDecoder::For(c.attr<std::string>("input_encoding")));
  GRAPHKIT_ASSIGN_OR_RETURN(CodePoints found, CodePoints::For(c.attrs()));
  Dims splits = {0};
  for (const std::string& text : c.input(0).data<std::string>()) {
    GRAPHKIT_RETURN_IF_ERROR(
        AtElement(found.Decode(decoder, text), c.shape(0), std::ssize(splits) - 1));
    splits.push_back(std::ssize(found.values));
  }
  const Tensor values =
      Tensor::Borrow(DType::kInt32, {std::ssize(found.values)}, found.values.data());
  const absl::StatusOr<Tensor> rows = IntVectorOf(splits, c.attr<DType>("Tsplits"));
  return kOffsets ? Results({rows, values.Clone(), IntVectorOf(found.offsets)})
                  : Results({rows, values.Clone()});
}

template <bool kOffsets>
Op UnicodeDecoding(absl::string_view name) {
  return {.name = name,
          .shape = CodePointsShape<kOffsets>,
          .evaluate = DecodeUnicode<kOffsets>,
          .traits = {.kind = OpKind::kSplitText}};
}

absl::StatusOr<Shapes> EncodedShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 1, "the code points").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape splits, c.WithRank(1, 1, "the row splits"));
  return Shapes{Shape{splits[0] > 0 ? splits[0] - 1 : kUnknownDim}};
}

// Unicode reserves these 66 code points for a program's own use.
bool IsNoncharacter(int32_t code_point) {
  return (code_point >= 0xfdd0 && code_point <= 0xfdef) || (code_point & 0xfffe) == 0xfffe;
}

absl::StatusOr<Tensors> EncodeUnicode(const EvaluateContext& c) {
  const absl::Span<const int32_t> given = c.input(0).data<int32_t>();
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims splits, RowSplitsOf(c.input(1), std::ssize(given)));
  GRAPHKIT_ASSIGN_OR_RETURN(CodePoints row, CodePoints::For(c.attrs()));
  const bool keeps_noncharacters = c.attr<std::string>("errors") == "ignore";
  return Results({MakeStrings({std::ssize(splits) - 1}, [&](int64_t i, std::string& text) {
    for (int64_t at = splits[i]; at < splits[i + 1]; ++at) {
      const bool is_bad = !keeps_noncharacters && IsNoncharacter(given[at]);
      row.Add(is_bad ? TextDecoder::kMalformed : given[at], at - splits[i]);
    }
    text = row.Encode(c.attrs());
    return row.status;
  })});
}

absl::StatusOr<Tensors> Transcode(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(TextDecoder decoder,
                            TextDecoder::For(c.attr<std::string>("input_encoding")));
  GRAPHKIT_ASSIGN_OR_RETURN(CodePoints row, CodePoints::For(c.attrs()));
  return Results({MakeStrings(c.shape(0), [&](int64_t i, std::string& text) -> absl::Status {
    GRAPHKIT_RETURN_IF_ERROR(row.Decode(decoder, c.input(0).data<std::string>()[i]));
    text = row.Encode(c.attrs());
    return absl::OkStatus();
  })});
}

absl::Status ScriptCpu(const KernelContext& c) {
  std::ranges::transform(c.input(0).data<int32_t>(), c.output().mutable_data<int32_t>().begin(),
                         ScriptOf);
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> UnicodeOps() {
  return {
      UnicodeDecoding<false>("UnicodeDecode"),
      UnicodeDecoding<true>("UnicodeDecodeWithOffsets"),
      {.name = "UnicodeEncode", .shape = EncodedShape, .evaluate = EncodeUnicode},
      {.name = "UnicodeScript", .shape = SameShape, .cpu = ScriptCpu},
      {.name = "UnicodeTranscode", .shape = SameShape, .evaluate = Transcode},
  };
}

}  // namespace graphkit
