// Feature crosses: for each row of a batch, every way to take one value from each column. The last
// column varies fastest. A cross is hashed, or else its values are joined into a string.
#include <array>
#include <limits>
#include <map>

#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/text/hash.h"

namespace graphkit {
namespace {

struct CrossedColumn {
  Tensor values;  // Strings or int64.
  Dims splits;
  bool is_dense = false;
  std::shared_ptr<void> charge;  // For the splits, of which an empty column may have any number.
};
using CrossedColumns = std::vector<CrossedColumn>;

absl::StatusOr<CrossedColumn> DenseColumn(const Tensor& values) {
  GRAPHKIT_RETURN_IF_ERROR(WithRank(values.shape(), 2, "a dense column").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const auto charge,
                            ChargeMemory(MultiplySizes(values.dim(0), sizeof(int64_t))));
  Dims splits(values.dim(0) + 1);
  for (int64_t row = 0; row <= values.dim(0); ++row) splits[row] = row * values.dim(1);
  return CrossedColumn{
      .values = values, .splits = std::move(splits), .is_dense = true, .charge = charge};
}

absl::StatusOr<CrossedColumn> SparseColumn(const Tensor& indices, const Tensor& values,
                                           const Tensor& dense_shape) {
  GRAPHKIT_REQUIRE(values.rank() == 1 && (indices.shape() == Shape{values.size(), 2}) &&
                       dense_shape.shape() == Shape{2},
                   "indices of shape ", indices.shape(), " and values of shape ", values.shape(),
                   " do not make a sparse matrix");
  const int64_t rows = dense_shape.data<int64_t>()[0];
  GRAPHKIT_REQUIRE(rows >= 0, "a sparse column has ", rows, " rows");
  GRAPHKIT_ASSIGN_OR_RETURN(const auto charge, ChargeMemory(MultiplySizes(rows, sizeof(int64_t))));
  const absl::Span<const int64_t> index = indices.data<int64_t>();
  Dims splits(rows + 1, 0);
  int64_t entry = 0;
  for (int64_t row = 0; row < rows; splits[++row] = entry) {
    while (2 * entry < std::ssize(index) && index[2 * entry] == row) ++entry;
  }
  GRAPHKIT_REQUIRE(entry == values.size(), "entry ", entry,
                   " of a sparse column is out of order, or not in its ", Plural(rows, "row"));
  return CrossedColumn{.values = values, .splits = std::move(splits), .charge = charge};
}

// The three ops on sparse tensors begin with the same inputs.
absl::StatusOr<CrossedColumns> SparseAndDenseColumns(const ShapeContext& c) {
  const int sparse = static_cast<int>(c.attr<int64_t>("N"));
  GRAPHKIT_REQUIRE(std::ssize(c.attr<std::vector<DType>>("sparse_types")) == sparse,
                   "there must be values for each of the ", sparse, " sparse columns");
  CrossedColumns columns(sparse + c.attr<std::vector<DType>>("dense_types").size());
  for (int i = 0; i < std::ssize(columns); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(columns[i], i < sparse ? SparseColumn(c.input(i), c.input(sparse + i),
                                                                    c.input(2 * sparse + i))
                                                     : DenseColumn(c.input(2 * sparse + i)));
  }
  return columns;
}

// An attr has a letter for the form of each column, in order.
absl::StatusOr<CrossedColumns> ColumnsInOrder(const ShapeContext& c) {
  const auto& order = c.attr<std::string>("input_order");
  absl::Status status;
  std::map<absl::string_view, int> taken;
  const auto next = [&](absl::string_view name) {
    const auto [first, count] = InputsNamed(*FindSignature("RaggedCross"), c.attrs(), name);
    if (taken[name] < count) return c.input(first + taken[name]++);
    status = Invalid("the input_order ", Quote(order), " needs more ", name);
    return Tensor::Scalar(0);
  };
  CrossedColumns columns;
  for (const char form : order) {
    absl::StatusOr<CrossedColumn> column = Invalid(Quote(order), " is not an input_order");
    if (form == 'D') column = DenseColumn(next("dense_inputs"));
    if (form == 'S')
      column = SparseColumn(next("sparse_indices"), next("sparse_values"), next("sparse_shape"));
    if (form == 'R') {
      const Tensor values = next("ragged_values");
      const absl::StatusOr<Dims> splits = RowSplitsOf(next("ragged_row_splits"), values.size());
      status.Update(splits.status());
      column = CrossedColumn{.values = values, .splits = splits.value_or(Dims())};
    }
    GRAPHKIT_RETURN_IF_ERROR(status);
    GRAPHKIT_ASSIGN_OR_RETURN(columns.emplace_back(), std::move(column));
  }
  return columns;
}

class Crosser {
 public:
  // How a value of a column enters a hash.
  using Digest = absl::FunctionRef<uint64_t(const CrossedColumn&, int64_t)>;

  static absl::StatusOr<Crosser> Of(absl::StatusOr<CrossedColumns> columns) {
    GRAPHKIT_RETURN_IF_ERROR(columns.status());
    GRAPHKIT_REQUIRE(!columns->empty(), "there is nothing to cross");
    Crosser crosser;
    crosser.columns_ = *std::move(columns);
    const size_t rows = crosser.columns_[0].splits.size() - 1;
    for (const CrossedColumn& column : crosser.columns_) {
      GRAPHKIT_REQUIRE(column.splits.size() == rows + 1, "the columns have ", rows, " and ",
                       column.splits.size() - 1, " rows");
    }
    for (size_t row = 0; row < rows; ++row) {
      int64_t count = 1;
      for (const CrossedColumn& column : crosser.columns_)
        count = MultiplySizes(count, column.splits[row + 1] - column.splits[row]);
      crosser.splits_.push_back(AddSizes(crosser.splits_.back(), count));
    }
    return crosser;
  }

  const Dims& splits() const { return splits_; }

  // Without a seed, the hash starts from the first column's value.
  absl::StatusOr<Tensor> Hash(std::optional<uint64_t> seed, int64_t buckets, Digest digest) {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor hashes, Tensor::Allocate(DType::kInt64, {splits_.back()}));
    const uint64_t modulus = buckets > 0 ? buckets : std::numeric_limits<int64_t>::max();
    for (int64_t i = 0; int64_t& bucket : hashes.mutable_data<int64_t>()) {
      std::optional<uint64_t> hash = seed;
      for (size_t k = 0; const int64_t pick : PicksOf(i++)) {
        const uint64_t next = digest(columns_[k++], pick);
        hash = hash ? CombineFingerprints(*hash, next) : next;
      }
      bucket = static_cast<int64_t>(hash.value_or(0) % modulus);
    }
    return hashes;
  }

  absl::StatusOr<Tensor> Join(absl::string_view separator) {
    std::vector<std::string> numbers(columns_.size());
    std::vector<absl::string_view> pieces(columns_.size());
    return MakeStrings({splits_.back()}, [&](int64_t i, std::string& joined) {
      for (size_t k = 0; const int64_t pick : PicksOf(i)) {
        const Tensor& values = columns_[k].values;
        if (values.dtype() != DType::kString) numbers[k] = Cat(values.data<int64_t>()[pick]);
        pieces[k] =
            values.dtype() != DType::kString ? numbers[k] : values.data<std::string>()[pick];
        ++k;
      }
      return AppendJoined(pieces, separator, joined);
    });
  }

  absl::StatusOr<Tensors> AsSparse(const absl::StatusOr<Tensor>& values) const {
    GRAPHKIT_RETURN_IF_ERROR(values.status());
    GRAPHKIT_ASSIGN_OR_RETURN(const SparseLayout layout, SparseLayout::Of({&splits_, 1}));
    return Tensors{layout.indices, *values, layout.dense_shape};
  }

 private:
  // The value of each column that a cross takes. Crosses must be asked for in order.
  Dims PicksOf(int64_t cross) {
    while (splits_[row_ + 1] <= cross) ++row_;
    cross -= splits_[row_];
    Dims picks(columns_.size());
    for (size_t k = picks.size(); k-- > 0;) {
      const Dims& splits = columns_[k].splits;
      const int64_t count = splits[row_ + 1] - splits[row_];
      picks[k] = splits[row_] + cross % count;
      cross /= count;
    }
    return picks;
  }

  CrossedColumns columns_;
  Dims splits_ = {0};
  size_t row_ = 0;
};

uint64_t PlainDigest(const CrossedColumn& column, int64_t i) {
  const Tensor& values = column.values;
  return values.dtype() == DType::kString ? Fingerprint64(values.data<std::string>()[i])
                                          : values.data<int64_t>()[i];
}

absl::StatusOr<Tensor> CrossByAttrs(Crosser& crosser, const Attrs& attrs) {
  if (!attrs.Get<bool>("hashed_output")) return crosser.Join("_X_");
  return crosser.Hash(attrs.Get<int64_t>("hash_key"), attrs.Get<int64_t>("num_buckets"),
                      PlainDigest);
}

absl::StatusOr<Tensors> SparseCross(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Crosser crosser, Crosser::Of(SparseAndDenseColumns(c)));
  return crosser.AsSparse(CrossByAttrs(crosser, c.attrs()));
}

absl::StatusOr<Tensors> RaggedCross(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Crosser crosser, Crosser::Of(ColumnsInOrder(c)));
  return Results({CrossByAttrs(crosser, c.attrs()),
                  IntVectorOf(crosser.splits(), c.attr<DType>("out_row_splits_type"))});
}

absl::StatusOr<Tensors> SparseCrossJoined(const EvaluateContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(c.num_inputs() - 1, "the separator"));
  GRAPHKIT_ASSIGN_OR_RETURN(Crosser crosser, Crosser::Of(SparseAndDenseColumns(c)));
  return crosser.AsSparse(crosser.Join(c.inputs().back()->data<std::string>()[0]));
}

// The last inputs are the number of buckets, whether to use a keyed hash, and its key.
absl::StatusOr<Tensors> SparseCrossHashed(const EvaluateContext& c) {
  const int last = c.num_inputs() - 1;
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t buckets, c.IntScalar(last - 2, "the number of buckets"));
  GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(last - 1, "strong_hash"));
  GRAPHKIT_REQUIRE(c.input(last).size() == 2, "the salt must have two elements");
  const bool is_keyed = c.input(last - 1).data<bool>()[0];
  const std::array<uint64_t, 2> key = {static_cast<uint64_t>(c.input(last).data<int64_t>()[0]),
                                       static_cast<uint64_t>(c.input(last).data<int64_t>()[1])};
  const auto digest = [&](const CrossedColumn& column, int64_t i) {
    const Tensor& values = column.values;
    if (column.is_dense && !is_keyed) return PlainDigest(column, i);
    // TensorFlow hashes only the low half of an integer.
    const absl::string_view bytes =
        values.dtype() == DType::kString
            ? absl::string_view(values.data<std::string>()[i])
            : absl::string_view(reinterpret_cast<const char*>(&values.data<int64_t>()[i]),
                                sizeof(int32_t));
    return is_keyed ? SipHash(key, bytes) : Fingerprint64(bytes);
  };
  GRAPHKIT_ASSIGN_OR_RETURN(Crosser crosser, Crosser::Of(SparseAndDenseColumns(c)));
  return crosser.AsSparse(crosser.Hash(std::nullopt, buckets, digest));
}

absl::StatusOr<Shapes> SparseMatrixShape(const ShapeContext& /*c*/) {
  return Shapes{{kUnknownDim, 2}, {kUnknownDim}, {2}};
}

}  // namespace

std::vector<Op> CrossOps() {
  return {
      {.name = "RaggedCross", .evaluate = RaggedCross},
      {.name = "SparseCross", .shape = SparseMatrixShape, .evaluate = SparseCross},
      {.name = "SparseCrossHashed", .shape = SparseMatrixShape, .evaluate = SparseCrossHashed},
      {.name = "SparseCrossV2", .shape = SparseMatrixShape, .evaluate = SparseCrossJoined},
  };
}

}  // namespace graphkit
