#include "graphkit/kernels/base/status.h"

#include <cstdio>
#include <cstdlib>

namespace graphkit::internal {

absl::Status MakeError(absl::StatusCode code, std::initializer_list<Piece> message) {
  return {code, Join(message)};
}

absl::Status AddContext(const absl::Status& status, std::initializer_list<Piece> context) {
  const std::string prefix = Join(context);
  return prefix.empty() ? status : MakeError(status.code(), {prefix, ": ", status.message()});
}

void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace graphkit::internal
