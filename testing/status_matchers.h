// Matchers for a Status, a StatusOr, an Expr or Exprs. An Expr is evaluated first, so an error
// counts whether it comes while a graph is built or when it runs.
//
//   EXPECT_THAT(x / 0, StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("by zero")));
#pragma once

#include <string>

#include "graphkit/testing/matcher.h"

namespace graphkit::test {
namespace internal {

struct StatusSubject {
  explicit StatusSubject(absl::Status status) : status(std::move(status)) {}
  template <typename T>
  explicit StatusSubject(const absl::StatusOr<T>& result) : status(result.status()) {}
  explicit StatusSubject(const Exprs& exprs);
  explicit StatusSubject(const Expr& expr) : StatusSubject(Exprs(expr)) {}

  absl::Status status;
};

}  // namespace internal

using StatusMatcher = internal::MatcherOf<internal::StatusSubject>;
using TextMatcher = ::testing::Matcher<const std::string&>;

StatusMatcher IsOk();
StatusMatcher StatusIs(absl::StatusCode code, const TextMatcher& message = ::testing::_);
// Any error with such a message.
StatusMatcher FailsWith(const TextMatcher& message);

MATCHER_P(IsOkAndHolds, inner,
          Cat(negation ? "is an error, or holds" : "is OK and holds", " a value that ",
              ::testing::DescribeMatcher<decltype(*std::declval<const arg_type&>())>(inner,
                                                                                     negation))) {
  return arg.ok() && ::testing::ExplainMatchResult(inner, *arg, result_listener);
}

// For the steps that a test takes for granted. An error is thrown as a std::runtime_error, which
// ends the test with the caller's line and the message.
void Must(const absl::Status& status, Location location = Location::current());
template <typename T>
T Must(absl::StatusOr<T> result, Location location = Location::current()) {
  Must(result.status(), location);
  return *std::move(result);
}

}  // namespace graphkit::test
