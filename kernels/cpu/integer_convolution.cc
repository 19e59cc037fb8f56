#include "graphkit/kernels/cpu/integer_convolution.h"

#include <algorithm>
#include <vector>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::cpu {
namespace {

using Sums = Types<int32_t, int64_t>;

// One row by `count` others.
template <typename Sum>
void Dots(const int16_t* row, const int16_t* others, int64_t inner, int64_t count, Sum* out) {
  for (int64_t first = 0; first < count; ++first) {
    Sum sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t k = 0; k < inner; ++k) sum += int32_t{row[k]} * others[first * inner + k];
    out[first] = sum;
  }
}

// Calls visit(tap, pixel) for each tap of the window at an output pixel that is not in the padding.
template <typename Visit>
void ForEachPixel(const Window& window, const int16_t* input, int64_t output_pixel,
                  const Visit& visit) {
  const WindowAxis& rows = window.axes[0];
  const WindowAxis& columns = window.axes[1];
  const int64_t image = output_pixel / columns.output / rows.output;
  const int64_t top = output_pixel / columns.output % rows.output * rows.stride - rows.pad_before;
  const int64_t left = output_pixel % columns.output * columns.stride - columns.pad_before;
  for (int64_t i = 0; i < rows.size; ++i) {
    const int64_t y = top + i * rows.dilation;
    for (int64_t j = 0; j < columns.size && y >= 0 && y < rows.input; ++j) {
      const int64_t x = left + j * columns.dilation;
      if (x >= 0 && x < columns.input)
        visit(i * columns.size + j,
              input + ((image * rows.input + y) * columns.input + x) * window.in_channels);
    }
  }
}

template <typename Sum>
void ConvolveGroups(const Window& window, const int16_t* input, const Tensor& filter,
                    absl::Span<Sum> out) {
  const int64_t depth = window.in_channels / window.groups;
  const int64_t inner = filter.size() / window.out_channels;
  const int64_t outputs = window.out_channels / window.groups;
  ParallelFor(std::ssize(out) / window.out_channels, filter.size(),
              [&](int64_t begin, int64_t end) {
                std::vector<int16_t> patch(inner);
                for (int64_t pixel = begin; pixel < end; ++pixel) {
                  for (int64_t group = 0; group < window.groups; ++group) {
                    std::ranges::fill(patch, 0);
                    ForEachPixel(window, input, pixel, [&](int64_t tap, const int16_t* channels) {
                      std::copy_n(channels + group * depth, depth, &patch[tap * depth]);
                    });
                    Dots(patch.data(), &filter.data<int16_t>()[group * outputs * inner], inner,
                         outputs, &out[pixel * window.out_channels + group * outputs]);
                  }
                }
              });
}

// `taps` is [tap, channel].
template <typename Sum>
void ConvolveChannels(const Window& window, const int16_t* input, const Tensor& taps,
                      absl::Span<Sum> out) {
  const int64_t count = window.out_channels;
  const int16_t* weights = taps.data<int16_t>().data();
  ParallelFor(std::ssize(out) / count, taps.size(), [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      Sum* sums = &out[pixel * count];
      std::fill_n(sums, count, 0);
      ForEachPixel(window, input, pixel, [&](int64_t tap, const int16_t* channels) {
        for (int64_t c = 0; c < count; ++c)
          sums[c] += int32_t{channels[c]} * weights[tap * count + c];
      });
    }
  });
}

}  // namespace

absl::Status ConvolveIntegers(const Window& window, const Tensor& input, const Tensor& filter,
                              const Tensor& output, Scratch& scratch) {
  if (output.size() == 0) return absl::OkStatus();
  const int16_t* pixels = input.data<int16_t>().data();
  if (window.groups != window.in_channels || window.groups != window.out_channels) {
    return Dispatch<Sums>(output.dtype(), [&]<typename Sum>() {
      ConvolveGroups(window, pixels, filter, output.mutable_data<Sum>());
    });
  }
  const Tensor by_tap =
      filter.Reshape({window.groups, filter.size() / window.groups}).Permute({1, 0});
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor taps, scratch.Take(DType::kInt16, by_tap.shape()));
  Copy(by_tap, taps);
  return Dispatch<Sums>(output.dtype(), [&]<typename Sum>() {
    ConvolveChannels(window, pixels, taps, output.mutable_data<Sum>());
  });
}

void MultiplyIntegers(const Tensor& a, const Tensor& transposed_b, const Tensor& output) {
  const int64_t rows = a.dim(1);
  const int64_t inner = a.dim(2);
  const int64_t columns = output.dim(2);
  // Columns are shared out too, since there is often just one row.
  constexpr int64_t kColumnsPerTask = 64;
  const int64_t tasks = (columns + kColumnsPerTask - 1) / kColumnsPerTask;
  GRAPHKIT_CHECK(Dispatch<Sums>(output.dtype(), [&]<typename Sum>() {
                   ParallelFor(a.dim(0) * tasks * rows, inner * kColumnsPerTask,
                               [&](int64_t begin, int64_t end) {
                                 for (int64_t task = begin; task < end; ++task) {
                                   const int64_t batch = task / rows / tasks;
                                   const int64_t row = batch * rows + task % rows;
                                   const int64_t column = task / rows % tasks * kColumnsPerTask;
                                   Dots(a.data<int16_t>().data() + row * inner,
                                        transposed_b.data<int16_t>().data() +
                                            (batch * columns + column) * inner,
                                        inner, std::min(kColumnsPerTask, columns - column),
                                        &output.mutable_data<Sum>()[row * columns + column]);
                                 }
                               });
                 }).ok());
}

}  // namespace graphkit::cpu
