// Getting the value of an Expr, in whichever mode the test runs.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "graphkit/testing/matcher.h"
#include "graphkit/testing/run_settings.h"

namespace graphkit::test {

// Values to stand in for Exprs. An eager Expr has been used by then, so it can only be fed the
// value that it has.
using ExprFeeds = std::vector<std::pair<Expr, Input>>;

// The value comes to the CPU. An op without a result gives a null tensor. A node of a GraphBuilder
// of the test's own runs in a new session of that graph.
absl::StatusOr<Tensor> Evaluate(const Input& fetch, const ExprFeeds& feeds = {});
// In one run.
absl::StatusOr<std::vector<Tensor>> EvaluateAll(const Exprs& fetches, const ExprFeeds& feeds = {});

// `value` as something that the optimiser cannot fold: a placeholder that every evaluation feeds.
// `declared` is all that is inferred of its shape.
Expr Feed(const Input& value, const std::optional<Shape>& declared = std::nullopt);

// With `expose_intermediates`: what the last evaluation computed, by name. That leaves out handles,
// and what is inside branches and loops.
const std::map<std::string, Tensor>& Intermediates();

// Checks `value` each time that the function being traced runs, with any matcher of Tensors.
// Eagerly, and in the graph of a test, it checks now. Gives something to wait for.
Expr ExpectWhenRun(const Input& value, const ::testing::Matcher<const Tensor&>& matcher);

// The session that Evaluate() uses, for tests that are written in TensorFlow 1's manner.
class TestSession {
 public:
  explicit TestSession(bool logs_failures) : logs_failures_(logs_failures) {}

  // Works in every mode.
  absl::StatusOr<std::vector<Tensor>> Run(const Exprs& fetches, const ExprFeeds& feeds = {}) const;
  // The Session itself, of the graph as it is now. Only graph mode has one.
  static absl::StatusOr<Session> Underlying();

 private:
  bool logs_failures_;
};

inline TestSession CachedSession() { return TestSession(/*logs_failures=*/false); }
// The same, but a run that fails also writes its fetches and its error to stderr.
inline TestSession LoggingSession() { return TestSession(/*logs_failures=*/true); }

namespace internal {

// gMock asks a matcher twice, and AllOf() asks several. This repeats its last answer, so that they
// see one value, and an effect happens once. Values stay on their devices.
absl::StatusOr<std::vector<Tensor>> EvaluateForMatcher(const Exprs& fetches);

}  // namespace internal
}  // namespace graphkit::test
