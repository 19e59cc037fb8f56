// Choosing among the ways to do a product or a convolution, by trying them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphkit/kernels/device/backend.h"

namespace graphkit::cuda {

struct Contest {
  struct Entry {
    std::string name;
    // Nothing if the library refuses it after all. This can be slow, as it loads kernels.
    std::function<std::optional<gpu::Launch>()> make;
    bool is_finished_apart = false;  // By a kernel of ours.
  };

  std::string name;
  std::vector<Entry> entries;  // The likeliest first.
  std::array<int64_t, 5> operand_bytes{};
  double flops = 0;
  bool rectifies = false;
};

// Such as "2x3x4", for a name.
std::string Sizes(std::initializer_list<int64_t> sizes);

// The fastest entry that works, or without `times` the first. An entry that rectifies must also
// pass NaN on, which the libraries' own Relu may not. GRAPHKIT_GPU_TUNING=1 prints what each entry
// did.
std::optional<gpu::Launch> Winner(const Contest& contest, bool times, gpu::Backend& memory);

}  // namespace graphkit::cuda
