#pragma once

#include <optional>
#include <string>

#include "graphkit/graph/builder/expr.h"

namespace graphkit {

struct VariableOptions {
  // In a graph: the name of its node, and its key in a checkpoint.
  std::string name = "Variable";
  bool trainable = true;
  // For one whose shape may change. By default it is the initial value's.
  std::optional<Shape> shape;
};

// A tensor that can be changed, and keeps its value from run to run. As an operand, it is read.
// Copies stand for the same variable.
//
//   Variable count(0, {.name = "count"});
//   count.AssignAdd(1);
//
// Eagerly and in a function, reads and writes happen in the order they are written. In a graph they
// are nodes like any other: each runs only if it is needed, and a ControlScope orders them. One
// that is made while a function is traced belongs to the context outside, and needs a constant
// value.
class Variable : internal::Operators {
 public:
  explicit Variable(const Input& initial_value, const VariableOptions& options = {});

  const absl::Status& status() const { return handle_.status(); }
  const Spec& spec() const { return spec_; }
  // For CallOp().
  const Expr& handle() const { return handle_; }

  Expr Read(Location location = Location::current()) const;
  // These give no value, only something to wait for.
  Expr Assign(const Input& value) const { return Write("AssignVariableOp", value); }
  Expr AssignAdd(const Input& value) const { return Write("AssignAddVariableOp", value); }
  Expr AssignSub(const Input& value) const { return Write("AssignSubVariableOp", value); }

 private:
  absl::Status Create(const Input& initial_value, const VariableOptions& options);
  Expr Write(absl::string_view op, const Input& value) const;

  Expr handle_;
  Spec spec_;
};

}  // namespace graphkit
