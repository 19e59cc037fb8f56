// From tensors on one device to its tasks. An error is kept for Device::TakeError().
#pragma once

#include "graphkit/kernels/device/backend.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit::gpu {

using OperandList = absl::Span<const Tensor* const>;

// Whether kernels compute with it. Any dtype but string can be copied.
bool Computes(DType dtype);

absl::StatusOr<Launch> Prepare(Device& device, const Task& task, const Arithmetic& arithmetic = {});
// A null tensor is a null operand. The workspace comes from `scratch`.
absl::Status Enqueue(const Launch& launch, OperandList operands, Scratch& scratch);
// Both at once, for a task without a workspace.
void Enqueue(const Task& task, OperandList operands);

// With any strides, broadcasting to the shape of the output. A null `from` gives zeros.
void EnqueueCopy(const Tensor& from, const Tensor& to);
void EnqueueMap(ScalarFunction function, OperandList inputs, const Tensor& out, float alpha = 0);

// out = a x b, for stacks of matrices of a float dtype whose other axes broadcast. Operands may
// have any strides. The output has contiguous rows, and is not empty.
absl::Status EnqueueProduct(const Tensor& a, const Tensor& b, const Tensor& out,
                            const Arithmetic& arithmetic, Scratch& scratch);

// The widest word, of up to 16 bytes, that divides all of these.
int WidestWord(std::initializer_list<int64_t> byte_counts, OperandList addresses);

}  // namespace graphkit::gpu
