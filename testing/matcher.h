// What the matchers have in common, and how GoogleTest prints graphkit's types.
#pragma once

#include <functional>
#include <memory>
#include <ostream>
#include <string>

#include "gmock/gmock.h"
#include "graphkit/graph/builder/graph_builder.h"
#include "graphkit/graph/builder/variable.h"
#include "graphkit/kernels/sparse/coo.h"

namespace graphkit {

void PrintTo(DType dtype, std::ostream* out);
void PrintTo(const Shape& shape, std::ostream* out);
void PrintTo(const Spec& spec, std::ostream* out);
void PrintTo(const Tensor& tensor, std::ostream* out);
void PrintTo(const Expr& expr, std::ostream* out);
void PrintTo(const Variable& variable, std::ostream* out);
void PrintTo(const Model& model, std::ostream* out);
void PrintTo(const GraphBuilder& graph, std::ostream* out);

namespace sparse {
inline void PrintTo(const CooTensor& x, std::ostream* out) { *out << ToString(x); }
}  // namespace sparse

// In a few words. GoogleTest's own way would print every weight.
namespace proto {
void PrintTo(const GraphDef& graph, std::ostream* out);
void PrintTo(const MetaGraphDef& meta, std::ostream* out);
}  // namespace proto

template <typename T>
void PrintTo(const absl::StatusOr<T>& result, std::ostream* out) {
  *out << (result.ok() ? ::testing::PrintToString(*result) : result.status().ToString());
}

namespace test::internal {

struct Verdict {
  bool matches = false;
  std::string why;  // A clause that can follow the printed value and a comma. May be empty.
};

// The words for a matcher and for its negation.
struct Description {
  std::string yes;
  std::string no;
};

// A gMock matcher for all that converts to `Subject`.
//
// If the check itself fails, as for a graph that does not parse, there is no verdict. That fails
// the test outright, since a mere mismatch would let Not() pass.
template <typename Subject>
class MatcherOf {
 public:
  using is_gtest_matcher = void;
  using Check = std::function<absl::StatusOr<Verdict>(const Subject&)>;

  MatcherOf(Description description, Check check, Location location)
      : description_(std::move(description)), check_(std::move(check)), location_(location) {}

  void DescribeTo(std::ostream* out) const { *out << description_.yes; }
  void DescribeNegationTo(std::ostream* out) const { *out << description_.no; }

  absl::StatusOr<Verdict> Judge(const Subject& actual) const { return check_(actual); }

  template <typename T>
  bool MatchAndExplain(const T& actual, std::ostream* out) const {
    const absl::StatusOr<Verdict> verdict = Judge(Subject(actual));
    if (!verdict.ok()) {
      // gMock asks again for its explanation.
      if (const absl::Status& error = verdict.status(); std::exchange(*reported_, error) != error)
        ADD_FAILURE_AT(location_.file_name(), location_.line())
            << "There is no verdict: " << error.message();
      return false;
    }
    if (out != nullptr) *out << verdict->why;
    return verdict->matches;
  }

 private:
  Description description_;
  Check check_;
  Location location_;
  std::shared_ptr<absl::Status> reported_ = std::make_shared<absl::Status>();
};

// What another matcher says of `value`.
template <typename T, typename Value>
Verdict Ask(const ::testing::Matcher<T>& matcher, const Value& value) {
  ::testing::StringMatchResultListener listener;
  const bool matches = matcher.MatchAndExplain(value, &listener);
  return {.matches = matches, .why = listener.str()};
}

// `text` and then `more`, if there is more.
inline std::string Continued(const std::string& text, const std::string& more) {
  return more.empty() ? text : Cat(text, ", ", more);
}

}  // namespace test::internal
}  // namespace graphkit
