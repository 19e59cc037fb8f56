// Regular expressions, by RE2 as in TensorFlow. The "static" ops have attrs in the place of inputs.
#include <array>
#include <map>
#include <mutex>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"
#include "re2/re2.h"

namespace graphkit {
namespace {

const std::string& TextOperand(const ShapeContext& c, int input, absl::string_view attr) {
  return c.num_inputs() > 1 ? c.input(input).data<std::string>()[0] : c.attr<std::string>(attr);
}

// The bytes that a pattern matches, if it is one class of ASCII characters in brackets. That is how
// TextVectorization removes punctuation, and a table does it several times as fast as RE2.
using ByteSet = std::array<bool, 256>;
std::optional<ByteSet> AsByteSet(const RE2& pattern) {
  static const RE2& plain_class =
      *new RE2(R"(\[(?:\\[[:punct:]]|[ -Z_-~])(?:\\[[:punct:]]|[ -Z^-~])*\])");
  if (!RE2::FullMatch(pattern.pattern(), plain_class)) return std::nullopt;
  ByteSet bytes{};
  for (char byte = 0; byte < INT8_MAX; ++byte) bytes[byte] = RE2::FullMatch({&byte, 1}, pattern);
  return bytes;
}

struct Pattern {
  explicit Pattern(const std::string& text) : regex(text, RE2::Quiet), bytes(AsByteSet(regex)) {}

  RE2 regex;
  std::optional<ByteSet> bytes;
};

// A pattern grows faster as it is used, because RE2 builds its automaton bit by bit. So the latest
// are kept.
absl::StatusOr<std::shared_ptr<const Pattern>> Compiled(const std::string& pattern) {
  constexpr size_t kMostKept = 32;
  static std::mutex mutex;
  static auto& kept = *new std::map<std::string, std::shared_ptr<const Pattern>>;
  const std::lock_guard lock(mutex);
  if (const auto found = kept.find(pattern); found != kept.end()) return found->second;
  auto compiled = std::make_shared<const Pattern>(pattern);
  GRAPHKIT_REQUIRE(compiled->regex.ok(), "the pattern ", QuoteStart(pattern),
                   " is not valid: ", Printable(compiled->regex.error()));
  if (kept.size() == kMostKept) kept.clear();
  return kept[pattern] = std::move(compiled);
}

absl::StatusOr<Shapes> MatchShape(const ShapeContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i)
    GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 0, i == 1 ? "the pattern" : "the rewrite").status());
  return SameShape(c);
}

absl::Status FullMatchCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto pattern, Compiled(TextOperand(c, 1, "pattern")));
  std::ranges::transform(
      c.input(0).data<std::string>(), c.output().mutable_data<bool>().begin(),
      [&](const std::string& text) { return RE2::FullMatch(text, pattern->regex); });
  return absl::OkStatus();
}

// Each match is replaced by the rewrite, in which a reference may stand for all of that match.
absl::Status ExpectRoomToReplace(const std::string& text, const RE2& pattern,
                                 const std::string& rewrite) {
  const int64_t copies = MultiplySizes(std::ssize(text), 1 + std::ranges::count(rewrite, '\\'));
  const auto room_for = [&](int64_t matches) {
    return StringMeter().Count(AddSizes(copies, MultiplySizes(matches, std::ssize(rewrite))));
  };
  if (room_for(std::ssize(text) + 1).ok()) return absl::OkStatus();
  std::string trial = text;
  return room_for(RE2::GlobalReplace(&trial, pattern, ""));
}

void RemoveBytes(const ByteSet& unwanted, absl::string_view text, std::string& out) {
  out.resize(text.size());
  char* end = out.data();
  for (const char byte : text) {
    *end = byte;
    end += !unwanted[static_cast<uint8_t>(byte)];
  }
  out.resize(end - out.data());
}

absl::StatusOr<Tensors> Replace(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto pattern, Compiled(TextOperand(c, 1, "pattern")));
  const std::string& rewrite = TextOperand(c, 2, "rewrite");
  const bool is_global = c.attr<bool>("replace_global");
  const absl::Span<const std::string> texts = c.input(0).data<std::string>();
  return Results({MakeStrings(c.shape(0), [&](int64_t i, std::string& out) -> absl::Status {
    if (pattern->bytes && is_global && rewrite.empty()) {
      RemoveBytes(*pattern->bytes, texts[i], out);
      return absl::OkStatus();
    }
    GRAPHKIT_RETURN_IF_ERROR(ExpectRoomToReplace(texts[i], pattern->regex, rewrite));
    out = texts[i];
    is_global ? RE2::GlobalReplace(&out, pattern->regex, rewrite)
              : RE2::Replace(&out, pattern->regex, rewrite);
    return absl::OkStatus();
  })});
}

}  // namespace

std::vector<Op> RegexOps() {
  return {
      {.name = "RegexFullMatch", .shape = MatchShape, .cpu = FullMatchCpu},
      {.name = "RegexReplace", .shape = MatchShape, .evaluate = Replace},
      {.name = "StaticRegexFullMatch", .shape = MatchShape, .cpu = FullMatchCpu},
      {.name = "StaticRegexReplace", .shape = MatchShape, .evaluate = Replace},
  };
}

}  // namespace graphkit
