// TensorFlow Lite's schema: the slots of its main tables, and the ops and options of schema.txt.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "graphkit/graph/model/attr_data.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit::tflite {

struct ModelSlots {
  static constexpr int kVersion = 0, kOpCodes = 1, kSubgraphs = 2, kDescription = 3, kBuffers = 4,
                       kMetadataBuffers = 5, kMetadata = 6, kSignatures = 7;
};
struct SubgraphSlots {
  static constexpr int kTensors = 0, kInputs = 1, kOutputs = 2, kOperators = 3, kName = 4,
                       kDebugInfo = 5;
};
struct TensorSlots {
  static constexpr int kShape = 0, kType = 1, kBuffer = 2, kName = 3, kQuantization = 4,
                       kIsVariable = 5, kSparsity = 6, kShapeSignature = 7, kHasRank = 8,
                       kVariantTensors = 9, kExternalBuffer = 10;
};
struct VariantSlots {
  static constexpr int kShape = 0, kType = 1, kHasRank = 2;
};
struct OperatorSlots {
  static constexpr int kOpCode = 0, kInputs = 1, kOutputs = 2, kOptionsType = 3, kOptions = 4,
                       kCustomOptions = 5, kCustomFormat = 6, kMutatedInputs = 7,
                       kIntermediates = 8, kLargeCustomOffset = 9, kLargeCustomSize = 10,
                       kOptions2Type = 11, kOptions2 = 12, kDebugInfo = 13;
};
struct OpCodeSlots {
  static constexpr int kOldCode = 0, kCustomName = 1, kVersion = 2, kCode = 3;
};
struct BufferSlots {
  static constexpr int kData = 0, kOffset = 1, kSize = 2;
};
// Of Metadata, whose index is a buffer's, and of TensorMap.
struct NamedIndexSlots {
  static constexpr int kName = 0, kIndex = 1;
};
struct SignatureSlots {
  static constexpr int kInputs = 0, kOutputs = 1, kKey = 2, kOldTag = 3, kSubgraph = 4;
};
struct QuantizationSlots {
  static constexpr int kMin = 0, kMax = 1, kScale = 2, kZeroPoint = 3, kDetailsType = 4,
                       kDetails = 5, kAxis = 6;
  // Those of the details: custom ones, and those by block or over several axes.
  static constexpr uint8_t kIsCustom = 1, kIsMultiAxis = 3;
  static constexpr int kCustom = 0, kScales = 0, kZeroPoints = 1, kBlockSize = 2, kBlockAxes = 3;
};
struct SparsitySlots {
  static constexpr int kTraversalOrder = 0, kBlockMap = 1, kDims = 2;
  // Those of each of the dims. A vector of indices follows its type.
  static constexpr int kFormat = 0, kDenseSize = 1, kSegmentsType = 2, kIndicesType = 4;
};

struct OptionField {
  bool is_number() const { return storage != "string" && storage[0] != '['; }

  int slot = 0;
  absl::string_view name;
  absl::string_view storage;  // "int8", "[int32]", "string"
  absl::string_view meaning;  // "-", "dtype", "subgraph", or the name of an enum.
  int fallback = 0;
};

struct OptionTable {
  absl::string_view name;
  std::vector<OptionField> fields;
};

struct BuiltinOp {
  const OptionTable* options = nullptr;
  proto::OpDef signature;  // Its name, and the defaults of its options.
};

class Schema {
 public:
  static const Schema& Get();

  // Null if there is none.
  const BuiltinOp* FindOp(int64_t code) const;
  const BuiltinOp* FindOp(absl::string_view name) const;
  // There are two unions of options.
  const OptionTable* FindOptions(int which_union, int number) const;

  // The attr for a number in a field that is no vector and no subgraph. An enum gives its name.
  AttrData ValueOf(const OptionField& field, int64_t number) const;

 private:
  Schema();
  void AddOp(absl::string_view name, absl::string_view options);

  std::map<absl::string_view, std::vector<absl::string_view>> enums_;
  std::map<std::pair<int, int>, OptionTable> options_;
  std::deque<BuiltinOp> ops_;
  std::map<absl::string_view, const BuiltinOp*> ops_by_name_;
};

// From a TensorType.
DType DTypeOf(uint8_t number);

}  // namespace graphkit::tflite
