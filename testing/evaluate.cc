#include "graphkit/testing/evaluate.h"

#include <iostream>

#include "absl/strings/str_join.h"
#include "graphkit/graph/builder/call_op.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/testing/detail/evaluator.h"

namespace graphkit::test {

using internal::Evaluator;

absl::StatusOr<Tensor> Evaluate(const Input& fetch, const ExprFeeds& feeds) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Expr expr, fetch.As(DType::kInvalid));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> values, EvaluateAll(expr, feeds));
  return values[0];
}

absl::StatusOr<std::vector<Tensor>> EvaluateAll(const Exprs& fetches, const ExprFeeds& feeds) {
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> values,
                            Evaluator::Current().Evaluate(fetches, feeds));
  for (Tensor& value : values) {
    GRAPHKIT_ASSIGN_OR_RETURN(value, value.To(nullptr));
  }
  return values;
}

absl::StatusOr<std::vector<Tensor>> internal::EvaluateForMatcher(const Exprs& fetches) {
  return Evaluator::Current().EvaluateUnlessRepeated(fetches);
}

Expr Feed(const Input& value, const std::optional<Shape>& declared) {
  const absl::StatusOr<Tensor> tensor = Evaluate(value);
  if (!tensor.ok()) return Expr(tensor.status());
  const Shape shape = declared.value_or(tensor->shape());
  if (tensor->is_null() || !shape.Admits(tensor->shape())) {
    return graphkit::internal::Fail(Invalid("cannot feed ", tensor->spec(), " as ", shape),
                                    value.location());
  }
  return Evaluator::Current().Feed(*tensor, shape);
}

const std::map<std::string, Tensor>& Intermediates() {
  return Evaluator::Current().intermediates();
}

Expr ExpectWhenRun(const Input& value, const ::testing::Matcher<const Tensor&>& matcher) {
  const auto fail = [at = value.location()](const std::string& message) {
    ADD_FAILURE_AT(at.file_name(), at.line()) << message;
  };
  const auto check = [matcher, fail](const std::vector<Tensor>& values) {
    if (const internal::Verdict verdict = internal::Ask(matcher, values[0]); !verdict.matches) {
      fail(Cat("Expected, when it runs: ", ::testing::DescribeMatcher<const Tensor&>(matcher),
               "\n  Actual: ", internal::Continued(ToString(values[0]), verdict.why)));
    }
    return std::vector<Tensor>();
  };
  Expr node = HostCall(check, {value}, {}, value.location())[0];
  const bool is_due = node.is_node() && Evaluator::Current().IsGraph(*node.draft());
  if (const absl::Status status = is_due ? Evaluate(node).status() : node.status(); !status.ok())
    fail(Cat("There is nothing to check: ", status.message()));
  return node;
}

absl::StatusOr<std::vector<Tensor>> TestSession::Run(const Exprs& fetches,
                                                     const ExprFeeds& feeds) const {
  absl::StatusOr<std::vector<Tensor>> results = EvaluateAll(fetches, feeds);
  if (logs_failures_ && !results.ok()) {
    const auto append = [](std::string* out, const Expr& fetch) { *out += ToString(fetch); };
    std::cerr << "A run of " << absl::StrJoin(fetches, ", ", append)
              << " failed: " << results.status().message() << "\n";
  }
  return results;
}

absl::StatusOr<Session> TestSession::Underlying() {
  if (const Mode mode = CurrentSettings().mode; mode != Mode::kGraph) {
    return absl::FailedPreconditionError(
        Cat("there is no Session in ", mode,
            " mode: call Run() or Evaluate(), or give the test {.modes = {Mode::kGraph}}"));
  }
  return Evaluator::Current().GraphSession();
}

}  // namespace graphkit::test
