// For graphkit's own tests, which run in the root of the source tree: the testing library, a way
// to write graphs that the builder would refuse, and a way to look at a failure.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graphkit/kernels/tensor/format.h"
#include "graphkit/testing/testing.h"

namespace graphkit::test {

// Graphs as text: PlaceholderText("x") + OpText("y", "Elu", {"x"}, {{"T", "type: DT_FLOAT"}}).
using AttrTexts = std::map<std::string, std::string>;
std::string OpText(const std::string& name, const std::string& op,
                   const std::vector<std::string>& inputs = {}, const AttrTexts& attrs = {},
                   const std::string& more_fields = "");
std::string PlaceholderText(const std::string& name, const std::string& dtype = "DT_FLOAT");
std::string ConstText(const std::string& name, const Tensor& value);
Model ModelOf(const std::string& content);

// The message of an error, or "no error".
std::string ErrorOf(const absl::Status& status);
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorOf(result.status());
}

// The messages of the assertions that fail in `code`, which then do not count.
std::string FailuresIn(const std::function<void()>& code);
// That of EXPECT_THAT(value, matcher), or "" if it passes.
template <typename T, typename Matcher>
std::string FailureOf(const T& value, const Matcher& matcher) {
  return FailuresIn([&] { EXPECT_THAT(value, matcher); });
}

}  // namespace graphkit::test
