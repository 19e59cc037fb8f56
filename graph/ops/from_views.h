// Many ops only move elements, and their outputs are strided views of an input made contiguous.
// Views work on abstract tensors too, so one function gives both the shape rule and the kernel.
#pragma once

#include "graphkit/graph/ops/op.h"

namespace graphkit {

struct View {
  // NOLINTNEXTLINE(google-explicit-constructor): most views have their own shape.
  View(const Tensor& elements) : View(elements, elements.shape()) {}
  View(Tensor elements, Shape shape) : elements(std::move(elements)), shape(std::move(shape)) {}

  Tensor elements;  // The output's, in row-major order.
  Shape shape;      // The output's.
};
using Views = absl::InlinedVector<View, 1>;

template <absl::StatusOr<Views> (*kViews)(const ShapeContext&)>
Op FromViews(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Views views, kViews(c));
    Shapes shapes;
    for (const View& view : views) shapes.push_back(view.shape);
    return shapes;
  };
  const auto cpu = [](const KernelContext& c) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Views views, kViews(c));
    for (int i = 0; i < c.num_outputs(); ++i) {
      Copy(views[i].elements, c.output(i).Reshape(views[i].elements.shape()));
    }
    return absl::OkStatus();
  };
  return {.name = name, .shape = shape, .cpu = cpu};
}

}  // namespace graphkit
