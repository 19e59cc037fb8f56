// Bad input is reported as an absl::Status, to which each layer adds what it knows.
// GRAPHKIT_CHECK is for mistakes in code.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "graphkit/kernels/base/text.h"

namespace graphkit {
namespace internal {

[[gnu::cold]] absl::Status MakeError(absl::StatusCode code, std::initializer_list<Piece> message);
[[gnu::cold]] absl::Status AddContext(const absl::Status& status,
                                      std::initializer_list<Piece> context);
[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace internal

// Errors whose message is Cat(message...).
template <typename... Args>
[[gnu::cold]] absl::Status Invalid(const Args&... message) {
  return internal::MakeError(absl::StatusCode::kInvalidArgument, {message...});
}
template <typename... Args>
[[gnu::cold]] absl::Status NotFound(const Args&... message) {
  return internal::MakeError(absl::StatusCode::kNotFound, {message...});
}
template <typename... Args>
[[gnu::cold]] absl::Status Unimplemented(const Args&... message) {
  return internal::MakeError(absl::StatusCode::kUnimplemented, {message...});
}

// Turns the message of an error into "context: message". Leaves OK as it is.
template <typename... Args>
absl::Status WithContext(const absl::Status& status, const Args&... context) {
  return status.ok() ? status : internal::AddContext(status, {context...});
}

}  // namespace graphkit

#define GRAPHKIT_CHECK(condition) \
  ((condition) ? void() : ::graphkit::internal::CheckFailed(#condition, __FILE__, __LINE__))

// Returns Invalid(message...) unless `condition` holds.
#define GRAPHKIT_REQUIRE(condition, ...)                       \
  do {                                                         \
    if (!(condition)) return ::graphkit::Invalid(__VA_ARGS__); \
  } while (false)

// These two take optional context, which is evaluated only for an error:
//
//   GRAPHKIT_ASSIGN_OR_RETURN(const Tensor image, LoadNpy(path), "input ", Quote(name));
#define GRAPHKIT_RETURN_IF_ERROR(expression, ...)                                    \
  do {                                                                               \
    if (const absl::Status& graphkit_status = (expression); !graphkit_status.ok()) { \
      return ::graphkit::internal::AddContext(graphkit_status, {__VA_ARGS__});       \
    }                                                                                \
  } while (false)

#define GRAPHKIT_ASSIGN_OR_RETURN(target, expression, ...) \
  GRAPHKIT_INTERNAL_ASSIGN(GRAPHKIT_INTERNAL_NAME(__COUNTER__), target, expression, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GRAPHKIT_INTERNAL_ASSIGN(result, target, expression, ...)                            \
  auto result = (expression);                                                                \
  if (!result.ok()) return ::graphkit::internal::AddContext(result.status(), {__VA_ARGS__}); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define GRAPHKIT_INTERNAL_NAME(number) GRAPHKIT_INTERNAL_PASTE(graphkit_result_, number)
#define GRAPHKIT_INTERNAL_PASTE(a, b) a##b
