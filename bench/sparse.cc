// Times coalescing and multiplying what sparse.py has written to a folder, and leaves the product
// there. Prints milliseconds.
#include "graphkit/kernels/sparse/sparse.h"

#include <iostream>

#include "graphkit/kernels/tensor/npy.h"
#include "timing.h"

int main(int argc, char** argv) {
  using namespace graphkit;
  GRAPHKIT_CHECK(argc == 2);
  const std::filesystem::path folder = argv[1];
  const auto load = [&](const char* name) {
    return LoadNpy(folder / name).value().Clone().value();
  };
  const Tensor b = load("dense.npy");
  const CooTensor given =
      CooTensor::Make(load("indices.npy"), load("values.npy"), {.shape = Shape{b.dim(0), b.dim(0)}})
          .value();
  CooTensor a;
  Tensor product;
  std::cout << MedianMicroseconds(1, [&] { a = Coalesce(given).value(); }) / 1e3 << " "
            << MedianMicroseconds(1, [&] { product = MatMul(a, b).value(); }) / 1e3 << " "
            << a.nnz() << "\n";
  return SaveNpy(product, folder / "product.npy").ok() ? 0 : 1;
}
