#pragma once

#include <functional>
#include <memory>
#include <string>

#include "graphkit/graph/builder/expr.h"

namespace graphkit {

// C++ code as a TensorFlow function:
//
//   const TracedFunction dense("dense", [&](const Exprs& in) { return MatMul(in[0], w) + b; });
//   Expr y = dense({x})[0];
//
// The body runs once for each set of argument specs, to record its ops. In a graph a call then adds
// a call node, and the function to the library; an eager call runs it, optimised, in a Session. The
// body may use Exprs and Variables from outside. Its stateful ops all run, in the order written.
// Thread-safe. Copies share their traces.
class TracedFunction {
 public:
  using Body = std::function<Exprs(const Exprs& arguments)>;

  // `name` is letters, digits and underscores.
  TracedFunction(std::string name, Body body);

  // A function without results gives one Expr, to wait for or to find an error in.
  Exprs operator()(const Inputs& arguments = {}, Location location = Location::current()) const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace graphkit
