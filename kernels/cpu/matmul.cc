#include "graphkit/kernels/cpu/matmul.h"

#include <numeric>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/onednn.h"
#include "graphkit/kernels/tensor/product.h"

namespace graphkit::cpu {
namespace {

// A view with the rank of the result, and the matrices the right way round.
Tensor AsOperand(const Tensor& tensor, int rank, bool transpose) {
  Dims dims = tensor.shape().dims();
  dims.insert(dims.begin(), rank - tensor.rank(), 1);
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (transpose) std::swap(order[rank - 2], order[rank - 1]);
  return tensor.Reshape(dims).Permute(order);
}

}  // namespace

absl::StatusOr<Routine> MatMul(DType dtype, const MatrixProduct& product) {
  const int rank = product.out.rank();
  onednn::Primitive primitive;
  const auto make = [&] {
    const auto layout = [&](const Shape& shape, bool transpose) {
      return onednn::LayoutOf(AsOperand(Tensor::Abstract({dtype, shape}), rank, transpose));
    };
    primitive = onednn::Primitive(onednn::Describe<dnnl::matmul>(
        onednn::Attributes(), layout(product.a, product.transpose_a),
        layout(product.b, product.transpose_b), layout(product.out, false)));
  };
  const double flops = 2.0 * static_cast<double>(product.out.num_elements()) *
                       static_cast<double>(product.a[product.transpose_a ? -2 : -1]);
  // A small product does not repay waking the other threads.
  const int threads = flops < (1 << 17) ? 1 : ThreadCount();
  if (dtype == DType::kFloat32 && product.a.num_elements() > 0 && product.b.num_elements() > 0 &&
      onednn::Guard(make, threads).ok()) {
    const auto run = [primitive](const Tensor& a, const Tensor& b, const Tensor& out,
                                 Scratch& scratch) {
      return primitive.Run({{DNNL_ARG_SRC, a.bytes()},
                            {DNNL_ARG_WEIGHTS, b.bytes()},
                            {DNNL_ARG_DST, out.mutable_bytes()}},
                           scratch);
    };
    return Routine{.run = run, .implementation = primitive.implementation(), .flops = flops};
  }
  const auto run = [product, rank](const Tensor& a, const Tensor& b, const Tensor& out, Scratch&) {
    return MultiplyInLoops(AsOperand(a, rank, product.transpose_a),
                           AsOperand(b, rank, product.transpose_b), out);
  };
  return Routine{.run = run, .implementation = "loops"};
}

}  // namespace graphkit::cpu
