#include "graphkit/kernels/cpu/pooling.h"

#include <limits>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/onednn.h"
#include "graphkit/kernels/cpu/strided_element.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::cpu {
namespace {

template <typename T>
void PoolInLoops(Pool kind, const Window& window, const Tensor& input, const Tensor& output) {
  const Tensor x = window.ByPosition(input);
  const Tensor y = window.ByPosition(output);
  const int64_t positions = y.dim(1);
  const int64_t channels = y.dim(2);
  ParallelFor(y.size(), 8, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t c = item % channels;
      const int64_t to = item / channels % positions;
      const int64_t n = item / channels / positions;
      T result = kind == Pool::kMax ? std::numeric_limits<T>::lowest() : 0;
      int64_t count = 0;
      window.ForEachTap(to, [&](int64_t from, int64_t) {
        const T value = At<T>(x, n, from, c);
        result = kind == Pool::kMax ? std::max(result, value) : static_cast<T>(result + value);
        ++count;
      });
      if constexpr (std::is_floating_point_v<T>) {
        if (kind == Pool::kAverage) result /= static_cast<T>(count);
      }
      At<T>(y, n, to, c) = result;
    }
  });
}

}  // namespace

absl::StatusOr<Routine> Pooling(Pool kind, DType dtype, const Window& window) {
  onednn::Primitive primitive;
  const auto make = [&] {
    const onednn::Sliding s(window);
    primitive = onednn::Primitive(onednn::Describe<onednn::Pooling>(
        onednn::Attributes(), dnnl::prop_kind::forward_inference,
        kind == Pool::kMax ? dnnl::algorithm::pooling_max
                           : dnnl::algorithm::pooling_avg_exclude_padding,
        onednn::InputLayout(window, dtype), onednn::OutputLayout(window, dtype), s.strides, s.sizes,
        s.gaps, s.before, s.after));
  };
  const bool are_bytes = dtype == DType::kInt8 || dtype == DType::kUInt8;
  if ((dtype == DType::kFloat32 || (are_bytes && kind == Pool::kMax)) && onednn::Suits(window) &&
      onednn::Guard(make).ok()) {
    const auto run = [primitive](const Tensor& input, const Tensor&, const Tensor& output,
                                 Scratch& scratch) {
      return primitive.Run({{DNNL_ARG_SRC, input.bytes()}, {DNNL_ARG_DST, output.mutable_bytes()}},
                           scratch);
    };
    return Routine{.run = run, .implementation = primitive.implementation()};
  }
  const auto run = [kind, window](const Tensor& input, const Tensor&, const Tensor& output,
                                  Scratch&) {
    return Dispatch<RealTypes>(input.dtype(),
                               [&]<typename T>() { PoolInLoops<T>(kind, window, input, output); });
  };
  return Routine{.run = run, .implementation = "loops"};
}

}  // namespace graphkit::cpu
