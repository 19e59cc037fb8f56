#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/window_rows.h"

namespace graphkit::cpu {

absl::StatusOr<WeightCache::Packed> PackedMatrix(const Tensor& matrix, const Tensor& scale,
                                                 WeightCache& cache) {
  const bool is_turned = !matrix.IsContiguous();
  const Tensor stored = is_turned ? matrix.Permute({1, 0}) : matrix;
  return cache.Get(Cat("panels ", GemmLanes(), is_turned ? " turned" : ""), {&stored, &scale}, [&] {
    absl::StatusOr<Tensor> out =
        Tensor::Allocate(DType::kFloat32, {PackedSize(matrix.dim(0), matrix.dim(1))});
    if (out.ok()) Pack(matrix, FloatsOf(scale), out->mutable_data<float>().data());
    return out;
  });
}

absl::StatusOr<Routine> DirectConvolution(const Window& window, const Tensor& filter,
                                          const Epilogue& epilogue, WeightCache& cache) {
  if (window.groups != 1 || !CanWriteOutPadding(window))
    return Unimplemented("it has groups, or is mostly padding");
  const Window padded = window.Prepadded();
  const int64_t columns = window.out_channels;
  const Tensor matrix =
      filter.rank() == 2 ? filter : filter.Reshape({filter.size() / columns, columns});
  GRAPHKIT_ASSIGN_OR_RETURN(const WeightCache::Packed packed,
                            PackedMatrix(matrix, epilogue.scale, cache));
  const auto geometry = std::make_shared<WindowRows>(padded);
  const Gemm fixed = {.rows = window.output_shape().num_elements() / columns,
                      .columns = columns,
                      .a_pitch = window.in_channels,
                      .row_starts = geometry->starts.empty() ? nullptr : geometry->starts.data(),
                      .runs = geometry->runs,
                      .b = FloatsOf(*packed),
                      .c_pitch = columns,
                      .bias = FloatsOf(epilogue.bias),
                      .activator = Activator(epilogue.activation, epilogue.alpha)};
  const bool pads = padded.input_shape() != window.input_shape();
  const auto run = [fixed, geometry, packed, epilogue, window, pads](
                       const Tensor& input, const Tensor& residual, const Tensor& output,
                       Scratch& scratch) -> absl::Status {
    Gemm gemm = fixed;
    gemm.a = FloatsOf(input);
    if (pads) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor image, window.Pad(input, scratch));
      gemm.a = FloatsOf(image);
    }
    gemm.c = reinterpret_cast<float*>(output.mutable_bytes());
    if (epilogue.adds_residual) gemm.residual = FloatsOf(residual);
    Multiply(gemm);
    return absl::OkStatus();
  };
  return Routine{.run = run, .implementation = "gemm"};
}

}  // namespace graphkit::cpu
