// Each entry becomes one word: a key that sorts as its index does, and below that its position. A
// plain sort of the words is then stable, and moves nothing else.
#include <bit>
#include <numeric>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/sparse/on_gpu.h"
#include "graphkit/kernels/sparse/values.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "hwy/contrib/sort/vqsort.h"

namespace graphkit::sparse {
namespace {

int BitsFor(int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
}
uint64_t LowBits(int count) { return (uint64_t{1} << count) - 1; }

// Of a tensor with at least two entries.
class Order {
 public:
  static absl::StatusOr<Order> Of(const CooTensor& x) {
    GRAPHKIT_REQUIRE(x.nnz() <= INT64_C(1) << 31, "there are too many entries to sort");
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor memory, Tensor::Allocate(DType::kUInt64, {x.nnz()}));
    Order order(x, std::move(memory));
    order.holds_indices() ? order.SortByBuckets() : order.SortByComparing();
    return order;
  }

  // Ranges of words that share no key, and so can be worked on side by side.
  int64_t buckets() const { return std::ssize(bounds_) - 1; }
  absl::Span<const uint64_t> bucket(int64_t b) const {
    return absl::MakeConstSpan(words_ + bounds_[b], words_ + bounds_[b + 1]);
  }
  void ForEachBucket(absl::FunctionRef<void(int64_t)> visit) const {
    ParallelFor(buckets(), x_.nnz() / buckets(), [&](int64_t begin, int64_t end) {
      for (int64_t b = begin; b < end; ++b) visit(b);
    });
  }

  int64_t position(uint64_t word) const {
    return static_cast<int64_t>(word & LowBits(position_bits_));
  }
  bool IsRepeat(absl::Span<const uint64_t> words, size_t i) const {
    return i > 0 && (words[i] ^ words[i - 1]) >> position_bits_ == 0;
  }
  // A function from a word to its index along `axis`.
  auto IndexAlong(int axis) const {
    const int shift = holds_indices() ? shifts_[axis + 1] : 0;
    const uint64_t mask = LowBits(holds_indices() ? shifts_[axis] - shift : position_bits_);
    return
        [shift, mask, table = holds_indices() ? nullptr : Along(x_, axis).data()](uint64_t word) {
          const auto field = static_cast<int64_t>(word >> shift & mask);
          return table != nullptr ? table[field] : field;
        };
  }

 private:
  Order(const CooTensor& x, Tensor memory)
      : x_(x),
        memory_(std::move(memory)),
        words_(memory_.mutable_data<uint64_t>().data()),
        position_bits_(BitsFor(x.nnz())),
        shifts_(x.sparse_dim() + 1, position_bits_) {
    for (int axis = x.sparse_dim() - 1; axis >= 0; --axis)
      shifts_[axis] = shifts_[axis + 1] + BitsFor(x.shape()[axis]);
  }

  bool holds_indices() const { return shifts_[0] < 64; }

  // Calls visit(word) for the entries in [begin, end).
  template <typename Visit>
  void ForEachWord(int64_t begin, int64_t end, Visit visit) const {
    std::array<uint64_t, 512> batch;
    for (; begin < end; begin += batch.size()) {
      const int64_t count = std::min<int64_t>(batch.size(), end - begin);
      std::iota(batch.begin(), batch.begin() + count, begin);
      for (int axis = 0; axis < x_.sparse_dim(); ++axis) {
        const int64_t* along = Along(x_, axis).data() + begin;
        const int shift = shifts_[axis + 1];
        for (int64_t i = 0; i < count; ++i) batch[i] |= static_cast<uint64_t>(along[i]) << shift;
      }
      std::for_each_n(batch.begin(), count, visit);
    }
  }

  // Deals the words out by their highest bits, into buckets that are sorted within the cache.
  void SortByBuckets() {
    const int bits = std::min({position_bits_ - 12, shifts_[0] - position_bits_, 10});
    const int64_t count = int64_t{1} << std::max(bits, 0);
    const int shift = shifts_[0] - std::max(bits, 0);
    const int64_t parts = ThreadCount();
    std::vector<std::vector<int64_t>> next(parts, std::vector<int64_t>(count));
    const auto deal = [&](auto place) {
      ParallelFor(parts, x_.nnz() / parts, [&](int64_t part, int64_t end) {
        for (; part < end; ++part) {
          ForEachWord(x_.nnz() * part / parts, x_.nnz() * (part + 1) / parts,
                      [=, slots = next[part].data()](uint64_t word) {
                        place(word, slots[word >> shift]++);
                      });
        }
      });
    };
    deal([](uint64_t /*word*/, int64_t /*slot*/) {});
    for (int64_t b = 0, total = 0; b < count; ++b) {
      for (std::vector<int64_t>& slots : next) total += std::exchange(slots[b], total);
      bounds_.push_back(total);
    }
    deal([words = words_](uint64_t word, int64_t slot) { words[slot] = word; });
    ForEachBucket([&](int64_t b) {
      thread_local const hwy::Sorter sort;
      sort(words_ + bounds_[b], bounds_[b + 1] - bounds_[b], hwy::SortAscending());
    });
  }

  // The keys are then the ranks of the indices.
  void SortByComparing() {
    const auto is_before = [at = x_.indices().data<int64_t>(), nnz = x_.nnz()](uint64_t a,
                                                                               uint64_t b) {
      while (a < at.size() && at[a] == at[b]) a += nnz, b += nnz;
      return a < at.size() && at[a] < at[b];
    };
    std::iota(words_, words_ + x_.nnz(), 0);
    std::stable_sort(words_, words_ + x_.nnz(), is_before);
    for (int64_t i = 1, rank = 0; i < x_.nnz(); ++i) {
      if (is_before(position(words_[i - 1]), words_[i])) ++rank;
      words_[i] |= rank << position_bits_;
    }
    bounds_.push_back(x_.nnz());
  }

  CooTensor x_;
  Tensor memory_;
  uint64_t* words_;
  int position_bits_;
  std::vector<int> shifts_;  // Axis i has the bits from shifts_[i + 1] up to shifts_[i].
  std::vector<int64_t> bounds_ = {0};
};

template <typename T>
void SumRepeats(const Order& order, absl::Span<const uint64_t> words, const T* values,
                int64_t block, T* out) {
  constexpr size_t kAhead = 24;
  for (size_t i = 0; i < words.size(); ++i) {
    __builtin_prefetch(values +
                       order.position(words[std::min(i + kAhead, words.size() - 1)]) * block);
    const T* term = values + order.position(words[i]) * block;
    if (order.IsRepeat(words, i)) {
      std::transform(term, term + block, out - block, out - block, std::plus{});
    } else if (block == 1) {
      *out++ = *term;
    } else {
      out = std::copy_n(term, block, out);
    }
  }
}

absl::StatusOr<CooTensor> CoalesceOnCpu(const CooTensor& x) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Order order, Order::Of(x));
  std::vector<int64_t> starts(order.buckets() + 1);
  order.ForEachBucket([&](int64_t b) {
    const absl::Span<const uint64_t> words = order.bucket(b);
    int64_t distinct = 0;
    for (size_t i = 0; i < words.size(); ++i) distinct += order.IsRepeat(words, i) ? 0 : 1;
    starts[b + 1] = distinct;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const int64_t count = starts.back();
  const int64_t block = BlockSize(x);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor terms, Cast(x.values(), WorkingType(x.dtype())));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices,
                            Tensor::Allocate(DType::kInt64, {x.sparse_dim(), count}));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor sums,
                            Tensor::Allocate(terms.dtype(), WithDim(terms.shape(), 0, count)));
  std::function<void(int64_t)> sum_bucket;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<NumberTypes>(terms.dtype(), [&]<typename T>() {
    sum_bucket = [&](int64_t b) {
      SumRepeats(order, order.bucket(b), terms.data<T>().data(), block,
                 sums.mutable_data<T>().data() + starts[b] * block);
    };
  }));
  order.ForEachBucket([&](int64_t b) {
    const absl::Span<const uint64_t> words = order.bucket(b);
    for (int axis = 0; axis < x.sparse_dim(); ++axis) {
      int64_t* out = indices.mutable_data<int64_t>().data() + axis * count + starts[b];
      const auto index_of = order.IndexAlong(axis);
      for (size_t i = 0; i < words.size(); ++i) {
        if (!order.IsRepeat(words, i)) *out++ = index_of(words[i]);
      }
    }
    sum_bucket(b);
  });
  GRAPHKIT_ASSIGN_OR_RETURN(sums, Cast(sums, x.dtype()));
  return CooTensor(indices, sums, x.shape(), true);
}

}  // namespace

absl::StatusOr<CooTensor> Coalesce(const CooTensor& x) {
  if (x.is_coalesced()) return x;
  return SuitsGpu(x) ? CoalesceOnGpu(x) : ViaCpu(x, CoalesceOnCpu);
}

absl::StatusOr<CooTensor> Sorted(const CooTensor& x) {
  if (x.is_coalesced()) return x;
  return ViaCpu(x, [](const CooTensor& here) -> absl::StatusOr<CooTensor> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Order order, Order::Of(here));
    std::vector<int64_t> entries;
    for (int64_t b = 0; b < order.buckets(); ++b) {
      for (const uint64_t word : order.bucket(b)) entries.push_back(order.position(word));
    }
    return Take(here, entries);
  });
}

}  // namespace graphkit::sparse
