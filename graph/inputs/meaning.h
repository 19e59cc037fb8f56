// What a model makes of an input: the form that its strings must have, and the values that it
// knows.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/ops/op.h"

namespace graphkit::inputs {

struct Meaning;

struct FeedUse {
  // Adds what is known from another use in the same model. `is_rival` is for one in another model.
  void Merge(const FeedUse& other, bool is_rival = false);

  bool is_needed = false;
  // The size of the smallest table that its elements index, if they reach one unchanged.
  std::optional<int64_t> table_size;
  bool is_index = false;  // They reach such a table, perhaps after some arithmetic.
  bool is_key = false;    // They reach a lookup table unchanged.
  std::shared_ptr<const Meaning> meaning;  // Null for most numbers.
};

// A feature of an Example, or a field of a CSV record.
struct Part {
  std::string key;
  DType dtype = DType::kInvalid;
  int64_t unit = 1;          // Its values come in runs of this many.
  bool is_repeated = false;  // It may have any number of those runs.
  bool is_required = false;
  bool is_list = false;
  FeedUse use;
};

struct Meaning {
  // Where a string has several uses, the later of these wins.
  enum class Form : uint8_t {
    kWords,
    kNumbers,
    kCsv,
    kWav,
    kBmp,
    kPng,
    kJpeg,
    kAnyImage,
    kExample,
    kOpaque,  // It is decoded, but the graph does not tell from what.
  };
  // A key of a table with its value, a string with its hash bucket, or a boundary between buckets.
  using Word = std::pair<std::string, int64_t>;
  static constexpr int64_t kNoId = -1;
  static constexpr int64_t kBoundary = -2;

  Form form = Form::kWords;
  bool is_base64 = false;
  bool is_printed = false;  // It is a number that becomes a string.
  // It is split into several strings of that form, at any of the first set, and those at the next.
  std::vector<std::set<std::string>> separators;
  std::vector<Part> parts;
  // For CSV.
  std::string delimiter;
  std::set<std::string> missing_marks;

  std::vector<Word> words;            // Sorted.
  std::vector<std::string> disputed;  // The words that two models do not treat alike.
  // Where more words are to be had: tensors that hold lookup tables, and numbers of hash buckets.
  std::set<std::string> tables;
  std::set<int64_t> buckets;
};

// Gives the keys and the values of the table that a tensor stands for.
using TableReader = absl::FunctionRef<absl::StatusOr<Tensors>(const std::string& tensor)>;

// Fills in the words of an input of `dtype`, and those of its parts. A table that cannot be read
// adds none, since a run will report why.
void LearnWords(DType dtype, TableReader read, FeedUse& use);

}  // namespace graphkit::inputs
