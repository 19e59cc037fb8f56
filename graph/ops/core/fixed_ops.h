#pragma once

#include "absl/strings/string_view.h"

namespace graphkit {

// The ops of the first release, whose kernels RegisterOp does not replace. The list never grows: a
// program may have brought its own kernel for any other op, and must go on working.
inline constexpr absl::string_view kFixedOps =
    "Abs Add AddN AddV2 All Angle Any ArgMax ArgMin Assert Assign AssignAdd AssignAddVariableOp "
    "AssignSub AssignSubVariableOp AssignVariableOp Atan Atan2 AudioSpectrogram AvgPool AvgPool3D "
    "BatchMatMul BatchMatMulV2 BatchToSpaceND BiasAdd BiasAddV1 Bitcast BroadcastTo Case Cast "
    "Ceil CheckNumerics ClipByValue Complex ComplexAbs Concat ConcatV2 Conj Const Conv2D "
    "Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 Cos CropAndResize Cumsum DataFormatDimMap "
    "DataFormatVecPermute DecodeWav DepthToSpace DepthwiseConv2dNative Dequantize "
    "DisableCopyOnRead Div DivNoNan DynamicPartition DynamicStitch Einsum Elu EmptyTensorList "
    "EnsureShape Enter Equal Erf Erfc Exit Exp ExpandDims Expm1 FFT FakeQuantWithMinMaxArgs "
    "FakeQuantWithMinMaxVars Fill Floor FloorDiv FloorMod FusedBatchNorm FusedBatchNormV2 "
    "FusedBatchNormV3 Gather GatherNd GatherV2 GraphkitHostCall Greater GreaterEqual HashTableV2 "
    "IFFT IRFFT Identity IdentityN If Imag InitializeTableFromTextFileV2 InitializeTableV2 Inv "
    "IsFinite IsInf IsNan IsVariableInitialized LRN LeakyRelu Less LessEqual Log Log1p LogSoftmax "
    "LogicalAnd LogicalNot LogicalOr LookupTableExportV2 LookupTableFindV2 LookupTableImportV2 "
    "LookupTableInsertV2 LookupTableRemoveV2 LookupTableSizeV2 LoopCond MatMul MatrixBandPart Max "
    "MaxPool MaxPool3D Maximum Mean Merge Mfcc Min Minimum MirrorPad Mod Mul MulNoNan "
    "MutableDenseHashTableV2 MutableHashTableOfTensorsV2 MutableHashTableV2 Neg NextIteration "
    "NoOp NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
    "NonMaxSuppressionV5 NotEqual OneHot OnesLike Pack Pad PadV2 PartitionedCall "
    "PlaceholderWithDefault Pow PreventGradient Prod QuantizeV2 RFFT RandomStandardNormal "
    "RandomUniform Range Rank ReadVariableOp Real RealDiv Reciprocal RefEnter RefIdentity "
    "RefSwitch Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor ResourceGather "
    "ResourceGatherNd ResourceScatterAdd ResourceScatterSub ResourceScatterUpdate ReverseSequence "
    "ReverseV2 Rint Round Rsqrt ScatterAdd ScatterNd ScatterSub ScatterUpdate SegmentSum Select "
    "SelectV2 Selu Shape ShapeN Sigmoid Sign Sin Size Slice Snapshot Softmax Softplus Softsign "
    "SpaceToBatchND SpaceToDepth SparseAdd SparseConcat SparseReduceSum SparseReorder SparseSlice "
    "SparseTensorDenseMatMul SparseToDense Split SplitV Sqrt Square SquaredDifference Squeeze "
    "StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile StopGradient StridedSlice "
    "StringJoin Sub Sum Switch Tan Tanh TensorArrayCloseV3 TensorArrayConcatV3 "
    "TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3 "
    "TensorArraySplitV3 TensorArrayV3 TensorArrayWriteV3 TensorListConcatV2 "
    "TensorListElementShape TensorListFromTensor TensorListGather TensorListGetItem "
    "TensorListLength TensorListPopBack TensorListPushBack TensorListReserve TensorListResize "
    "TensorListScatter TensorListScatterIntoExistingList TensorListScatterV2 TensorListSetItem "
    "TensorListSplit TensorListStack TensorScatterAdd TensorScatterSub TensorScatterUpdate Tile "
    "TopKV2 Transpose TruncateDiv TruncateMod TruncatedNormal Unique UniqueWithCounts Unpack "
    "UnsortedSegmentSum VarHandleOp VarIsInitializedOp Variable VariableShape VariableV2 Where "
    "While ZerosLike ";

}  // namespace graphkit
