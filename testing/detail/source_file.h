// Finding and rewriting the source of a running test. Not a public header.
#pragma once

#include <filesystem>
#include <string>

#include "graphkit/graph/builder/expr.h"

namespace graphkit::test::internal {

absl::StatusOr<std::filesystem::path> FindSource(Location location);

// Where a string literal, or a run of them, is in a text.
struct Literal {
  size_t begin = 0;
  size_t end = 0;

  friend auto operator<=>(const Literal&, const Literal&) = default;
};

// The literal for `value` that is the argument of `function`, in the statement at `line`. Compilers
// differ in which line of a macro's use they report.
absl::StatusOr<Literal> FindLiteral(absl::string_view source, int64_t line,
                                    absl::string_view function, absl::string_view value);

// The most readable C++ for `value`.
std::string ToLiteral(absl::string_view value);

// Changes such a literal in the file. Fails if it has been asked for another value before.
absl::Status RewriteLiteral(Location location, absl::string_view function,
                            absl::string_view old_value, absl::string_view new_value);

}  // namespace graphkit::test::internal
