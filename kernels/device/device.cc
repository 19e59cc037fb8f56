#include "graphkit/kernels/device/device.h"

#include "absl/strings/match.h"

namespace graphkit {

absl::StatusOr<Device*> FindDevice(absl::string_view name) {
  if (name == "cpu") return nullptr;
  GRAPHKIT_REQUIRE(absl::StartsWith(name, "gpu"), Quote(name), " is not a device");
  return absl::UnavailableError("no GPU: graphkit has no CUDA backend");
}

}  // namespace graphkit
