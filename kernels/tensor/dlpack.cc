#include "graphkit/kernels/tensor/dlpack.h"

#include <memory>
#include <optional>

#include "dlpack/dlpack.h"
#include "graphkit/kernels/device/backend.h"
#include "graphkit/kernels/device/device.h"

namespace graphkit {
namespace {

std::optional<DLDataType> TypeOf(DType dtype) {
  constexpr uint8_t kBool = 6;  // DLPack has a name for it only from version 0.8.
  const auto with = [&](uint8_t code) {
    return DLDataType{code, static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
  };
  if (dtype == DType::kBool) return with(kBool);
  if (dtype == DType::kBFloat16) return with(kDLBfloat);
  if (IsFloat(dtype)) return with(kDLFloat);
  if (IsComplex(dtype)) return with(kDLComplex);
  if (IsInteger(dtype)) return with(ToString(dtype)[0] == 'u' ? kDLUInt : kDLInt);
  return std::nullopt;
}

std::optional<DType> DTypeOf(DLDataType type) {
  for (int number = 0; number <= static_cast<int>(DType::kUInt64); ++number) {
    const std::optional<DLDataType> known = TypeOf(static_cast<DType>(number));
    if (known && known->code == type.code && known->bits == type.bits && type.lanes == 1)
      return static_cast<DType>(number);
  }
  return std::nullopt;
}

struct Exported {
  Tensor tensor;
  DLManagedTensor managed = {.dl_tensor = {.device = {.device_type = kDLCPU}}};
};

}  // namespace

absl::StatusOr<DLManagedTensor*> ToDLPack(const Tensor& tensor) {
  const std::optional<DLDataType> type = TypeOf(StorageType(tensor.dtype()));
  GRAPHKIT_REQUIRE(type, "DLPack has no ", tensor.dtype());
  GRAPHKIT_REQUIRE(tensor.has_data() && !tensor.is_read_only(),
                   "the tensor is read-only, or has no elements; pass a Clone()");
  GRAPHKIT_RETURN_IF_ERROR(Await(tensor));  // Even its allocation is only enqueued.
  auto* exported = new Exported{tensor};
  exported->managed = {
      .dl_tensor = {.data = tensor.mutable_bytes(),
                    .device = tensor.device() != nullptr
                                  ? DLDevice{kDLCUDA, tensor.device()->index()}
                                  : DLDevice{kDLCPU, 0},
                    .ndim = tensor.rank(),
                    .dtype = *type,
                    .shape = const_cast<int64_t*>(exported->tensor.shape().dims().data()),
                    .strides = const_cast<int64_t*>(exported->tensor.strides().data()),
                    .byte_offset = 0},
      .manager_ctx = exported,
      .deleter = [](DLManagedTensor* self) {
        const std::unique_ptr<Exported> done(static_cast<Exported*>(self->manager_ctx));
        // The taker may still have kernels waiting that read the memory.
        if (Device* device = done->tensor.device())
          device->Do(
              [](gpu::Backend& backend) { backend.FollowDefaultStream(), backend.Synchronize(); });
      }};
  return &exported->managed;
}

absl::StatusOr<Tensor> FromDLPack(DLManagedTensor* managed) {
  GRAPHKIT_REQUIRE(managed != nullptr, "there is no DLPack tensor");
  const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  const DLTensor& given = managed->dl_tensor;
  const DLDeviceType kind = given.device.device_type;
  GRAPHKIT_REQUIRE(kind == kDLCPU || kind == kDLCUDAHost || kind == kDLCUDA,
                   "the DLPack tensor is neither in the CPU's memory nor in an NVIDIA GPU's");
  GRAPHKIT_ASSIGN_OR_RETURN(
      Device * device, FindDevice(kind == kDLCUDA ? Cat("gpu:", given.device.device_id) : "cpu"));
  if (device != nullptr) device->Do([](gpu::Backend& backend) { backend.FollowDefaultStream(); });
  const std::optional<DType> dtype = DTypeOf(given.dtype);
  GRAPHKIT_REQUIRE(dtype, "there is no dtype for DLPack's type ", given.dtype.code, " of ",
                   given.dtype.lanes, " x ", given.dtype.bits, " bits");
  GRAPHKIT_REQUIRE(given.ndim >= 0, "the DLPack tensor has a negative rank");
  const Shape shape = Dims(given.shape, given.shape + given.ndim);
  GRAPHKIT_RETURN_IF_ERROR(shape.Validate());
  if (shape.num_elements() == 0)
    return Tensor::Allocate(*dtype, shape, device);  // Its pointer may be null.
  const Tensor dense = Tensor::Borrow(
      *dtype, shape, static_cast<std::byte*>(given.data) + given.byte_offset, owner, device);
  return given.strides == nullptr
             ? dense
             : dense.Restride(shape, Dims(given.strides, given.strides + given.ndim));
}

}  // namespace graphkit
