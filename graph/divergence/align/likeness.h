// Whether two tensors hold the same numbers, in whatever order of axes. All are contiguous float32,
// and errors are thrown.
//
// An element that is hugely negative on both sides is taken for a mask, and left out. It would hide
// all the others.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::divergence {

// Without the axes of size 1.
Dims Squeezed(Dims dims);

// What no order of the elements changes.
struct Sketch {
  static Sketch Of(const Tensor& x);

  // False if a tensor with that sketch cannot be within this share of it.
  bool MayMatch(const Sketch& other, double allowance) const;

  int64_t size = 0;
  double mean = 0;
  double rms = 0;
  double deviation = 0;
};

// A tensor is viewed with the sizes `dims`, has its axes put in `order`, and gets its new shape.
struct Reordering {
  Dims dims;
  Dims order;
  bool is_usual = true;  // It is what a change of layout would do.
};

// The usual ones come first. There are none if the sizes differ.
std::vector<Reordering> ReorderingsBetween(const Shape& from, const Shape& to);
Tensor Reordered(const Tensor& x, const Reordering& reordering, const Shape& to);

// Both tensors are clipped to this before they are compared.
struct Bounds {
  float low = -INFINITY;
  float high = INFINITY;
};

struct Fit {
  Reordering reordering;
  double error = INFINITY;
  double correlation = 0;
};

// From a sample of the elements, for each reordering. The error is a root mean square.
std::vector<Fit> SampledFits(const Tensor& from, const Tensor& to, Bounds bounds = {});

// Sets the elements that are masks in both to zero, in copies.
void Unmask(Tensor& x, Tensor& y);

// The norm of the difference over that of `x`; or more, if a few elements are far off. They have
// one shape.
double RelativeError(const Tensor& x, const Tensor& y, Bounds bounds = {});

// A reordering of `from` whose RelativeError() is within the allowance.
std::optional<Fit> Match(const Tensor& from, const Tensor& to, const Sketch& of_to,
                         double allowance, Bounds bounds = {});

}  // namespace graphkit::divergence
