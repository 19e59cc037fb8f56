// Ops on strings.
#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "graphkit/graph/lower/onnx/ops.h"
#include "graphkit/kernels/text/unicode.h"

namespace graphkit::lower::onnx {
namespace {

Values StringSplit(const Site& op) {
  const Value& x = op.input(0);
  const Tensor texts = x.Elements();
  const std::string delimiter = op.Has("delimiter") ? op.String("delimiter") : "";
  const int64_t most_splits = op.Int("maxsplit", -1);
  std::vector<std::vector<absl::string_view>> rows;
  size_t width = 0;
  for (absl::string_view text : texts.data<std::string>()) {
    std::vector<absl::string_view>& row = rows.emplace_back();
    if (delimiter.empty()) text = absl::StripAsciiWhitespace(text);
    for (bool has_more = !text.empty() || !delimiter.empty(); has_more;) {
      const size_t end = std::ssize(row) == most_splits ? absl::string_view::npos
                         : delimiter.empty()            ? text.find_first_of(" \t\n\v\f\r")
                                                        : text.find(delimiter);
      row.push_back(text.substr(0, end));
      has_more = end != absl::string_view::npos;
      if (has_more)
        text = delimiter.empty() ? absl::StripLeadingAsciiWhitespace(text.substr(end))
                                 : text.substr(end + delimiter.size());
    }
    width = std::max(width, row.size());
  }
  Dims dims = x.dims();
  dims.push_back(static_cast<int64_t>(width));
  return {Tabulate<std::string>(dims,
                                [&](size_t i) {
                                  return i % width < rows[i / width].size()
                                             ? rows[i / width][i % width]
                                             : "";
                                }),
          Tabulate<int64_t>(x.shape(), [&](size_t i) { return rows[i].size(); })};
}

Values StringNormalizer(const Site& op) {
  const Value& x = op.input(0);
  Ensure(x.rank() == 1 || (x.rank() == 2 && x.dim(0) == 1), "the input must be one row, not ",
         x.shape());
  Ensure(x.dtype() == DType::kString, "the input must be strings, not ", x.dtype());
  const auto folded = [&](const std::string& word) {
    return op.Flag("is_case_sensitive") ? word : ToLowerCase(word);
  };
  std::set<std::string> stopwords;
  if (op.Has("stopwords")) {
    for (const std::string& word : op.Get<std::vector<std::string>>("stopwords"))
      stopwords.insert(folded(word));
  }
  std::vector<std::string> words = x.Elements().ToVector<std::string>();
  std::erase_if(words, [&](const std::string& word) { return stopwords.contains(folded(word)); });
  if (words.empty()) words.emplace_back();
  const Value kept =
      Constant(Tensor::Of(WithDim(x.shape(), x.rank() - 1, std::ssize(words)), words));
  const std::string action = op.String("case_change_action");
  if (action == "NONE") return {kept};
  Ensure(action == "LOWER" || action == "UPPER", "there is no case_change_action ", Quote(action));
  return ApplyAll(action == "LOWER" ? "StringLower" : "StringUpper", {kept},
                  {{"encoding", "utf-8"}});
}

// The pool lists the n-grams by length, and each has its place in the output.
std::map<std::vector<std::string>, int64_t> NgramsOf(const Site& op) {
  std::vector<std::string> pool = op.Has("pool_strings")
                                      ? op.Get<std::vector<std::string>>("pool_strings")
                                      : std::vector<std::string>();
  for (const int64_t number : op.Ints("pool_int64s")) pool.push_back(Cat(number));
  const Dims places = op.Ints("ngram_indexes");
  Dims starts = op.Ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  Ensure(starts[0] >= 0 && std::ranges::is_sorted(starts), "the ngram_counts do not suit the pool");
  std::map<std::vector<std::string>, int64_t> ngrams;
  size_t count = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t at = starts[length - 1]; at + length <= starts[length]; at += length)
      ngrams[{pool.begin() + at, pool.begin() + at + length}] = places.at(count++);
  }
  return ngrams;
}

Values TfIdfVectorizer(const Site& op) {
  const Value& x = op.input(0);
  Ensure(x.rank() == 1 || x.rank() == 2, "the input must have rank 1 or 2, but is ", x.shape());
  std::vector<std::string> tokens;
  if (x.dtype() == DType::kString) tokens = x.Elements().ToVector<std::string>();
  for (const int64_t number : x.dtype() == DType::kString ? Dims() : x.Ints())
    tokens.push_back(Cat(number));
  const auto ngrams = NgramsOf(op);
  const Dims places = op.Ints("ngram_indexes");
  Ensure(!places.empty() && std::ranges::min(places) >= 0, "the ngram_indexes are out of range");
  const int64_t width = AddSizes(std::ranges::max(places), 1);
  const Tensor counts =
      Take(Tensor::Zeros(DType::kFloat32, WithDim(x.shape(), x.rank() - 1, width)));
  const int64_t shortest = op.Int("min_gram_length");
  const int64_t longest = std::min(op.Int("max_gram_length"), std::ssize(op.Ints("ngram_counts")));
  const int64_t length = x.dim(-1);
  for (int64_t step = 1; step - 1 <= op.Int("max_skip_count") && step <= length; ++step) {
    for (int64_t first = 0; first < x.size(); ++first) {
      std::vector<std::string> ngram;
      for (int64_t at = first; at / length == first / length && std::ssize(ngram) < longest;
           at += step) {
        ngram.push_back(tokens[at]);
        const auto found = ngrams.find(ngram);
        // A single token has nothing to skip, and counts once.
        if (found != ngrams.end() && std::ssize(ngram) >= shortest && (step == 1 || at > first))
          ++counts.mutable_data<float>()[first / length * width + found->second];
      }
    }
  }
  const std::string mode = op.String("mode");
  Ensure(mode == "TF" || mode == "IDF" || mode == "TFIDF", "there is no mode ", Quote(mode));
  const Value found = mode == "IDF" ? With("Minimum", Constant(counts), 1) : Constant(counts);
  if (mode == "TF" || !op.Has("weights")) return {found};
  const auto weights = op.Get<std::vector<float>>("weights");
  return {found * Tabulate<float>({width}, [&](size_t i) { return weights.at(i); })};
}

}  // namespace

std::vector<NativeOp> TextOps() {
  return {
      {"RegexFullMatch", AsWithAttrs<"StaticRegexFullMatch">, Gives<DType::kBool>},
      {"StringConcat", As<"Add">},
      {"StringNormalizer", StringNormalizer},
      {"StringSplit", StringSplit, Gives<DType::kString, DType::kInt64>},
      {"TfIdfVectorizer", TfIdfVectorizer, Gives<DType::kFloat32>},
  };
}

}  // namespace graphkit::lower::onnx
