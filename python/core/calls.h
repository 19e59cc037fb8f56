// Crossing between Python and the library: errors, options, the GIL and Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/base/status.h"

namespace graphkit::python {

namespace nb = nanobind;

// Python ends a daemon thread that asks for the GIL after it has shut down, by unwinding its stack,
// which would abort the process. So code that may let go of the GIL, as any Python code may, holds
// one of these. At exit its work is cancelled and waited for, and a new one throws SystemExit.
class Busy {
 public:
  Busy();
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy();
};

// The exit does not wait for this call, which may block for ever.
nb::object CallUsersCode(nb::handle function);

// Throws the exception of graphkit.errors that stands for a status, unless that is OK.
void OrRaise(const absl::Status& status);
template <typename T>
T OrRaise(absl::StatusOr<T> result) {
  OrRaise(result.status());
  return *std::move(result);
}

// A model's names need not be UTF-8, and come through whole as file names do.
nb::str TextOf(absl::string_view bytes);
std::string BytesOf(nb::handle text);

// Sets `field` unless the option is absent or None. A TypeError names it.
template <typename T>
void Read(const nb::dict& options, const char* name, T& field) {
  if (!options.contains(name) || options[name].is_none()) return;
  if (!nb::try_cast(options[name], field))
    throw nb::type_error(Cat(name, " cannot be ", nb::repr(options[name]).c_str()).c_str());
}

// Nothing for a wait that is longer than any run.
std::optional<std::chrono::steady_clock::time_point> DeadlineAfter(std::optional<double> seconds);

using Cancel = const std::atomic<bool>*;

// Calls `work` without the GIL. It is given a flag that tells it to give up: at Ctrl-C, if that
// would raise KeyboardInterrupt in this thread, which it then does; or when Python exits.
void WithoutGil(absl::FunctionRef<void(Cancel)> work);

// The same for work that gives a StatusOr.
template <typename Work>
auto Run(Work work) {
  decltype(work(nullptr)) result;
  WithoutGil([&](Cancel cancel) { result = work(cancel); });
  return OrRaise(std::move(result));
}

// Once, when the module is imported.
void SetUpCalls();

}  // namespace graphkit::python
