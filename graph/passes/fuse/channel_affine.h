#pragma once

#include <vector>

#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Those in [begin, end) together count the channels.
struct ChannelAxes {
  int begin, end;
};

// x * scale + bias with one constant of each per channel: what any run of bias, batch norm and
// arithmetic with constants comes to. It starts as the identity.
class ChannelAffine {
 public:
  // Composes this with the consumer of `use`, if that is such a function of the value it is given,
  // and has a result of the same float32 shape. Otherwise returns false and changes nothing.
  bool Absorb(const Program& program, Use use, ChannelAxes axes);

  // float32 vectors; null where they would change nothing.
  Tensor scale() const;
  Tensor bias() const;

 private:
  // In double precision, so that the composition rounds once.
  std::vector<double> scale_;
  std::vector<double> bias_;
};

}  // namespace graphkit
