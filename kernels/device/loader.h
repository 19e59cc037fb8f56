#pragma once

#include <string>

#include "graphkit/kernels/base/status.h"

namespace graphkit::gpu {

// Opens a shared library for good, as dlopen() does. A library that it needs and that the system
// lacks is looked for where pip puts NVIDIA's: in nvidia/*/lib, under the library's own folder and
// the one above, PYTHONPATH, and the site-packages of the active environment, of each Python on the
// PATH and of the user. Fails with Unavailable.
absl::StatusOr<void*> LoadWithPipLibraries(const std::string& path);

}  // namespace graphkit::gpu
