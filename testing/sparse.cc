#include "graphkit/testing/sparse.h"

#include <random>
#include <set>

#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/status_matchers.h"

namespace graphkit::test {
namespace {

using Indices = std::vector<Dims>;

Indices IndicesOf(const CooTensor& x) {
  const std::vector<int64_t> flat = x.indices().ToVector<int64_t>();
  Indices indices(x.nnz());
  for (size_t i = 0; i < flat.size(); ++i) indices[i % x.nnz()].push_back(flat[i]);
  return indices;
}

Tensor AsColumns(const Indices& indices, int sparse_dim) {
  std::vector<int64_t> flat;
  for (int axis = 0; axis < sparse_dim; ++axis) {
    for (const Dims& index : indices) flat.push_back(index[axis]);
  }
  return Tensor::Of({sparse_dim, std::ssize(indices)}, flat);
}

// A tensor of `shape` in which each entry of `x` is added to the block that `block_of` its index.
template <typename T>
Tensor Scatter(const CooTensor& x, const Shape& shape,
               const std::function<int64_t(const Dims&)>& block_of) {
  const std::vector<T> values =
      Must(Cast(Must(x.values().To(nullptr)), kDTypeOf<T>)).template ToVector<T>();
  const Tensor out = Must(Tensor::Zeros(kDTypeOf<T>, shape));
  const Indices indices = IndicesOf(x);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t size = values.size() / indices.size();
    out.mutable_data<T>()[block_of(indices[i / size]) * size + i % size] += values[i];
  }
  return Must(Cast(out, x.dtype()));
}

Tensor Summed(const CooTensor& x, const Shape& shape,
              const std::function<int64_t(const Dims&)>& block_of) {
  return IsInteger(x.dtype()) ? Scatter<uint64_t>(x, shape, block_of)
                              : Scatter<Complex128>(x, shape, block_of);
}

// With an entry for each of `wanted`, which has all the indices of `x`.
CooTensor SummedAt(const CooTensor& x, const std::set<Dims>& wanted) {
  const Indices sorted(wanted.begin(), wanted.end());
  const auto position = [&](const Dims& index) {
    return std::lower_bound(sorted.begin(), sorted.end(), index) - sorted.begin();
  };
  return {AsColumns(sorted, x.sparse_dim()),
          Summed(x, WithDim(x.values().shape(), 0, std::ssize(sorted)), position), x.shape(), true};
}

}  // namespace

CooTensor RandomSparse(const Shape& shape, const RandomSparseOptions& options) {
  const CooTensor zeros = Must(CooTensor::Zeros(options.values.dtype, shape, options.sparse_dim));
  const auto sizes = absl::MakeConstSpan(shape.dims()).first(zeros.sparse_dim());
  double places = 1;
  for (const int64_t size : sizes) places *= static_cast<double>(size);
  std::mt19937_64 random(options.values.seed ? *options.values.seed : RandomSeed());
  std::set<Dims> distinct;
  while (std::ssize(distinct) < options.nnz && static_cast<double>(distinct.size()) < places) {
    Dims index;
    for (const int64_t size : sizes) index.push_back(static_cast<int64_t>(random() % size));
    distinct.insert(index);
  }
  Indices indices(distinct.begin(), distinct.end());
  if (!options.coalesced) {
    for (size_t i = 0; i < distinct.size(); i += 2) indices.push_back(indices[i]);
    // Not std::shuffle, whose order depends on the platform.
    for (size_t i = 1; i < indices.size(); ++i) std::swap(indices[i], indices[random() % (i + 1)]);
  }
  const Tensor values =
      Random(WithDim(zeros.values().shape(), 0, std::ssize(indices)), options.values);
  return Must(CooTensor(AsColumns(indices, zeros.sparse_dim()), values, shape, options.coalesced)
                  .To(options.device));
}

CooTensor PlainCoalesce(const CooTensor& x) { return internal::Aligned(x, x).first; }

Tensor PlainToDense(const CooTensor& x) {
  return Summed(x, x.shape(), [&](const Dims& index) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < index.size(); ++axis)
      offset = offset * x.shape().dims()[axis] + index[axis];
    return offset;
  });
}

std::pair<CooTensor, CooTensor> internal::Aligned(const CooTensor& a, const CooTensor& b) {
  std::set<Dims> all;
  for (const CooTensor* x : {&a, &b}) {
    for (const Dims& index : IndicesOf(*x)) all.insert(index);
  }
  return {SummedAt(a, all), SummedAt(b, all)};
}

TensorMatcher IsCoalesced(Location location) {
  const auto check =
      [](const internal::TensorSubject& subject) -> absl::StatusOr<internal::Verdict> {
    GRAPHKIT_RETURN_IF_ERROR(subject.value.status());
    GRAPHKIT_REQUIRE(subject.sparse, "the tensor is not sparse");
    if (!subject.sparse->is_coalesced()) return internal::Verdict{.why = "whose flag is not set"};
    const Indices indices = IndicesOf(*subject.sparse);
    for (size_t i = 1; i < indices.size(); ++i) {
      GRAPHKIT_REQUIRE(indices[i - 1] < indices[i], "it claims to be coalesced, but entry ", i,
                       ", at ", FormatDims(indices[i]), ", follows ", FormatDims(indices[i - 1]));
    }
    return internal::Verdict{.matches = true};
  };
  return {{.yes = "is coalesced", .no = "is not coalesced"}, check, location};
}

TestOptions SparseTest::Options() {
  return {.modes = {Mode::kEager},
          .parameters = {{"coalesced", {true, false}}, {"device", {"cpu", "gpu"}}},
          .check_leaks = true};
}

void SparseTest::SetUp() {
  if (const absl::Status found = FindDevice(Param<std::string>("device")).status(); !found.ok())
    GTEST_SKIP() << "skipped: " << found.message();
}

Device* SparseTest::device() { return Must(FindDevice(Param<std::string>("device"))); }

CooTensor SparseTest::Generate(const Shape& shape, int sparse_dim, int64_t nnz,
                               const RandomDenseOptions& values) {
  return RandomSparse(shape, {.sparse_dim = sparse_dim,
                              .nnz = nnz,
                              .coalesced = coalesced(),
                              .device = device(),
                              .values = values});
}

Tensor SparseTest::GenerateDense(const Shape& shape, const RandomDenseOptions& values) {
  return Must(Random(shape, values).To(device()));
}

}  // namespace graphkit::test
