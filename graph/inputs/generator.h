// Makes up inputs for a model, for `graphdiff run` and for comparing runs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/inputs/feed_uses.h"
#include "graphkit/graph/inputs/size_finder.h"

namespace graphkit::inputs {

// From the first number up to, but not including, the second.
using Range = std::pair<double, double>;

struct Input {
  std::string name;  // For errors.
  Spec spec;         // As the model declares it.
  // Its position among the program's feeds, unless only another model takes it.
  std::optional<size_t> feed;
  Tensor default_value;  // Null if it has none.
  FeedUse use;
  // Another model's table may have fewer rows than the program's, and then both must have the ids.
  std::optional<int64_t> shared_rows;

  // What the caller chose. A value leaves nothing to make up.
  Tensor value;
  std::optional<Shape> shape;
  std::optional<Range> range;
};

// How to make up one set of inputs. It settles only what the caller left open.
struct Recipe {
  uint64_t seed = 0;
  uint64_t seed_step = 1;  // From each input to the next.
  // The size wanted for an unknown first axis, second axis and so on; the last serves for the rest.
  // Going by position keeps ids and their mask alike.
  Dims sizes = {1};
  // Gives each input sizes of its own, except for the batch.
  bool sizes_differ = false;

  std::vector<Range> floats = {{-1, 1}};  // The inputs take these in turn.
  Range integers = {0, 2};                // For those that are neither a mask nor a table's index.
  bool masks_are_full = false;            // Otherwise each element of a mask is 0 or 1.
  bool uses_all_rows = false;             // Even those beyond `shared_rows`.

  // Values that take the place of some random ones, in each input that they suit.
  Dims rare_rows;  // -1 is a table's last.
  Dims rare_keys;
  std::vector<double> rare_numbers;
  double rare_share = 0.5;
  int rare_axes = 0;  // How many of the last axes share one such value, as padding does.

  // Leaves an input to its default, unless it has a shape or a range. The second is for strings
  // alone. Those that no op tells anything about always keep their default.
  bool uses_defaults = false;
  bool uses_default_strings = false;
  // Strings may be such as a model could well refuse: very long, oddly formed, or with parts
  // missing.
  bool is_harder = false;
  // Makes up numbers in place of those that the caller chose, with the same shapes.
  bool overrides_values = false;
};

struct Sample {
  Tensor value;
  std::optional<Range> range;  // If it was made up.
  std::string form;            // What made-up strings are, or what is among the numbers.
  bool is_default = false;
  std::vector<double> rare_values;  // Those that were put among the random ones.
};

// The value that a signature gives an input by default. Null if it has none that can be read.
Tensor DefaultOf(const NamedTensor& input);

class Generator {
 public:
  // `program` is pruned. Each feed that it needs belongs to one of `inputs`.
  Generator(Program program, std::vector<Input> inputs);

  const std::vector<Input>& inputs() const { return inputs_; }

  // One for each input. The sizes are the nearest to the recipe's that the program's shape rules
  // accept. Fails, naming the input, for numbers of unknown rank and for strings of unknown form.
  absl::StatusOr<std::vector<Sample>> Make(const Recipe& recipe);

 private:
  std::vector<Shape> ChooseShapes(const Recipe& recipe);
  Shape WithSizes(size_t input, const Dims& sizes, bool sizes_differ) const;
  absl::StatusOr<Sample> Draw(size_t index, const Shape& shape, const Recipe& recipe) const;

  std::vector<Input> inputs_;
  std::vector<bool> is_mask_;            // By input.
  std::map<int, int64_t> chosen_sizes_;  // By axis: those that the caller set for some input.
  size_t feed_count_;
  SizeFinder finder_;
};

}  // namespace graphkit::inputs
