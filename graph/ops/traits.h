// What passes need to know about an op, so that they keep no lists of names.
//
// This header is installed because others need it, and is not for new code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "graphkit/kernels/base/dtype.h"

namespace graphkit {

enum class ScalarFunction : uint8_t;
class Attrs;
class Expansion;

namespace internal {

// Defines an op by others. See core/composite.h.
using Expander = absl::Status (*)(Expansion&);
// The dtypes of an op's outputs, from its attrs and those of its inputs.
using TypeRule = absl::StatusOr<std::vector<DType>> (*)(const Attrs&, absl::Span<const DType>);

// The ops that some pass treats apart. The versions of one op share a kind.
enum class OpKind : uint8_t {
  kOther,

  // Control flow: by functions, and as TensorFlow 1 spells it.
  kCall,
  kBranch,
  kLoop,
  kSwitch,
  kMerge,
  kEnter,
  kExit,
  kNextIteration,

  // State.
  kReadVariable,
  kIsInitialized,
  kSetContent,  // Of a variable or a table, whatever it held before.
  kTableLookup,
  kTableUpdate,
  kTensorArray,
  kRandom,

  // Values.
  kConstant,
  kShape,
  kRank,
  kCast,
  kReshape,
  kTranspose,
  kZeroPad,
  kGather,
  kEmbeddingBag,
  kEmbeddingLookup,  // A gather of rows whose indices come before the table.
  kOneHot,
  kListItem,
  kSelect,  // Whose three inputs broadcast.
  kMean,
  kSoftmax,
  kBiasAdd,
  kBatchNorm,
  kProduct,
  kEinsum,
  kConvolution2D,
  kConvolution3D,
  kDepthwiseConvolution,

  // What shows the form that an input must have.
  kBucketize,
  kDecodeBase64,
  kDecodeBytes,  // Of a form that the graph does not tell.
  kDecodeCsv,
  kDecodeImage,
  kDecodeWav,
  kHashText,
  kParseExample,
  kParseNumber,
  kPrintNumber,
  kSplitText,

  // What passes make, and no file holds.
  kFusedConvolution,
  kExpandedDepthwise,
  kFusedRows,
  kFusedAttention,
  kFusedActivation,
  kItemProduct,
};

// How an op can follow its images between channels last and channels first.
enum class LayoutRule : uint8_t {
  kNone,       // It cannot, and needs them in the old layout.
  kBroadcast,  // It treats all axes alike, and its inputs broadcast.
  kImage,      // Its data_format attr says how the first input and the first output are laid out.
  kImageAfterSizes,  // The same for the third input, where the first lists the output's sizes.
  kAlongAxis,        // Its last steering input is an axis.
  kPerAxis,          // Each steering input lists something for each axis.
  kReduction,        // Its second input lists the axes that it reduces.
};

struct OpTraits {
  OpKind kind = OpKind::kOther;
  LayoutRule layout = LayoutRule::kNone;
  // What it applies to each element. An `alpha` attr stands in for an operand that is no input.
  std::optional<ScalarFunction> function;
  // Its results hold only padding and elements of its inputs, perhaps as another dtype. Inputs that
  // stay on the host merely steer it.
  bool moves_elements = false;
  // It needs to know whether it is in a function that TensorFlow compiles with XLA, where a bad
  // index is no error. There it is given the attr kUnderXla. Ops that run functions pass that on.
  bool heeds_xla = false;
  Expander expand = nullptr;
  // Only for an op of ONNX or TensorFlow Lite (see graph/lower). This stands in for its signature.
  // Its expansion depends on shapes and on some values, and is Unavailable until they are known.
  TypeRule types = nullptr;
};

}  // namespace internal
}  // namespace graphkit
