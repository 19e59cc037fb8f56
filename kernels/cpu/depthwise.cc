#include <bit>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/depthwise_row.h"
#include "graphkit/kernels/tensor/memory.h"

namespace graphkit::cpu {

absl::StatusOr<Routine> DepthwiseConvolution(const Window& window, const Tensor& filter,
                                             const Epilogue& epilogue, WeightCache& cache) {
  GRAPHKIT_ASSIGN_OR_RETURN(const DepthwiseRow convolve,
                            DepthwiseRowOf(window, filter, epilogue, cache));
  const auto run = [convolve, window](const Tensor& input, const Tensor& /*residual*/,
                                      const Tensor& output, Scratch& /*scratch*/) {
    const int64_t height = window.axes[0].output;
    const int64_t row_size = window.axes[1].output * window.out_channels;
    float* out = output.mutable_data<float>().data();
    ParallelFor(window.batch * height, 4 * row_size, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        convolve(FloatsOf(input) + row / height * (input.size() / window.batch), -1, row % height,
                 out + row * row_size);
      }
    });
    return absl::OkStatus();
  };
  return Routine{.run = run, .implementation = "depthwise"};
}

absl::Status ThroughRings(
    const Window& window, Scratch& scratch, absl::FunctionRef<void(int64_t, float*)> make_input,
    absl::FunctionRef<void(const float*, int64_t, int64_t, float*)> convolve) {
  const WindowAxis& down = window.axes[0];
  const int64_t rows = window.batch * down.output;
  const int64_t threads = std::min<int64_t>(ThreadCount(), rows);
  const auto ring_rows = static_cast<int64_t>(std::bit_ceil<uint64_t>(down.size));
  const int64_t row_size = window.axes[1].input * window.in_channels;
  const int64_t ring_size = RoundUp(ring_rows * row_size, 16);
  const int64_t share = ring_size + RoundUp(window.axes[1].output * window.out_channels, 16);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor room, scratch.Take(DType::kFloat32, {threads, share}));
  ParallelFor(threads, INT32_MAX, [&](int64_t part, int64_t next_part) {
    float* ring = room.mutable_data<float>().data() + part * share;
    int64_t next = 0;  // The first row of the image that is not made yet.
    for (int64_t row = rows * part / threads; row < rows * next_part / threads; ++row) {
      const int64_t y = row % down.output;
      const int64_t top = y * down.stride - down.pad_before;
      for (next = std::max(top, y == 0 ? 0 : next); next < std::min(top + down.size, down.input);
           ++next)
        make_input(row / down.output * down.input + next, ring + next % ring_rows * row_size);
      convolve(ring, ring_rows - 1, row, ring + ring_size);
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Routine> DepthwiseAfter(const Routine& expand_row, const Window& window,
                                       const Tensor& filter, const Epilogue& epilogue,
                                       WeightCache& cache) {
  GRAPHKIT_ASSIGN_OR_RETURN(const DepthwiseRow convolve,
                            DepthwiseRowOf(window, filter, epilogue, cache));
  const auto run = [=](const Tensor& input, const Tensor& /*residual*/, const Tensor& output,
                       Scratch& scratch) {
    const int64_t rows = window.batch * window.axes[0].input;
    const Tensor sources = input.Reshape({rows, input.size() / rows});
    const int64_t row_size = window.axes[1].output * window.out_channels;
    float* out = output.mutable_data<float>().data();
    const auto expand = [&](int64_t row, float* to) {
      const Tensor expanded =
          Tensor::Borrow(DType::kFloat32, {window.axes[1].input, window.in_channels}, to);
      Scratch unused;
      GRAPHKIT_CHECK(expand_row.run(sources.Slice(0, row, 1), {}, expanded, unused).ok());
    };
    return ThroughRings(window, scratch, expand,
                        [&](const float* ring, int64_t mask, int64_t row, float* /*spare*/) {
                          convolve(ring, mask, row % window.axes[0].output, out + row * row_size);
                        });
  };
  return Routine{.run = run, .implementation = "gemm+depthwise"};
}

}  // namespace graphkit::cpu
