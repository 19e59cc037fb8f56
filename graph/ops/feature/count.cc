// Ops that put values in buckets, and count them.
#include <algorithm>
#include <cmath>
#include <map>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/scatter_rows.h"

namespace graphkit {
namespace {

using Countable = FloatTypes::And<int32_t, int64_t>;

absl::Status BucketizeCpu(const KernelContext& c) {
  const auto& boundaries = c.attr<std::vector<float>>("boundaries");
  GRAPHKIT_REQUIRE(std::ranges::is_sorted(boundaries), "the boundaries must be sorted");
  return Dispatch<Countable>(c.dtype(0), [&]<typename T>() {
    std::ranges::transform(
        c.input(0).data<T>(), c.output().mutable_data<int32_t>().begin(), [&](T x) {
          return std::upper_bound(boundaries.begin(), boundaries.end(), x) - boundaries.begin();
        });
  });
}

absl::StatusOr<Shapes> HistogramShape(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(Compatible(c.shape(1), {2}), "the range must have two elements, not shape ",
                   c.shape(1));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t bins, c.SizeValue(2, "the number of bins"));
  GRAPHKIT_REQUIRE(bins != 0, "there must be a bin");
  return Shapes{Shape{bins}};
}

// A value outside the range goes in the nearest bin.
absl::Status HistogramCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor counts, Tensor::Zeros(DType::kInt64, c.output().shape()));
  const auto bins = static_cast<double>(counts.size());
  bool is_defined = false;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<Countable>(c.dtype(0), [&]<typename T>() {
    const T low = c.input(1).data<T>()[0];
    const T high = c.input(1).data<T>()[1];
    const double width = static_cast<double>(high) / bins - static_cast<double>(low) / bins;
    is_defined = low < high;
    for (const T x : c.input(0).data<T>()) {
      const double bin = std::min(static_cast<double>(std::max(x, low) - low) / width, bins - 1);
      is_defined = is_defined && bin >= 0;
      if (is_defined) ++counts.mutable_data<int64_t>()[static_cast<int64_t>(bin)];
    }
  }));
  GRAPHKIT_REQUIRE(is_defined, "the range is empty, or a value is NaN");
  return CastInto(counts, c.output());
}

// How the values to be counted fall into rows. Each form has its own inputs first.
enum class Rows : uint8_t { kOne, kDense, kRagged, kSparse };

constexpr int ValuesInput(Rows form) {
  return form == Rows::kRagged || form == Rows::kSparse ? 1 : 0;
}
// The first that follows those of the form.
constexpr int NextInput(Rows form) { return ValuesInput(form) + (form == Rows::kSparse ? 2 : 1); }

// A vector of the number of rows, or a scalar's shape if all the values count together.
absl::StatusOr<Shape> BatchOf(Rows form, const ShapeContext& c) {
  if (form == Rows::kOne) return Shape{};
  if (form == Rows::kRagged) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape splits, c.WithRank(0, 1, "the row splits"));
    return Shape{splits[0] > 0 ? splits[0] - 1 : kUnknownDim};
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape all,
                            form == Rows::kDense ? c.shape(0) : c.ShapeValue(2, "the dense shape"));
  if (!all.has_rank()) return NotYetKnown();
  GRAPHKIT_REQUIRE(all.rank() <= 2, "the values must have at most rank 2, not shape ", all);
  return all.rank() == 2 ? Shape{all[0]} : Shape{};
}

struct Tally {
  // The weights are the last input. If they are empty, each value weighs 1.
  static absl::StatusOr<Tally> Of(Rows form, const ShapeContext& c) {
    const Tensor& values = c.input(ValuesInput(form));
    Tally tally = {
        .bins = ToInts(values), .rows = Dims(values.size(), 0), .weights = *c.inputs().back()};
    GRAPHKIT_ASSIGN_OR_RETURN(tally.batch, BatchOf(form, c));
    GRAPHKIT_RETURN_IF_ERROR(tally.FindRows(form, c));
    for (const int64_t bin : tally.bins)
      GRAPHKIT_REQUIRE(bin >= 0, "cannot count ", bin, ", which is negative");
    GRAPHKIT_REQUIRE(tally.weights.size() == 0 || tally.weights.shape() == values.shape(),
                     "weights of shape ", tally.weights.shape(), " do not suit values of shape ",
                     values.shape());
    tally.is_binary = c.attrs().GetOr("binary_output", false);
    if (tally.weights.size() == 0 || tally.is_binary) {
      GRAPHKIT_ASSIGN_OR_RETURN(
          tally.weights,
          Cast(Tensor::Scalar(true).BroadcastTo(values.shape()), tally.weights.dtype()));
    }
    return tally;
  }

  absl::Status FindRows(Rows form, const ShapeContext& c) {
    const int64_t count = std::ssize(rows);
    if (form == Rows::kRagged) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Dims splits, RowSplitsOf(c.input(0), count));
      for (int64_t row = 0; row < batch[0]; ++row)
        std::fill(rows.data() + splits[row], rows.data() + splits[row + 1], row);
    } else if (form == Rows::kSparse) {
      GRAPHKIT_REQUIRE((c.shape(0) == Shape{count, c.input(2).size()}), "indices of shape ",
                       c.shape(0), " do not suit ", Plural(count, "value"), " and the dense shape");
      for (int64_t i = 0; i < count && batch.rank() > 0; ++i) {
        rows[i] = c.input(0).data<int64_t>()[2 * i];
        GRAPHKIT_REQUIRE(rows[i] >= 0 && rows[i] < batch[0], "entry ", i, " is in row ", rows[i],
                         ", of ", batch[0]);
      }
    } else if (batch.rank() > 0) {
      for (int64_t i = 0; i < count; ++i) rows[i] = i / c.shape(0)[1];
    }
    return absl::OkStatus();
  }

  // `places` has an element of `totals` for each value, or -1 to leave it out.
  absl::Status AddUp(const Dims& places, const Tensor& totals) const {
    FillWithZeros(totals);
    return ScatterRows(is_binary ? Combine::kReplace : Combine::kAdd, places, weights,
                       totals.Reshape({totals.size(), 1}), /*drops_negative=*/true);
  }

  Shape batch;
  // For each value.
  Dims bins;
  Dims rows;
  Tensor weights;
  bool is_binary = false;
};

// A value that is the size or more is not counted.
template <Rows kForm>
Op Bincount(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t size, c.SizeValue(NextInput(kForm), "the size"));
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape batch, BatchOf(kForm, c));
    return Shapes{JoinShapes(batch, {size})};
  };
  const auto cpu = [](const KernelContext& c) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tally tally, Tally::Of(kForm, c));
    const int64_t size = c.output().dim(-1);
    Dims places = tally.bins;
    for (size_t i = 0; i < places.size(); ++i)
      places[i] = places[i] < size ? tally.rows[i] * size + places[i] : -1;
    return tally.AddUp(places, c.output());
  };
  return {.name = name, .shape = shape, .cpu = cpu};
}

template <Rows kForm>
absl::StatusOr<Tensors> CountSparsely(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tally tally, Tally::Of(kForm, c));
  const int64_t limit = c.attr<int64_t>("maxlength");
  std::multimap<std::pair<int64_t, int64_t>, size_t> by_index;
  int64_t size = limit >= 0 ? limit : std::max<int64_t>(c.attr<int64_t>("minlength"), 1);
  for (size_t i = 0; i < tally.bins.size(); ++i) {
    if (limit >= 0 && tally.bins[i] >= limit) continue;
    by_index.emplace(std::pair(tally.rows[i], tally.bins[i]), i);
    size = std::max(size, AddSizes(tally.bins[i], 1));
  }
  Dims indices;
  Dims places(tally.bins.size(), -1);
  int64_t count = 0;
  for (auto entry = by_index.begin(); entry != by_index.end(); ++count) {
    const auto index = entry->first;
    if (tally.batch.rank() > 0) indices.push_back(index.first);
    indices.push_back(index.second);
    for (; entry != by_index.end() && entry->first == index; ++entry) places[entry->second] = count;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor totals, Tensor::Allocate(tally.weights.dtype(), {count}));
  GRAPHKIT_RETURN_IF_ERROR(tally.AddUp(places, totals));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor flat, IntVectorOf(indices));
  const Shape dense = JoinShapes(tally.batch, {size});
  return Results({flat.Reshape({count, dense.rank()}), totals, IntVectorOf(dense.dims())});
}

}  // namespace

std::vector<Op> CountOps() {
  return {
      Bincount<Rows::kOne>("Bincount"),
      With({.name = "Bucketize", .shape = SameShape, .cpu = BucketizeCpu}, OpKind::kBucketize),
      Bincount<Rows::kDense>("DenseBincount"),
      {.name = "DenseCountSparseOutput", .evaluate = CountSparsely<Rows::kDense>},
      {.name = "HistogramFixedWidth", .shape = HistogramShape, .cpu = HistogramCpu},
      Bincount<Rows::kRagged>("RaggedBincount"),
      {.name = "RaggedCountSparseOutput", .evaluate = CountSparsely<Rows::kRagged>},
      Bincount<Rows::kSparse>("SparseBincount"),
      {.name = "SparseCountSparseOutput", .evaluate = CountSparsely<Rows::kSparse>},
  };
}

}  // namespace graphkit
