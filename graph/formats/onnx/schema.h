// The field numbers of ONNX's messages. Its files are read in place, and so with no generated code.
#pragma once

#include <cstdint>

namespace graphkit::onnx {

// Of types and of subgraphs within each other.
inline constexpr int kMostNesting = 100;

struct ModelProto {
  static constexpr int kIrVersion = 1, kProducer = 2, kProducerVersion = 3, kDomain = 4,
                       kVersion = 5, kDoc = 6, kGraph = 7, kOpsets = 8, kMetadata = 14,
                       kFunctions = 25;
};

// A StringStringEntryProto; or an OperatorSetIdProto, which has a domain and a version.
struct Entry {
  static constexpr int kKey = 1, kValue = 2;
};

struct GraphProto {
  static constexpr int kNodes = 1, kName = 2, kInitializers = 5, kDoc = 10, kInputs = 11,
                       kOutputs = 12, kValueInfo = 13, kSparseInitializers = 15, kMetadata = 16;
};

struct FunctionProto {
  static constexpr int kName = 1, kInputs = 4, kOutputs = 5, kAttrNames = 6, kNodes = 7, kDoc = 8,
                       kOpsets = 9, kDomain = 10, kAttrDefaults = 11, kValueInfo = 12,
                       kOverload = 13, kMetadata = 14;
};

struct NodeProto {
  static constexpr int kInputs = 1, kOutputs = 2, kName = 3, kOp = 4, kAttrs = 5, kDoc = 6,
                       kDomain = 7, kOverload = 8, kMetadata = 9;
};

struct AttributeProto {
  static constexpr int kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6,
                       kFloats = 7, kInts = 8, kStrings = 9, kTensors = 10, kGraphs = 11, kDoc = 13,
                       kType = 14, kTypes = 15, kKind = 20, kReference = 21, kSparseTensor = 22,
                       kSparseTensors = 23;
};

struct ValueInfoProto {
  static constexpr int kName = 1, kType = 2, kDoc = 3, kMetadata = 4;
};

struct TensorProto {
  static constexpr int kDims = 1, kDType = 2, kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7,
                       kName = 8, kRaw = 9, kDoubles = 10, kUInt64s = 11, kDoc = 12, kExternal = 13,
                       kLocation = 14, kMetadata = 16;
  static constexpr int64_t kIsExternal = 1;
};

struct SparseTensorProto {
  static constexpr int kValues = 1, kIndices = 2, kDims = 3;
};

// With the messages within it.
struct TypeProto {
  static constexpr int kTensor = 1, kSequence = 4, kMap = 5, kDenotation = 6, kSparseTensor = 8,
                       kOptional = 9;
  static constexpr int kElement = 1, kShape = 2, kMapKey = 1, kMapValue = 2;
  static constexpr int kDims = 1, kDimValue = 1, kDimName = 2, kDimDenotation = 3;
};

}  // namespace graphkit::onnx
