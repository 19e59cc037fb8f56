#include "graphkit/kernels/tensor/format.h"

#include <cmath>
#include <cstring>

#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

constexpr size_t kMaxStringBytes = 120;

template <typename T>
std::string Format(const std::byte* element) {
  if constexpr (std::is_same_v<T, std::string>) {
    const absl::string_view text = *reinterpret_cast<const std::string*>(element);
    if (text.size() <= kMaxStringBytes) return Quote(text);
    return Cat(Quote(text.substr(0, kMaxStringBytes)), "... (", Plural(std::ssize(text), "byte"),
               ")");
  } else {
    T x;
    std::memcpy(static_cast<void*>(&x), element, sizeof(T));
    if constexpr (std::is_same_v<T, bool>) {
      return x ? "true" : "false";
    } else if constexpr (Complex<T>) {
      return Cat(FormatNumber(x.real()), std::signbit(x.imag()) ? "" : "+", FormatNumber(x.imag()),
                 "j");
    } else if constexpr (Half<T>) {
      return FormatNumber(static_cast<float>(x));
    } else if constexpr (std::is_floating_point_v<T>) {
      return FormatNumber(x);
    } else {
      return std::to_string(x);
    }
  }
}

}  // namespace

std::string FormatElement(const Tensor& tensor, int64_t offset) {
  GRAPHKIT_CHECK(offset >= 0 && offset < tensor.size());
  const Dims index = tensor.shape().IndexOf(offset);
  const std::byte* element = tensor.bytes();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    element += index[axis] * tensor.strides()[axis] * SizeOf(tensor.dtype());
  }
  Complex128 fetched;
  if (Device* device = tensor.device()) {
    device->Download(&fetched, element, SizeOf(tensor.dtype()));
    if (!device->TakeError().ok()) return "?";
    element = reinterpret_cast<const std::byte*>(&fetched);
  }
  std::string text;
  const absl::Status status = Dispatch<AllTypes>(StorageType(tensor.dtype()),
                                                 [&]<typename T>() { text = Format<T>(element); });
  GRAPHKIT_CHECK(status.ok());
  return text;
}

std::string FormatValues(const Tensor& tensor, int64_t max_elements) {
  if (IsHandle(tensor.dtype())) return Cat("<", tensor.dtype(), ">");
  if (tensor.rank() == 0) return FormatElement(tensor, 0);
  std::string text = "{";
  for (int64_t i = 0; i < std::min(tensor.size(), max_elements); ++i) {
    text += Cat(i > 0 ? ", " : "", FormatElement(tensor, i));
  }
  return text + (tensor.size() > max_elements ? ", ...}" : "}");
}

std::string ToString(const Tensor& tensor) {
  if (tensor.is_null()) return "null";
  if (IsHandle(tensor.dtype()) || !tensor.has_data()) return ToString(tensor.spec());
  return Cat(tensor.spec(), " ", FormatValues(tensor),
             tensor.device() != nullptr ? " on " + DeviceName(tensor.device()) : "");
}

}  // namespace graphkit
