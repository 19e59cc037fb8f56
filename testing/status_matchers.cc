#include "graphkit/testing/status_matchers.h"

#include <stdexcept>

#include "graphkit/testing/evaluate.h"

namespace graphkit::test {
namespace {

using internal::StatusSubject;
using internal::Verdict;

// `code` is nothing for any error.
StatusMatcher Matching(const std::string& is, const std::string& is_not,
                       std::optional<absl::StatusCode> code, const TextMatcher& message) {
  const std::string wanted = ::testing::DescribeMatcher<const std::string&>(message);
  const std::string with = wanted == "is anything" ? "" : " with a message that " + wanted;
  const auto check = [=](const StatusSubject& subject) {
    const absl::Status& status = subject.status;
    const Verdict text = internal::Ask(message, std::string(status.message()));
    return Verdict{
        .matches = (code ? status.code() == *code : !status.ok()) && text.matches,
        .why = internal::Continued(Cat("which gives ", absl::StatusCodeToString(status.code()),
                                       status.ok() ? "" : ": ", status.message()),
                                   text.why)};
  };
  return {{.yes = is + with, .no = is_not + with}, check, Location::current()};
}

}  // namespace

StatusSubject::StatusSubject(const Exprs& exprs) : status(EvaluateForMatcher(exprs).status()) {}

StatusMatcher IsOk() { return StatusIs(absl::StatusCode::kOk); }

StatusMatcher StatusIs(absl::StatusCode code, const TextMatcher& message) {
  const std::string name = absl::StatusCodeToString(code);
  return Matching("is " + name, "is not " + name, code, message);
}

StatusMatcher FailsWith(const TextMatcher& message) {
  return Matching("is an error", "is not an error", std::nullopt, message);
}

void Must(const absl::Status& status, Location location) {
  if (!status.ok())
    throw std::runtime_error(
        Cat(location.file_name(), ":", location.line(), ": ", status.message()));
}

}  // namespace graphkit::test
