// Attention in tiles, with an online softmax, so that the scores never reach the device's memory.
//
// A block takes a tile of queries through all the keys, 64 at a time. Its threads form a square: a
// thread's y picks its queries, and its x picks four of the keys, and later four columns of the
// values in each strip of 64. While one tile is used, the next is on its way into registers.
#pragma once

#include "graphkit/kernels/device/own/block.h"

namespace graphkit::gpu {

template <int kQueriesEach, int kStripCount>
struct Attending : AttentionTask {
  static constexpr int kQueries = kQueriesEach;  // For each thread.
  static constexpr int kStrips = kStripCount;
  static constexpr int kSide = 16;
  static constexpr int kKeys = 4 * kSide;

  // One more pack in each row keeps neighbouring rows in different banks.
  using Row = std::array<Floats<4>, kSide * kStrips + 1>;
  struct Tiles {
    std::array<Row, size_t{kSide} * kQueries> queries;
    std::array<Row, kKeys> keys_or_values;
    std::array<std::array<Floats<4>, kSide + 1>, size_t{kSide} * kQueries> weights;
  };
  static_assert(sizeof(Tiles) <= kMostSharedBytes);
};

// Larger tiles reuse more of what they read, but a small task needs many blocks to fill the GPU.
template <typename Visit>
void WithForm(const AttentionTask& task, Visit visit) {
  constexpr int64_t kManyQueries = 8192;
  if (Larger(task.depth, task.value_depth) > 64) return visit(Attending<2, 2>{task});
  if (task.queries > 32 && task.outer * task.inner * task.queries >= kManyQueries)
    return visit(Attending<4, 1>{task});
  visit(Attending<1, 1>{task});
}
template <int kQueries, int kStrips>
int64_t Parts(const Attending<kQueries, kStrips>& task) {
  return task.outer * task.inner * CeilDiv(task.queries, task.kSide * kQueries);
}
template <int kQueries, int kStrips>
int SharedBytes(const Attending<kQueries, kStrips>& /*task*/) {
  return sizeof(typename Attending<kQueries, kStrips>::Tiles);
}

// What one thread of a block does, and the state that it keeps in registers.
template <typename Form>
class Attender {
 public:
  static constexpr int kQueries = Form::kQueries;
  static constexpr int kStrips = Form::kStrips;
  static constexpr int kSide = Form::kSide;
  using PerQuery = Floats<kQueries>;

  // What the whole block works on.
  struct Job {
    GRAPHKIT_EVERYWHERE int64_t StartOf(const AttentionTask::Strides& strides) const {
      return outer * strides.outer + inner * strides.inner;
    }

    const Form& task;
    const Operands& at;
    typename Form::Tiles& tiles;
    int64_t outer, inner, first_query;
  };

  GRAPHKIT_EVERYWHERE void Start(const Job& job, int thread) {
    x_ = thread % kSide;
    y_ = thread / kSide;
    largest_ = Repeated<kQueries>(-INFINITY);
    total_ = {};
    sums_ = {};
    FetchKeys(job, 0);
    const Form& task = job.task;
    Rows<kQueries> queries;
    Fetch(job, 1, task.q, job.first_query, task.queries, task.depth, queries);
    Put(queries, task.q_scale, job.tiles.queries.data());
  }

  GRAPHKIT_EVERYWHERE void PutKeysAndFetchValues(const Job& job, int64_t first) {
    Put(fetched_, job.task.k_scale, job.tiles.keys_or_values.data());
    Fetch(job, 3, job.task.v, first, job.task.keys, job.task.value_depth, fetched_);
  }

  // Gives the largest of its scores for each query.
  GRAPHKIT_EVERYWHERE PerQuery Score(const Job& job, int64_t first) {
    scores_ = {};
    GRAPHKIT_UNROLL_BY_FOUR
    for (int d = 0; d < job.task.depth / 4; ++d) {
      ForEachScore([&](int i, int j, float& score) {
        const Floats<4> query = job.tiles.queries[y_ + i * kSide][d];
        const Floats<4> key = job.tiles.keys_or_values[x_ + j * kSide][d];
        GRAPHKIT_UNROLL
        for (int lane = 0; lane < 4; ++lane) score += query[lane] * key[lane];
      });
    }
    for (int n = 0; n < job.task.adjustment_count; ++n) Adjust(job, first, n);
    PerQuery peaks = largest_;
    ForEachScore([&](int i, int j, float& score) {
      if (first + (x_ + j * kSide) >= job.task.keys) score = -INFINITY;
      peaks[i] = fmaxf(peaks[i], score);  // The weights pass NaN on.
    });
    return peaks;
  }

  // `peaks` are the largest scores so far, from which all sums are measured from now on.
  GRAPHKIT_EVERYWHERE void Weigh(const Job& job, int64_t first, PerQuery peaks) {
    Put(fetched_, 1, job.tiles.keys_or_values.data());
    FetchKeys(job, first + Form::kKeys);
    // While every key so far is masked, the weights must be 0 and not NaN.
    const auto base = [&](int i) { return peaks[i] == -INFINITY ? 0 : peaks[i]; };
    GRAPHKIT_UNROLL
    for (int i = 0; i < kQueries; ++i) {
      const float shrink = expf(largest_[i] - base(i));
      total_[i] *= shrink;
      for (Floats<4>& sum : sums_[i])
        sum = ApplyToLanes<ScalarFunction::kMul>(sum, Repeated<4>(shrink));
    }
    largest_ = peaks;
    ForEachScore([&](int i, int j, float& score) {
      const float weight = expf(score - base(i));
      const int key = x_ + j * kSide;
      job.tiles.weights[y_ + i * kSide][key / 4][key % 4] = weight;
      total_[i] += weight;
    });
  }

  // Each tile is summed by itself first, which keeps the rounding of a long sequence small.
  GRAPHKIT_EVERYWHERE void AddValues(const Job& job) {
    Rows<kQueries> of_tile{};
    GRAPHKIT_UNROLL_BY_FOUR
    for (int pack = 0; pack < kSide; ++pack) {
      ForEachPack<kQueries>([&](int i, int strip) {
        const Floats<4> weights = job.tiles.weights[y_ + i * kSide][pack];
        GRAPHKIT_UNROLL
        for (int j = 0; j < 4; ++j) {
          const Floats<4> values = job.tiles.keys_or_values[4 * pack + j][x_ + strip * kSide];
          GRAPHKIT_UNROLL
          for (int lane = 0; lane < 4; ++lane) of_tile[i][strip][lane] += weights[j] * values[lane];
        }
      });
    }
    ForEachPack<kQueries>([&](int i, int strip) {
      sums_[i][strip] = ApplyToLanes<ScalarFunction::kAdd>(sums_[i][strip], of_tile[i][strip]);
    });
  }

  // Of the weights of its own keys.
  GRAPHKIT_EVERYWHERE PerQuery total() const { return total_; }

  GRAPHKIT_EVERYWHERE void Finish(const Job& job, PerQuery totals) {
    const Form& task = job.task;
    ForEachPack<kQueries>([&](int i, int strip) {
      const int64_t query = job.first_query + y_ + i * kSide;
      const int column = 4 * (x_ + strip * kSide);
      if (query >= task.queries || column >= task.value_depth) return;
      PackAt<4>(static_cast<float*>(job.at[0]),
                job.StartOf(task.out) + query * task.out.row + column) =
          MakeFloats<4>([&](int lane) { return sums_[i][strip][lane] / totals[i]; });
    });
  }

 private:
  template <size_t kCount>
  using Rows = std::array<std::array<Floats<4>, kStrips>, kCount>;

  template <int kCount, typename Visit>
  GRAPHKIT_EVERYWHERE static void ForEachPack(Visit visit) {
    GRAPHKIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      GRAPHKIT_UNROLL
      for (int strip = 0; strip < kStrips; ++strip) visit(i, strip);
    }
  }

  template <typename Visit>
  GRAPHKIT_EVERYWHERE void ForEachScore(Visit visit) {
    GRAPHKIT_UNROLL
    for (int i = 0; i < kQueries; ++i) {
      GRAPHKIT_UNROLL
      for (int j = 0; j < 4; ++j) visit(i, j, scores_[i][j]);
    }
  }

  // Its share of a tile that starts at row `first`, with zeros beyond the matrix.
  template <size_t kCount>
  GRAPHKIT_EVERYWHERE void Fetch(const Job& job, int operand, const AttentionTask::Strides& strides,
                                 int64_t first, int64_t height, int width, Rows<kCount>& rows) {
    float* matrix = static_cast<float*>(job.at[operand]) + job.StartOf(strides);
    ForEachPack<kCount>([&](int i, int strip) {
      const int64_t row = first + (y_ + i * kSide);
      const int column = 4 * (x_ + strip * kSide);
      rows[i][strip] = {};
      if (row < height && column < width)
        rows[i][strip] = PackAt<4>(matrix, row * strides.row + column);
    });
  }

  GRAPHKIT_EVERYWHERE void FetchKeys(const Job& job, int64_t first) {
    Fetch(job, 2, job.task.k, first, job.task.keys, job.task.depth, fetched_);
  }

  template <size_t kCount>
  GRAPHKIT_EVERYWHERE void Put(const Rows<kCount>& rows, float scale, typename Form::Row* tile) {
    ForEachPack<kCount>([&](int i, int strip) {
      tile[y_ + i * kSide][x_ + strip * kSide] =
          ApplyToLanes<ScalarFunction::kMul>(rows[i][strip], Repeated<4>(scale));
    });
  }

  GRAPHKIT_EVERYWHERE void Adjust(const Job& job, int64_t first, int n) {
    using F = ScalarFunction;
    const Form& task = job.task;
    const AttentionTask::Adjustment& step = task.adjustments[n];
    const void* operand = job.at[AttentionTask::kFirstAdjustment + n];
    const auto adjust = [&](const auto* elements, auto combine) {
      ForEachScore([&](int i, int j, float& score) {
        const int64_t query = Smaller(job.first_query + (y_ + i * kSide), task.queries - 1);
        const int64_t key = Smaller(first + (x_ + j * kSide), task.keys - 1);
        score = combine(score, elements[job.StartOf(step.strides) + query * step.strides.row +
                                        key * step.strides.column]);
      });
    };
    const auto* floats = static_cast<const float*>(operand);
    if (step.function == F::kAdd) adjust(floats, scalar::Formula<F::kAdd>{});
    if (step.function == F::kSub) adjust(floats, scalar::Formula<F::kSub>{});
    if (step.function == F::kMul) adjust(floats, scalar::Formula<F::kMul>{});
    if (step.function == F::kDiv) adjust(floats, scalar::Formula<F::kDiv>{});
    if (step.function == F::kSelect) {
      adjust(static_cast<const uint8_t*>(operand), [&](float score, uint8_t condition) {
        return (condition != 0) == step.keeps_where ? score : step.filler;
      });
    }
  }

  int x_, y_;
  Rows<4> fetched_;
  std::array<std::array<float, 4>, kQueries> scores_;
  Rows<kQueries> sums_;
  PerQuery largest_, total_;
};

template <int kQueries, int kStrips, typename Block>
GRAPHKIT_EVERYWHERE void Part(const Attending<kQueries, kStrips>& task, const Operands& at,
                              int64_t part, Block& block) {
  using Form = Attending<kQueries, kStrips>;
  using PerQuery = Floats<kQueries>;
  constexpr int kTileQueries = Form::kSide * kQueries;
  const int64_t first_query = Peel(part, CeilDiv(task.queries, kTileQueries)) * kTileQueries;
  const int64_t inner = Peel(part, task.inner);
  const typename Attender<Form>::Job job = {
      task, at, *block.template Shared<typename Form::Tiles>(), part, inner, first_query};
  Private<Block, Attender<Form>> own;
  Private<Block, PerQuery> per_query;
  block.Each([&](int thread) { own[thread].Start(job, thread); });
  for (int64_t first = 0; first < task.keys; first += Form::kKeys) {
    block.Each([&](int thread) { own[thread].PutKeysAndFetchValues(job, first); });
    block.Each([&](int thread) { per_query[thread] = own[thread].Score(job, first); });
    block.Reduce(per_query, Form::kSide, [](PerQuery a, PerQuery b) {
      return MakeFloats<kQueries>([&](int i) { return fmaxf(a[i], b[i]); });
    });
    block.Each([&](int thread) { own[thread].Weigh(job, first, per_query[thread]); });
    block.Each([&](int thread) {
      own[thread].AddValues(job);
      per_query[thread] = own[thread].total();
    });
  }
  block.Reduce(per_query, Form::kSide,
               [](PerQuery a, PerQuery b) { return ApplyToLanes<ScalarFunction::kAdd>(a, b); });
  block.Each([&](int thread) { own[thread].Finish(job, per_query[thread]); });
}

}  // namespace graphkit::gpu
