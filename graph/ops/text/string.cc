// Ops that join strings, measure them and take parts of them.
#include <map>
#include <numeric>

#include "absl/strings/ascii.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/text/unicode.h"

namespace graphkit {
namespace {

// Scalars broadcast, and nothing else does.
absl::StatusOr<Shapes> JoinShape(const ShapeContext& c) {
  std::optional<Shape> shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape part, c.Ranked(i));
    if (part.rank() == 0) continue;
    GRAPHKIT_REQUIRE(Compatible(shape.value_or(part), part), "the shapes ", *shape, " and ", part,
                     " differ");
    shape = MergeShapes(shape.value_or(part), part);
  }
  return Shapes{shape.value_or(Shape{})};
}

absl::StatusOr<Tensors> Join(const EvaluateContext& c) {
  const auto& separator = c.attr<std::string>("separator");
  std::vector<absl::string_view> pieces(c.num_inputs());
  return Results({MakeStrings(JoinShape(c)->front(), [&](int64_t at, std::string& joined) {
    for (int i = 0; i < c.num_inputs(); ++i)
      pieces[i] = c.input(i).data<std::string>()[c.shape(i).rank() == 0 ? 0 : at];
    return AppendJoined(pieces, separator, joined);
  })});
}

// The axes that stay, and then those that are joined. The one that is given first varies fastest.
absl::StatusOr<Dims> JoinOrder(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims given, c.Ints(1));
  Dims order;
  for (const int64_t each : given) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(each, x.rank()));
    GRAPHKIT_REQUIRE(std::ranges::count(order, axis) == 0, "axis ", axis, " is given twice");
    order.insert(order.begin(), axis);
  }
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(order, axis) == 0) order.insert(order.begin(), axis);
  }
  return order;
}

absl::StatusOr<Shapes> ReduceJoinShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims order, JoinOrder(c));
  const auto stays = absl::MakeConstSpan(order).first(order.size() - c.input(1).size());
  Dims dims;
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    if (std::ranges::count(stays, axis) > 0) {
      dims.push_back(c.shape(0)[axis]);
    } else if (c.attr<bool>("keep_dims")) {
      dims.push_back(1);
    }
  }
  return Shapes{dims};
}

absl::StatusOr<Tensors> ReduceJoin(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor ordered, c.input(0).Permute(*JoinOrder(c)).Contiguous());
  const Tensor rows = AsRows(ordered, ordered.rank() - c.input(1).size());
  return Results({MakeStrings(ReduceJoinShape(c)->front(), [&](int64_t row, std::string& joined) {
    const auto texts = rows.data<std::string>().subspan(row * rows.dim(1), rows.dim(1));
    return AppendJoined(std::vector<absl::string_view>(texts.begin(), texts.end()),
                        c.attr<std::string>("separator"), joined);
  })});
}

absl::StatusOr<Shapes> SegmentJoinShape(const ShapeContext& c) {
  return FindOp("UnsortedSegmentSum")->shape(c);
}

absl::StatusOr<Tensors> SegmentJoin(const EvaluateContext& c) {
  const Shape shape = SegmentJoinShape(c)->front();
  const Tensor rows = AsRows(c.input(0), c.shape(1).rank());
  std::multimap<int64_t, int64_t> rows_of_segment;
  for (const int64_t id : ToInts(c.input(1))) {
    GRAPHKIT_REQUIRE(id >= 0 && id < shape[0], "segment ", id, " is not in [0, ", shape[0], ")");
    rows_of_segment.emplace(id, rows_of_segment.size());
  }
  const int64_t width = rows.dim(1);
  return Results({MakeStrings(shape, [&](int64_t at, std::string& joined) {
    std::vector<absl::string_view> pieces;
    for (auto [row, end] = rows_of_segment.equal_range(at / width); row != end; ++row) {
      const std::string& piece = rows.data<std::string>()[row->second * width + at % width];
      // As in TensorFlow, no separator follows the empty strings that a segment starts with.
      if (!piece.empty() || !pieces.empty()) pieces.emplace_back(piece);
    }
    return AppendJoined(pieces, c.attr<std::string>("separator"), joined);
  })});
}

using Rewrite = std::string (*)(const std::string&);

absl::StatusOr<Tensors> RewriteEach(const Tensor& x, Rewrite rewrite) {
  const absl::Span<const std::string> texts = x.data<std::string>();
  return Results({MakeStrings(x.shape(), [&](int64_t i, std::string& out) {
    out = rewrite(texts[i]);
    return absl::OkStatus();
  })});
}

absl::StatusOr<Tensors> Strip(const EvaluateContext& c) {
  return RewriteEach(c.input(0), [](const std::string& text) {
    return std::string(absl::StripAsciiWhitespace(text));
  });
}

// Without an encoding, only ASCII's letters change.
template <bool kUpper>
absl::StatusOr<Tensors> ChangeCase(const EvaluateContext& c) {
  const auto& encoding = c.attr<std::string>("encoding");
  if (encoding == "utf-8") return RewriteEach(c.input(0), kUpper ? ToUpperCase : ToLowerCase);
  GRAPHKIT_REQUIRE(encoding.empty(), R"(the encoding must be "" or "utf-8", not )",
                   Quote(encoding));
  return RewriteEach(c.input(0), [](const std::string& text) {
    return kUpper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
  });
}

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }
bool CountsBytes(const ShapeContext& c) { return c.attr<std::string>("unit") == "BYTE"; }

absl::Status LengthCpu(const KernelContext& c) {
  const bool counts_bytes = CountsBytes(c);
  std::ranges::transform(c.input(0).data<std::string>(), c.output().mutable_data<int32_t>().begin(),
                         [&](const std::string& text) {
                           return counts_bytes ? std::ssize(text)
                                               : std::ranges::count_if(text, StartsCharacter);
                         });
  return absl::OkStatus();
}

absl::StatusOr<Shapes> SubstrShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(SharedShape(c, 1, 2).status(), "pos and len");
  return BroadcastShape(c);
}

// A negative start counts from the end. A negative length takes all the bytes that are left, but no
// characters.
absl::StatusOr<absl::string_view> PartOf(absl::string_view text, int64_t start, int64_t length,
                                         bool counts_bytes) {
  std::vector<size_t> offsets;
  for (size_t i = 0; i <= text.size() && !counts_bytes; ++i) {
    if (i == 0 || i == text.size() || StartsCharacter(text[i])) offsets.push_back(i);
  }
  const int64_t size = counts_bytes ? std::ssize(text) : std::ssize(offsets) - 1;
  GRAPHKIT_REQUIRE(start >= -size && start <= size, "position ", start, " is out of range for ",
                   QuoteStart(text));
  if (start < 0) start += size;
  if (counts_bytes) return text.substr(start, length);
  const int64_t end = start + std::clamp<int64_t>(length, 0, size - start);
  return text.substr(offsets[start], offsets[end] - offsets[start]);
}

absl::StatusOr<Tensors> Substr(const EvaluateContext& c) {
  const Shape shape = SubstrShape(c)->front();
  // The strings themselves are not broadcast, which would copy them.
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor sources, Tensor::Allocate(DType::kInt64, c.shape(0)));
  std::iota(sources.mutable_data<int64_t>().begin(), sources.mutable_data<int64_t>().end(), 0);
  Tensors operands = {sources, c.input(1), c.input(2)};
  for (Tensor& operand : operands) {
    GRAPHKIT_ASSIGN_OR_RETURN(operand, Cast(operand.BroadcastTo(shape), DType::kInt64));
  }
  const bool counts_bytes = CountsBytes(c);
  return Results({MakeStrings(shape, [&](int64_t i, std::string& out) -> absl::Status {
    const auto operand = [&](int k) { return operands[k].data<int64_t>()[i]; };
    GRAPHKIT_ASSIGN_OR_RETURN(
        const absl::string_view part,
        PartOf(c.input(0).data<std::string>()[operand(0)], operand(1), operand(2), counts_bytes));
    out = std::string(part);
    return absl::OkStatus();
  })});
}

}  // namespace

std::vector<Op> StringOps() {
  return {
      {.name = "ReduceJoin", .shape = ReduceJoinShape, .evaluate = ReduceJoin},
      {.name = "StringJoin", .shape = JoinShape, .evaluate = Join},
      {.name = "StringLength", .shape = SameShape, .cpu = LengthCpu},
      {.name = "StringLower", .shape = SameShape, .evaluate = ChangeCase<false>},
      {.name = "StringStrip", .shape = SameShape, .evaluate = Strip},
      {.name = "StringUpper", .shape = SameShape, .evaluate = ChangeCase<true>},
      {.name = "Substr", .shape = SubstrShape, .evaluate = Substr},
      {.name = "UnsortedSegmentJoin", .shape = SegmentJoinShape, .evaluate = SegmentJoin},
  };
}

}  // namespace graphkit
