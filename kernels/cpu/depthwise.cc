#include <bit>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/depthwise_row.h"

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

// Each thread keeps the last few expanded rows in a ring of its own.
absl::StatusOr<Routine> DepthwiseAfter(const Routine& expand_row, const Window& window,
                                       const Tensor& filter, const Epilogue& epilogue,
                                       WeightCache& cache) {
  GRAPHKIT_ASSIGN_OR_RETURN(const DepthwiseRow convolve,
                            DepthwiseRowOf(window, filter, epilogue, cache));
  const auto run = [=](const Tensor& input, const Tensor& /*residual*/, const Tensor& output,
                       Scratch& scratch) -> absl::Status {
    const WindowAxis& down = window.axes[0];
    const int64_t threads = ThreadCount();
    const auto ring_rows = static_cast<int64_t>(std::bit_ceil<uint64_t>(down.size));
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor rings,
        scratch.Take(DType::kFloat32,
                     {threads * ring_rows, window.axes[1].input * window.in_channels}));
    const Tensor sources =
        input.Reshape({window.batch * down.input, input.size() / window.batch / down.input});
    const int64_t rows = window.batch * down.output;
    float* out = output.mutable_data<float>().data();
    ParallelFor(threads, INT32_MAX, [&](int64_t part, int64_t next_part) {
      const Tensor ring = rings.Slice(0, part * ring_rows, ring_rows);
      Scratch unused;
      int64_t next = 0;  // The first row of the image that is not expanded yet.
      for (int64_t row = rows * part / threads; row < rows * next_part / threads; ++row) {
        const int64_t y = row % down.output;
        const int64_t top = y * down.stride - down.pad_before;
        for (next = std::max(top, y == 0 ? 0 : next); next < std::min(top + down.size, down.input);
             ++next) {
          GRAPHKIT_CHECK(expand_row
                             .run(sources.Slice(0, row / down.output * down.input + next, 1), {},
                                  ring.Slice(0, next % ring_rows, 1), unused)
                             .ok());
        }
        convolve(FloatsOf(ring), ring_rows - 1, y, out + row * (output.size() / rows));
      }
    });
    return absl::OkStatus();
  };
  return Routine{.run = run, .implementation = "gemm+depthwise"};
}

}  // namespace graphkit::cpu
