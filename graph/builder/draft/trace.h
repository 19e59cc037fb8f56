#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/builder/draft/draft.h"

namespace graphkit::internal {

// C++ code, recorded as the body of a function. What it uses from outside are further arguments,
// after its own.
class Trace {
 public:
  // Runs `body` on arguments with these specs. The captures begin with `captures`, so that several
  // functions can take the same. Errors have their location already.
  static absl::StatusOr<Trace> Record(const std::vector<Known>& arguments,
                                      const std::vector<Expr>& captures,
                                      absl::FunctionRef<Exprs(const Exprs&)> body,
                                      Location location);

  // A copy of a body that is still being recorded, which gives `results`.
  static Trace SoFar(const Draft& unfinished, const std::vector<Endpoint>& results);

  Draft& draft() const { return *draft_; }
  const std::vector<Expr>& captures() const { return draft_->captures; }
  const std::vector<Endpoint>& results() const { return results_; }
  std::vector<Spec> result_specs() const;
  bool is_stateful() const { return draft_->last_effect != kNoNode; }

  // Takes on those of `captures` that it lacks.
  void Capture(const std::vector<Expr>& captures);
  // Gives its captures back as further results, as the body of a While must.
  void ReturnCaptures();

  // Adds it to `definitions`, with all that it refers to. Its name is `name` and a number that
  // comes from its content.
  absl::StatusOr<FunctionName> Define(absl::string_view name, Definitions& definitions) const;

 private:
  void Return(Endpoint value);

  std::shared_ptr<Draft> draft_;
  std::vector<Endpoint> results_;
};

// The dtypes of literals are their own choice.
absl::StatusOr<Exprs> ToExprs(const Inputs& inputs);
// What a function may assume of an argument: its spec, and for a handle what it stands for.
Known AsArgument(const Expr& expr);
// Of the current draft.
absl::StatusOr<std::vector<Endpoint>> AdoptAll(const Exprs& arguments,
                                               const std::vector<Expr>& captures);
std::vector<DType> DTypesAt(const std::vector<Endpoint>& tensors);
std::vector<DType> DTypesOf(const std::vector<Spec>& specs);
Knowns KnownSpecs(const std::vector<Spec>& specs);

}  // namespace graphkit::internal
