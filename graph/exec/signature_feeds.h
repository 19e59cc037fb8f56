#pragma once

#include "graphkit/graph/exec/session.h"

namespace graphkit {

// Feeds the default value of each input of `signature` that has one and is not fed yet. `feeds` go
// by tensor name. Errors name the input.
absl::Status AddDefaults(const Signature& signature, Feeds& feeds);

// Turns values by the signature's keys into feeds by tensor name, with the defaults added.
absl::StatusOr<Feeds> FeedsOf(const Signature& signature, const Feeds& inputs);

}  // namespace graphkit
