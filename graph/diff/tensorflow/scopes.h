// What the names that TensorFlow and Keras make up say about layers and variables.
#pragma once

#include <string>

#include "graphkit/graph/diff/context.h"

namespace graphkit::diff {

// "net/ffn" for "net/ffn/MatMul", and for "net/ffn/Gelu/mul". Empty if the name has no scope.
std::string LayerScope(absl::string_view node);

// Keras 2 traces each layer into functions such as "__inference_ffn_layer_call_fn". Empty for
// others.
std::string KerasLayerOf(absl::string_view function);

// `key` is its key in the checkpoint.
internal::Subject SubjectOfVariable(absl::string_view key, absl::string_view name);

}  // namespace graphkit::diff
