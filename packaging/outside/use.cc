#include <iostream>

#include "graphkit/kernels/layout/layout.h"
#include "graphkit/kernels/tensor/format.h"

int main() {
  const auto image = graphkit::Tensor::Of<float>({1, 1, 2, 2}, {0, 1, 2, 3});
  std::cout << ToString(NHWCToNCHW(image).value()) << "\n";
}
