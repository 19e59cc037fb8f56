#include "graphkit/python/core/arrays.h"

#include "dlpack/dlpack.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dlpack.h"

namespace graphkit::python {
namespace {

nb::module_ Helpers() { return nb::module_::import_("graphkit._arrays"); }

absl::StatusOr<Tensor> ViewOf(const nb::ndarray<nb::ro>& array) {
  DLManagedTensor described = {
      .dl_tensor = {.data = const_cast<void*>(array.data()),
                    .device = {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
                    .ndim = static_cast<int>(array.ndim()),
                    .dtype = {array.dtype().code, array.dtype().bits, array.dtype().lanes},
                    .shape = const_cast<int64_t*>(array.shape_ptr()),
                    .strides = const_cast<int64_t*>(array.stride_ptr())}};
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor view, FromDLPack(&described));
  if (view.size() == 0) return view;
  return Tensor::Borrow(view.dtype(), view.shape(), view.mutable_bytes(), {}, view.device())
      .Restride(view.shape(), view.strides())
      .ReadOnly();
}

// `strings` is a shape and a list of bytes.
absl::StatusOr<Tensor> StringsOf(const nb::tuple& strings) {
  const auto sizes = nb::cast<std::vector<int64_t>>(strings[0]);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor tensor,
                            Tensor::Allocate(DType::kString, Dims(sizes.begin(), sizes.end())));
  const auto items = nb::cast<nb::list>(strings[1]);
  for (size_t i = 0; std::string & text : tensor.mutable_data<std::string>()) {
    const auto bytes = nb::cast<nb::bytes>(items[i++]);
    text.assign(bytes.c_str(), bytes.size());
  }
  return tensor;
}

}  // namespace

Tensor Lender::Lend(nb::handle value, absl::string_view name, DType wanted) {
  const auto named = [&](absl::StatusOr<Tensor> tensor) {
    if (!tensor.ok()) OrRaise(WithContext(tensor.status(), Quote(name)));
    return *std::move(tensor);
  };
  // Bytes have the buffer protocol, but stand for a string. PyTorch may have put off a negation.
  nb::ndarray<nb::ro> array;
  const bool is_text = nb::isinstance<nb::bytes>(value) || nb::isinstance<nb::bytearray>(value);
  const auto is_array = [&](nb::handle object) {
    return nb::try_cast(object, array, /*convert=*/false) && array.is_valid();
  };
  if (!is_text && !nb::hasattr(value, "resolve_neg") && is_array(value))
    return named(ViewOf(lent_.emplace_back(std::move(array))));

  const auto plain =
      nb::cast<nb::tuple>(Helpers().attr("to_plain")(value, TextOf(name), ToString(wanted)));
  const auto kind = nb::cast<std::string>(plain[0]);
  if (kind == "strings") return named(StringsOf(nb::cast<nb::tuple>(plain[1])));
  if (!is_array(plain[1]))
    throw nb::type_error(Cat(Quote(name), " must be a dense array that holds its values").c_str());
  const Tensor numbers = named(ViewOf(lent_.emplace_back(std::move(array))));
  return kind == "bfloat16" ? numbers.Bitcast(DType::kBFloat16, numbers.shape()) : numbers;
}

std::map<std::string, Tensor> Lender::Lend(const nb::dict& values) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [key, value] : values) {
    const std::string name = BytesOf(key);
    tensors[name] = Lend(value, name);
  }
  return tensors;
}

nb::object ArrayOf(Tensor tensor, absl::string_view name) {
  const Busy busy;
  if (IsHandle(tensor.dtype()))
    OrRaise(Invalid(Quote(name), " is a ", tensor.dtype(), ", which has no elements"));
  if (tensor.dtype() == DType::kString) {
    nb::list items;
    for (const std::string& text : OrRaise(tensor.Contiguous()).ToVector<std::string>())
      items.append(nb::bytes(text.data(), text.size()));
    const Dims& sizes = tensor.shape().dims();
    return Helpers().attr("from_strings")(std::vector(sizes.begin(), sizes.end()), items);
  }
  if (tensor.dtype() == DType::kBFloat16 && tensor.device() == nullptr)
    tensor = OrRaise(Cast(tensor, DType::kFloat32));
  tensor = OrRaise(tensor.is_read_only() ? tensor.Clone() : tensor.Owned());

  DLManagedTensor* managed = OrRaise(ToDLPack(tensor));
  const nb::capsule owner(managed, [](void* pointer) noexcept {
    auto* done = static_cast<DLManagedTensor*>(pointer);
    done->deleter(done);
  });
  const DLTensor& given = managed->dl_tensor;
  const absl::InlinedVector<size_t, 6> sizes(given.shape, given.shape + given.ndim);
  const auto as = [&]<typename Framework>() -> nb::object {
    const nb::dlpack::dtype dtype = {given.dtype.code, given.dtype.bits, given.dtype.lanes};
    return nb::ndarray<Framework>(given.data, sizes.size(), sizes.data(), owner, given.strides,
                                  dtype, given.device.device_type, given.device.device_id)
        .cast();
  };
  return tensor.device() == nullptr ? as.operator()<nb::numpy>() : as.operator()<nb::array_api>();
}

}  // namespace graphkit::python
