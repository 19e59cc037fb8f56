#pragma once

namespace graphkit {

// The liberties that a GPU's libraries may take.
struct Arithmetic {
  bool allow_tf32 = false;
  bool deterministic = false;
};

}  // namespace graphkit
