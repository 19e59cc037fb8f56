// String inputs: making them up, and fitting given ones to a model.
#pragma once

#include <random>

#include "graphkit/graph/inputs/meaning.h"

namespace graphkit::inputs {

// Picks among the words that a model knows. The same on every platform for one seed.
class WordPicker {
 public:
  // It favours the disputed words, and those whose ids are near `rare_rows`.
  WordPicker(const Meaning* meaning, absl::Span<const int64_t> rare_rows);

  // Null, some of the time, for a value that the model does not know.
  const std::string* Pick(std::mt19937_64& random) const;

 private:
  const Meaning* meaning_;
  std::vector<const std::string*> rare_;
};

struct StringRecipe {
  uint64_t seed = 0;
  int64_t length = 0;      // Of the longest sentence or list. The sizes of images follow it.
  bool is_harder = false;  // It may give what a model could well refuse.
  absl::Span<const int64_t> rare_rows;
  // Makes up a vector of the numbers in an Example or a record.
  absl::FunctionRef<absl::StatusOr<Tensor>(const FeedUse&, DType, int64_t count, uint64_t seed)>
      numbers;
};

// Fails if the model decodes its strings from a form that the graph does not tell.
absl::StatusOr<Tensor> MakeUpStrings(const FeedUse& use, const Shape& shape,
                                     const StringRecipe& recipe);

// What those are, for a report: "sentences", "Examples".
std::string DescribeStrings(const FeedUse& use);

// For an input of strings whose rank is not declared.
Shape LikelyShape(const FeedUse& use);

// A scalar or a vector of strings as a batch of the `declared` shape, such as [?,1]. Anything else,
// and what would not fit, is returned as it is.
Tensor AsBatch(const Tensor& value, const Shape& declared);

// The same, and the strings are read as numbers if the input takes those.
absl::StatusOr<Tensor> FitStrings(const Tensor& value, const Spec& declared);

}  // namespace graphkit::inputs
