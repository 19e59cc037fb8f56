// Ops on strings.
#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

// Scalars broadcast, and nothing else does.
absl::StatusOr<Shapes> JoinShape(const ShapeContext& c) {
  std::optional<Shape> shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape part, c.Ranked(i));
    if (part.rank() == 0) continue;
    GRAPHKIT_REQUIRE(Compatible(shape.value_or(part), part), "the shapes ", *shape, " and ", part,
                     " differ");
    shape = MergeShapes(shape.value_or(part), part);
  }
  return Shapes{shape.value_or(Shape{})};
}

absl::Status JoinCpu(const KernelContext& c) {
  const auto& separator = c.attr<std::string>("separator");
  for (int64_t at = 0; std::string & joined : c.output().mutable_data<std::string>()) {
    for (int i = 0; i < c.num_inputs(); ++i) {
      if (i > 0) joined += separator;
      joined += c.input(i).data<std::string>()[c.shape(i).rank() == 0 ? 0 : at];
    }
    ++at;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> StringOps() { return {{.name = "StringJoin", .shape = JoinShape, .cpu = JoinCpu}}; }

}  // namespace graphkit
