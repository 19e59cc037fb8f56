// Ops that parse tf.Example and tf.SequenceExample. They take a vector of examples, or one, whose
// outputs then lack the axis of the batch.
#include <array>
#include <map>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/parse/example_wire.h"
#include "graphkit/graph/ops/parse/features.h"
#include "graphkit/kernels/base/parallel.h"

namespace graphkit {
namespace {

// Sets the entry for one of a feature's outputs, if the op has that output.
template <typename Outputs>
void Put(Outputs& outputs, int output, typename Outputs::value_type value) {
  if (output == Feature::kNoOutput) return;
  if (output >= std::ssize(outputs)) outputs.resize(output + 1);
  outputs[output] = std::move(value);
}

absl::StatusOr<Shapes> ParsedShapes(absl::string_view op, const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Feature> features, FeaturesOf(op, c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape batch, c.Ranked(0));
  const int least_rank = op == "ParseExample" || op == "ParseSequenceExample" ? 1 : 0;
  const int most_rank = absl::StrContains(op, "Single") ? 0 : 1;
  GRAPHKIT_REQUIRE(batch.rank() >= least_rank && batch.rank() <= most_rank, "the examples must be ",
                   most_rank == 0    ? "a scalar"
                   : least_rank == 1 ? "a vector"
                                     : "a scalar or a vector",
                   ", not ", batch);
  Shapes shapes;
  for (const Feature& feature : features) {
    const Shape each = feature.is_list ? WithNewDim(feature.shape, 0, kUnknownDim) : feature.shape;
    const int rank = batch.rank() + (feature.is_list ? 2 : 1);
    Put(shapes, feature.values,
        feature.layout == Feature::Layout::kDense ? JoinShapes(batch, each) : Shape{kUnknownDim});
    Put(shapes, feature.indices, {kUnknownDim, rank});
    Put(shapes, feature.dense_shape, {rank});
    Put(shapes, feature.outer_splits, {batch.rank() > 0 ? AddSizes(batch[0], 1) : kUnknownDim});
    Put(shapes, feature.inner_splits, {kUnknownDim});
    Put(shapes, feature.lengths, batch);
  }
  return shapes;
}

// One feature of all the examples.
class Column {
 public:
  explicit Column(const Feature& feature)
      : feature_(feature), row_size_(feature.row_shape().num_elements()), values_(feature.dtype) {}

  // Adds the next example's, if it has one.
  absl::Status Add(std::optional<absl::string_view> encoded) {
    // A feature that is not even of a dtype is as good as missing.
    const bool is_missing = !encoded || (encoded->empty() && !feature_.is_list);
    GRAPHKIT_REQUIRE(!is_missing || !feature_.is_required, "it is required, but is missing");
    if (feature_.is_list) {
      GRAPHKIT_RETURN_IF_ERROR(ForEachStep(encoded.value_or(""), [&](absl::string_view step) {
        return WithContext(AddValues(step), "step ", std::ssize(by_step_) - 1 - by_example_.back());
      }));
    } else if (!is_missing) {
      GRAPHKIT_RETURN_IF_ERROR(AddValues(*encoded));
    }
    by_example_.push_back(feature_.is_list ? std::ssize(by_step_) - 1 : values_.size());
    return absl::OkStatus();
  }

  // Adds the examples that come after these.
  void Extend(const Column& next) {
    const auto extend = [](Dims& splits, absl::Span<const int64_t> more) {
      const int64_t offset = splits.back();
      for (const int64_t split : more.subspan(1)) splits.push_back(offset + split);
    };
    extend(by_example_, next.by_example_);
    extend(by_step_, next.by_step_);
    values_.Extend(next.values_);
  }

  // `batch` is the shape of the examples.
  absl::Status Emit(const Shape& batch, bool is_sequence, Tensors& outputs) const {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, values_.ToVector());
    if (feature_.layout == Feature::Layout::kDense) {
      GRAPHKIT_ASSIGN_OR_RETURN(values, Densify(values, batch));
    }
    Put(outputs, feature_.values, std::move(values));
    if (feature_.layout == Feature::Layout::kSparse) return EmitIndices(batch, outputs);
    const auto put = [&](int output, const Dims& ints) -> absl::Status {
      if (output == Feature::kNoOutput) return absl::OkStatus();
      GRAPHKIT_ASSIGN_OR_RETURN(Tensor vector, IntVectorOf(ints, feature_.splits_dtype));
      Put(outputs, output, output == feature_.lengths ? vector.Reshape(batch) : vector);
      return absl::OkStatus();
    };
    Dims lengths(feature_.is_list ? batch.num_elements() : 0);
    for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = by_example_[i + 1] - by_example_[i];
    GRAPHKIT_RETURN_IF_ERROR(put(feature_.lengths, lengths));
    // A single Example has no rows to split.
    const bool has_rows = batch.rank() > 0 || is_sequence;
    GRAPHKIT_RETURN_IF_ERROR(put(feature_.outer_splits, has_rows ? by_example_ : Dims()));
    return put(feature_.inner_splits, by_step_);
  }

 private:
  absl::Status AddValues(absl::string_view encoded) {
    const int64_t before = values_.size();
    GRAPHKIT_RETURN_IF_ERROR(values_.Append(encoded));
    const int64_t count = values_.size() - before;
    GRAPHKIT_REQUIRE(feature_.layout != Feature::Layout::kDense || count == row_size_ ||
                         (feature_.is_padded() && row_size_ > 0 && count % row_size_ == 0),
                     "it has ", Plural(count, "value"), ", but its shape is ", feature_.shape);
    if (feature_.is_list) by_step_.push_back(values_.size());
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Densify(const Tensor& values, const Shape& batch) const {
    // How many values one unit of `by_example_` stands for.
    const int64_t unit = feature_.is_list ? row_size_ : 1;
    Shape each = feature_.shape;
    if (feature_.is_list) each = WithNewDim(each, 0, WidestRow(by_example_));
    if (feature_.is_padded())
      each = WithDim(each, 0, WidestRow(by_example_) / std::max<int64_t>(row_size_, 1));
    const Shape shape = JoinShapes(batch, each);
    GRAPHKIT_RETURN_IF_ERROR(shape.Validate());
    if (values.size() == shape.num_elements()) return values.Reshape(shape);

    GRAPHKIT_ASSIGN_OR_RETURN(Tensor dense, Tensor::Zeros(feature_.dtype, shape));
    if (const Tensor* fallback = feature_.fallback) {
      GRAPHKIT_RETURN_IF_ERROR(ExpectRoomToRepeat(*fallback, dense.size() / fallback->size()));
      Copy(feature_.is_padded() ? fallback->Reshape({}) : *fallback, dense);
    }
    const int64_t stride = each.num_elements();
    for (int64_t i = 0; i + 1 < std::ssize(by_example_); ++i)
      CopyRun(values, by_example_[i] * unit, dense, i * stride,
              (by_example_[i + 1] - by_example_[i]) * unit);
    return dense;
  }

  absl::Status EmitIndices(const Shape& batch, Tensors& outputs) const {
    const std::array nested = {by_example_, by_step_};
    GRAPHKIT_ASSIGN_OR_RETURN(
        const SparseLayout layout,
        SparseLayout::Of(absl::MakeConstSpan(nested).first(feature_.is_list ? 2 : 1)));
    const int64_t rank = layout.dense_shape.size() - 1 + batch.rank();
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor indices,
                              layout.indices.Slice(1, 1 - batch.rank(), rank).Contiguous());
    Put(outputs, feature_.indices, std::move(indices));
    Put(outputs, feature_.dense_shape, layout.dense_shape.Slice(0, 1 - batch.rank(), rank));
    return absl::OkStatus();
  }

  const Feature& feature_;
  int64_t row_size_;
  FeatureValues values_;
  // Row splits: of the values by example, or for a list, of the steps by example and of the values
  // by step.
  Dims by_example_ = {0};
  Dims by_step_ = {0};
};

using Columns = std::vector<Column>;

// A column for each feature, of the examples from `begin` to `end`.
absl::StatusOr<Columns> ParseRange(absl::Span<const std::string> examples, int64_t begin,
                                   int64_t end, const std::vector<Feature>& features,
                                   bool is_sequence) {
  Columns columns(features.begin(), features.end());
  // Several features may have one key. They share the slot of the first.
  absl::flat_hash_map<std::pair<bool, absl::string_view>, size_t> slot_of_key;
  std::vector<size_t> slots;
  slots.reserve(features.size());
  for (const Feature& feature : features)
    slots.push_back(
        slot_of_key.try_emplace({feature.is_list, feature.key}, slots.size()).first->second);

  std::vector<std::optional<absl::string_view>> found;
  const auto parse = [&](absl::string_view example) -> absl::Status {
    found.assign(features.size(), std::nullopt);
    // Of two entries with one key, the last counts.
    GRAPHKIT_RETURN_IF_ERROR(ForEachFeature(
        example, is_sequence, [&](bool is_list, absl::string_view key, absl::string_view value) {
          if (const auto slot = slot_of_key.find({is_list, key}); slot != slot_of_key.end())
            found[slot->second] = value;
        }));
    for (size_t i = 0; i < features.size(); ++i)
      GRAPHKIT_RETURN_IF_ERROR(columns[i].Add(found[slots[i]]), "feature ", Quote(features[i].key));
    return absl::OkStatus();
  };
  for (int64_t i = begin; i < end; ++i) GRAPHKIT_RETURN_IF_ERROR(parse(examples[i]), "example ", i);
  return columns;
}

absl::StatusOr<Tensors> ParseExamples(absl::string_view op, const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Feature> features, FeaturesOf(op, c));
  const bool is_sequence = ParsesSequences(op);
  const auto examples = c.input(0).data<std::string>();
  constexpr int64_t kCostOfFeature = 64;
  std::mutex mutex;
  std::map<int64_t, absl::StatusOr<Columns>> ranges;
  ParallelFor(c.input(0).size(), kCostOfFeature * std::ssize(features),
              [&](int64_t begin, int64_t end) {
                auto range = ParseRange(examples, begin, end, features, is_sequence);
                const std::lock_guard lock(mutex);
                ranges.emplace(begin, std::move(range));
              });
  for (const auto& [begin, range] : ranges) GRAPHKIT_RETURN_IF_ERROR(range.status());

  Tensors outputs;
  for (size_t i = 0; i < features.size(); ++i) {
    Column column(features[i]);
    for (const auto& [begin, range] : ranges) column.Extend((*range)[i]);
    GRAPHKIT_RETURN_IF_ERROR(column.Emit(c.shape(0), is_sequence, outputs));
  }
  return outputs;
}

constexpr auto kParsers = std::to_array<absl::string_view>(
    {"ParseExample", "ParseExampleV2", "ParseSequenceExample", "ParseSequenceExampleV2",
     "ParseSingleExample", "ParseSingleSequenceExample"});

template <size_t kIndex>
Op Parser() {
  return {.name = kParsers[kIndex],
          .shape = [](const ShapeContext& c) { return ParsedShapes(kParsers[kIndex], c); },
          .evaluate = [](const EvaluateContext& c) { return ParseExamples(kParsers[kIndex], c); },
          .traits = {.kind = OpKind::kParseExample}};
}

}  // namespace

std::vector<Op> ExampleOps() {
  return {Parser<0>(), Parser<1>(), Parser<2>(), Parser<3>(), Parser<4>(), Parser<5>()};
}

}  // namespace graphkit
