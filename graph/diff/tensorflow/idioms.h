// The functions that TensorFlow and Keras spell out as many nodes.
#pragma once

#include "graphkit/graph/diff/normalize/normal_form.h"

namespace graphkit::diff {

// Another format's name for an op, and TensorFlow's.
using Spellings = absl::Span<const std::pair<absl::string_view, absl::string_view>>;

// An activation is recognised by what it computes at a few points, so its spelling does not matter
// and a wrong constant does. The others go by their ops.
std::vector<Idiom> FindTensorFlowIdioms(const NormalForm& form, Spellings spellings = {});

}  // namespace graphkit::diff
