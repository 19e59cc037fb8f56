// Ops that cut text into tokens, and join tokens into n-grams.
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"

namespace graphkit {
namespace {

using Tokens = std::vector<absl::string_view>;

absl::StatusOr<Shapes> TokensShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 1, "the input").status());
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 0, "the separator").status());
  return Shapes{{kUnknownDim, 2}, {kUnknownDim}, {2}};
}

// Each byte of the separator separates. Without any, each byte of the text is a token.
void SplitAtAnyByte(absl::string_view text, absl::string_view separator, const Attrs& attrs,
                    Tokens& tokens) {
  if (text.empty()) return;
  const bool skips_empty = attrs.Get<bool>("skip_empty");
  for (const absl::string_view token : absl::StrSplit(text, absl::ByAnyChar(separator))) {
    if (!token.empty() || !skips_empty) tokens.push_back(token);
  }
}

// As Python's str.split does: without a separator, runs of white space separate. Unlike
// there, what follows the last cut that is allowed is always a token, even if it is empty.
void SplitAsPython(absl::string_view text, absl::string_view separator, const Attrs& attrs,
                   Tokens& tokens) {
  const int64_t most = attrs.Get<int64_t>("maxsplit");
  for (int64_t cuts = 0; cuts != most; ++cuts) {
    if (separator.empty()) text = absl::StripLeadingAsciiWhitespace(text);
    if (separator.empty() && text.empty()) return;
    const size_t end = separator.empty()
                           ? std::ranges::find_if(text, absl::ascii_isspace) - text.begin()
                           : std::min(text.find(separator), text.size());
    tokens.push_back(text.substr(0, end));
    if (end == text.size() && !separator.empty()) return;
    text.remove_prefix(end + separator.size());
  }
  tokens.push_back(separator.empty() && most > 0 ? absl::StripLeadingAsciiWhitespace(text) : text);
}

template <void (*kSplit)(absl::string_view, absl::string_view, const Attrs&, Tokens&)>
Op Splitting(absl::string_view name) {
  const auto evaluate = [](const EvaluateContext& c) -> absl::StatusOr<Tensors> {
    Tokens tokens;
    Dims splits = {0};
    for (const std::string& text : c.input(0).data<std::string>()) {
      kSplit(text, c.input(1).data<std::string>()[0], c.attrs(), tokens);
      splits.push_back(std::ssize(tokens));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const SparseLayout layout, SparseLayout::Of({&splits, 1}));
    return Results({layout.indices, CopyStrings(tokens), layout.dense_shape});
  };
  return {.name = name,
          .shape = TokensShape,
          .evaluate = evaluate,
          .traits = {.kind = OpKind::kSplitText}};
}

absl::StatusOr<Shapes> NGramsShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 1, "the tokens").status());
  for (const int64_t width : c.attr<Dims>("ngram_widths"))
    GRAPHKIT_REQUIRE(width > 0 && width <= INT32_MAX, "the width ", width, " is out of range");
  GRAPHKIT_REQUIRE(c.attr<int64_t>("pad_width") <= INT32_MAX, "pad_width is out of range");
  return Shapes{{kUnknownDim}, c.shape(1)};
}

// The n-grams of one width in one row of tokens, which has `padding` at each end.
struct NGramRun {
  int64_t count() const { return std::max<int64_t>(std::ssize(row) + 2 * padding - width + 1, 0); }

  absl::Span<const std::string> row;
  int64_t width;
  int64_t padding;
};

absl::StatusOr<Tensors> NGrams(const EvaluateContext& c) {
  const absl::Span<const std::string> tokens = c.input(0).data<std::string>();
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims given, RowSplitsOf(c.input(1), std::ssize(tokens)));
  const int64_t padding = c.attr<int64_t>("pad_width");
  std::vector<NGramRun> runs;
  Dims splits = {0};
  for (size_t i = 1; i < given.size(); ++i) {
    const auto row = tokens.subspan(given[i - 1], given[i] - given[i - 1]);
    int64_t count = 0;
    const auto add = [&](const NGramRun& run) {
      // A batch without any tokens has no n-grams, not even those of padding alone.
      if (tokens.empty() || run.count() == 0) return;
      count += runs.emplace_back(run).count();
    };
    for (const int64_t width : c.attr<Dims>("ngram_widths"))
      add({row, width, padding < 0 ? width - 1 : std::min(padding, width - 1)});
    if (count == 0 && !row.empty() && c.attr<bool>("preserve_short_sequences")) {
      GRAPHKIT_REQUIRE(padding >= 0, "pad_width must not be negative if there are no widths");
      add({row, std::ssize(row) + 2 * padding, padding});
    }
    splits.push_back(AddSizes(splits.back(), count));
  }

  const auto& separator = c.attr<std::string>("separator");
  const auto& left = c.attr<std::string>("left_pad");
  const auto& right = c.attr<std::string>("right_pad");
  Tokens pieces;
  auto run = runs.begin();
  int64_t done = 0;  // Of that run.
  const auto make = [&](int64_t /*offset*/, std::string& joined) -> absl::Status {
    if (done == run->count()) {
      ++run;
      done = 0;
    }
    GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(run->width * int64_t{sizeof(absl::string_view)}));
    pieces.resize(run->width);
    for (int64_t at = done++ - run->padding; absl::string_view & piece : pieces) {
      piece = at < 0 ? left : at < std::ssize(run->row) ? run->row[at] : right;
      ++at;
    }
    return AppendJoined(pieces, separator, joined);
  };
  return Results({MakeStrings({splits.back()}, make), IntVectorOf(splits, c.dtype(1))});
}

}  // namespace

std::vector<Op> SplitOps() {
  return {
      {.name = "StringNGrams", .shape = NGramsShape, .evaluate = NGrams},
      Splitting<SplitAtAnyByte>("StringSplit"),
      Splitting<SplitAsPython>("StringSplitV2"),
  };
}

}  // namespace graphkit
