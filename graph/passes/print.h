#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// An inferred program for people, with a line for each step and one under it for its attrs:
//
//   x: float32[1,8] = feed
//   y: float32[1,2] = Mul(x, const float32[] 2)
//   return y
std::string ToString(const Program& program);

}  // namespace graphkit
