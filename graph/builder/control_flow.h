// Branches and loops. Eagerly they are plain C++ ones. In a graph or a function each body is
// traced, and becomes nodes of the generation that GraphOptions::control_flow names.
#pragma once

#include <functional>

#include "graphkit/graph/builder/expr.h"

namespace graphkit {

// The results of one branch, by a scalar bool. Both must give the same dtypes.
//
//   Cond(Sum(x) > 0, [&] { return x * 2; }, [&] { return -x; })[0]
Exprs Cond(const Input& predicate, const std::function<Exprs()>& if_true,
           const std::function<Exprs()>& if_false);

// The values that `initial` has become when `condition`, a scalar bool, first fails.
//
//   While([](const Exprs& v) { return v[0] < 10; },
//         [](const Exprs& v) { return Exprs{v[0] + 1, v[1] * 2}; }, {0, 1.0})
//
// The body must keep each dtype. If it changes a shape, it is traced again with less known of it.
Exprs While(const std::function<Expr(const Exprs&)>& condition,
            const std::function<Exprs(const Exprs&)>& body, const Inputs& initial,
            Location location = Location::current());

}  // namespace graphkit
