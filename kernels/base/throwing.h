// Errors as exceptions, for code in which nearly every expression can fail: the readers of ONNX and
// TensorFlow Lite, and their lowerings. Such code is entered only through Attempt(), so no
// exception reaches a caller of the library.
#pragma once

#include <stdexcept>
#include <type_traits>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

class StatusException : public std::exception {
 public:
  explicit StatusException(absl::Status status) : status_(std::move(status)) {}
  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

[[noreturn]] inline void Throw(absl::Status status) { throw StatusException(std::move(status)); }

// For input that is wrong.
template <typename... Args>
[[noreturn]] void Reject(const Args&... message) {
  Throw(Invalid(message...));
}
template <typename... Args>
void Ensure(bool condition, const Args&... message) {
  if (!condition) Reject(message...);
}

// For input that may be right, but that graphkit cannot run.
template <typename... Args>
[[noreturn]] void Refuse(const Args&... what) {
  Throw(Unimplemented(what..., " is not supported"));
}

inline void Take(const absl::Status& status) {
  if (!status.ok()) Throw(status);
}
template <typename T>
T Take(absl::StatusOr<T> result) {
  Take(result.status());
  return *std::move(result);
}

// What `work` returns, as a Status or a StatusOr. A list from a file may be read with at().
template <typename Work>
auto Attempt(const Work& work) {
  using Result = decltype(work());
  using Outcome = std::conditional_t<std::is_void_v<Result>, absl::Status, absl::StatusOr<Result>>;
  try {
    if constexpr (std::is_void_v<Result>) {
      work();
      return Outcome();
    } else {
      return Outcome(work());
    }
  } catch (const StatusException& exception) {
    return Outcome(exception.status());
  } catch (const std::out_of_range&) {
    return Outcome(Invalid("a list has too few entries"));
  }
}

// Runs `work`, and puts what `describe` returns before any error that it throws.
template <typename Describe, typename Work>
auto Within(const Describe& describe, const Work& work) {  // NOLINT(misc-no-recursion)
  try {
    return work();
  } catch (const StatusException& exception) {
    Throw(WithContext(exception.status(), describe()));
  }
}

}  // namespace graphkit
