#include "graphkit/kernels/cpu/attention.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/tensor/memory.h"

namespace graphkit::cpu {
namespace {

constexpr int64_t kMostQueries = 48;
constexpr int64_t kMostKeys = 512;

// The tiles of the scores, and the room that one thread needs for them, in floats.
struct Tiling {
  explicit Tiling(const Attention& a)
      : queries(std::min(a.queries, kMostQueries)),
        query_tiles(DivideUp(a.queries, queries)),
        keys(RoundUp(DivideUp(a.keys, DivideUp(a.keys, kMostKeys)), 16)),
        key_tiles(DivideUp(a.keys, keys)),
        pitch(keys + 16),  // A power of two would put all rows in the same sets of the cache.
        packed_k(PackedSize(a.depth, keys)),
        packed_v(PackedSize(keys, a.value_depth)),
        room(RoundUp(key_tiles * (packed_k + packed_v) + queries * (pitch + a.depth), 16)) {}

  int64_t queries, query_tiles, keys, key_tiles, pitch, packed_k, packed_v, room;
};

// One thread's work. A head is one matrix of each stack.
class Worker {
 public:
  Worker(const Attention& attention, const Tiling& tiling, absl::Span<const Tensor* const> inputs,
         float* out, float* room)
      : a_(attention),
        tiling_(tiling),
        inputs_(inputs),
        out_(out),
        k_(room),
        v_(k_ + tiling.key_tiles * tiling.packed_k),
        scores_(v_ + tiling.key_tiles * tiling.packed_v),
        q_(scores_ + tiling.queries * tiling.pitch) {}

  void Attend(int64_t head, int64_t first_query) {
    if (std::exchange(head_, head) != head) PackKeysAndValues();
    const int64_t rows = std::min(tiling_.queries, a_.queries - first_query);
    ScaleQueries(first_query, rows);
    float* out = out_ + OffsetOf(a_.output, first_query, 0);
    const int64_t out_pitch = a_.output.strides[2];
    std::array<RunningSoftmax, kMostQueries> softmaxes;
    for (int64_t tile = 0; tile < tiling_.key_tiles; ++tile) {
      const int64_t keys = KeysIn(tile);
      Multiply({.rows = rows,
                .columns = keys,
                .a = q_,
                .a_pitch = a_.depth,
                .runs = {{0, a_.depth}},
                .b = k_ + tile * tiling_.packed_k,
                .c = scores_,
                .c_pitch = tiling_.pitch});
      for (int64_t row = 0; row < rows; ++row) {
        const absl::Span<float> scores(scores_ + row * tiling_.pitch, keys);
        Adjust(scores, first_query + row, tile * tiling_.keys);
        const float correction = softmaxes[row].Weigh(scores);
        if (tile > 0 && correction != 1) Scale(out + row * out_pitch, correction);
      }
      Multiply({.rows = rows,
                .columns = a_.value_depth,
                .a = scores_,
                .a_pitch = tiling_.pitch,
                .runs = {{0, keys}},
                .b = v_ + tile * tiling_.packed_v,
                .c = out,
                .c_pitch = out_pitch,
                .residual = tile > 0 ? out : nullptr});
    }
    for (int64_t row = 0; row < rows; ++row) Scale(out + row * out_pitch, 1 / softmaxes[row].sum);
  }

 private:
  int64_t KeysIn(int64_t tile) const {
    return std::min(tiling_.keys, a_.keys - tile * tiling_.keys);
  }

  int64_t OffsetOf(const Attention::View& view, int64_t row, int64_t column) const {
    return view.offset + head_ / a_.inner * view.strides[0] + head_ % a_.inner * view.strides[1] +
           row * view.strides[2] + column * view.strides[3];
  }

  template <typename T>
  const T* Find(size_t input, int64_t row, int64_t column) const {
    return reinterpret_cast<const T*>(inputs_[input]->bytes()) +
           OffsetOf(a_.inputs[input], row, column);
  }

  void PackKeysAndValues() {
    const Dims& k = a_.inputs[1].strides;
    const Dims& v = a_.inputs[2].strides;
    for (int64_t tile = 0; tile < tiling_.key_tiles; ++tile) {
      const int64_t first = tile * tiling_.keys;
      Pack({Find<float>(1, first, 0), a_.depth, KeysIn(tile), k[3], k[2]}, nullptr,
           k_ + tile * tiling_.packed_k);
      Pack({Find<float>(2, first, 0), KeysIn(tile), a_.value_depth, v[2], v[3]}, nullptr,
           v_ + tile * tiling_.packed_v);
    }
  }

  void ScaleQueries(int64_t first, int64_t rows) {
    const float scale = a_.q_scale * a_.k_scale;
    const int64_t step = a_.inputs[0].strides[3];
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = Find<float>(0, first + row, 0);
      float* to = q_ + row * a_.depth;
      if (step == 1) std::copy_n(from, a_.depth, to);
      for (int64_t i = 0; i < a_.depth && step != 1; ++i) to[i] = from[i * step];
    }
    ApplyInPlace(ScalarFunction::kMul, absl::MakeSpan(q_, rows * a_.depth), &scale, 0);
  }

  void Adjust(absl::Span<float> scores, int64_t query, int64_t first_key) const {
    for (size_t input = 3; const auto& [function, keeps_where, filler] : a_.adjustments) {
      const int64_t step = a_.inputs[input].strides[3];
      if (function == ScalarFunction::kSelect) {
        KeepOrFill(scores, Find<bool>(input, query, first_key), step, keeps_where, filler);
      } else {
        ApplyInPlace(function, scores, Find<float>(input, query, first_key), step);
      }
      ++input;
    }
  }

  void Scale(float* row, float factor) const {
    ApplyInPlace(ScalarFunction::kMul, absl::MakeSpan(row, a_.value_depth), &factor, 0);
  }

  const Attention& a_;
  const Tiling& tiling_;
  absl::Span<const Tensor* const> inputs_;
  float *out_, *k_, *v_, *scores_, *q_;
  int64_t head_ = -1;
};

}  // namespace

absl::Status Attend(const Attention& attention, absl::Span<const Tensor* const> inputs,
                    const Tensor& out, Scratch& scratch) {
  const Tiling tiling(attention);
  const int64_t tiles = attention.outer * attention.inner * tiling.query_tiles;
  const int64_t parts = attention.flops() < (1 << 17) ? 1 : std::min<int64_t>(tiles, ThreadCount());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor room, scratch.Take(DType::kFloat32, {parts, tiling.room}));
  ParallelFor(parts, INT32_MAX, [&](int64_t part, int64_t next) {
    Worker worker(attention, tiling, inputs, out.mutable_data<float>().data(),
                  room.mutable_data<float>().data() + part * tiling.room);
    for (int64_t tile = tiles * part / parts; tile < tiles * next / parts; ++tile)
      worker.Attend(tile / tiling.query_tiles, tile % tiling.query_tiles * tiling.queries);
  });
  return absl::OkStatus();
}

}  // namespace graphkit::cpu
