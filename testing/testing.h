// All of graphkit's GoogleTest library, and the builder. docs/testing.md teaches it.
//
//   GRAPHKIT_TEST(DenseTest, AddsBias) {
//     EXPECT_THAT(Relu(MatMul(x, w) + b), TensorNear({{0.5, 0.0}}));
//   }
#pragma once

#include "gmock/gmock.h"
#include "graphkit/graph/builder/builder.h"
#include "graphkit/testing/evaluate.h"
#include "graphkit/testing/golden.h"
#include "graphkit/testing/graph_matchers.h"
#include "graphkit/testing/node_patterns.h"
#include "graphkit/testing/op_test_case.h"
#include "graphkit/testing/process.h"
#include "graphkit/testing/random.h"
#include "graphkit/testing/run_modes.h"
#include "graphkit/testing/sparse.h"
#include "graphkit/testing/status_matchers.h"
#include "graphkit/testing/temp_folder.h"
#include "graphkit/testing/tensor_matchers.h"
