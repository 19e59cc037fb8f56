#include "graphkit/graph/formats/onnx/tensors.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/onnx/schema.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostFilledBytes = int64_t{1} << 30;

Shape ShapeOf(const std::vector<int64_t>& dims) {
  Shape shape = Dims(dims.begin(), dims.end());
  Take(shape.Validate());
  return shape;
}

// Each entry holds one element, or one byte of packed ones, in its low bytes.
Bytes Narrow(const std::vector<int64_t>& numbers, DType dtype) {
  const size_t width = std::clamp<size_t>(SizeOf(dtype), 1, sizeof(int64_t));
  std::string bytes(numbers.size() * width, 0);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t number = dtype == DType::kBool ? int64_t{numbers[i] != 0} : numbers[i];
    std::memcpy(&bytes[i * width], &number, width);
  }
  return Bytes::Own(std::move(bytes));
}

Bytes TypedElements(Fields& tensor, DType dtype) {
  using enum DType;
  if (dtype == kFloat32 || dtype == kComplex64) return tensor.Fixed(TensorProto::kFloats, 4);
  if (dtype == kFloat64 || dtype == kComplex128) return tensor.Fixed(TensorProto::kDoubles, 8);
  return Narrow(tensor.Ints(dtype == kInt64                        ? TensorProto::kInt64s
                            : dtype == kUInt32 || dtype == kUInt64 ? TensorProto::kUInt64s
                                                                   : TensorProto::kInt32s),
                dtype);
}

bool IsInside(const fs::path& file, const fs::path& folder) {
  const fs::path way = file.lexically_relative(folder);
  return !way.empty() && *way.begin() != "..";
}

fs::path Canonical(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) Throw(WithContext(FileError(path, error), "its external data cannot be read"));
  return real;
}

// The row-major offset of each entry of a sparse tensor.
std::vector<int64_t> OffsetsOf(const native::FileTensor& indices, int64_t count,
                               const Shape& shape) {
  const bool is_flat = indices.spec.shape == Shape{count};
  Ensure(indices.spec.dtype == DType::kInt64 &&
             (is_flat || indices.spec.shape == Shape{count, shape.rank()}),
         "the indices of ", Plural(count, "value"), " cannot be ", indices.spec);
  const Dims numbers = ToInts(Take(ViewElements(indices.spec, indices.elements)));
  const Dims limits = is_flat ? Dims{shape.num_elements()} : shape.dims();
  std::vector<int64_t> offsets(count, 0);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t limit = limits[i % limits.size()];
    Ensure(numbers[i] >= 0 && numbers[i] < limit, "the index ", numbers[i], " is outside ", shape);
    offsets[i / limits.size()] = offsets[i / limits.size()] * limit + numbers[i];
  }
  return offsets;
}

void ReadTensorType(Fields tensor, ValueType& type) {
  type.spec.dtype = DTypeOf(tensor.Int(TypeProto::kElement));
  if (tensor.Has(TypeProto::kShape)) {
    Fields shape = tensor.Child(TypeProto::kShape);
    Dims dims;
    for (const absl::string_view encoded : shape.Texts(TypeProto::kDims)) {
      Fields dim(encoded);
      dims.push_back(std::max(dim.Int(TypeProto::kDimValue, -1), Shape::kUnknownDim));
      type.axis_names.emplace_back(dim.Text(TypeProto::kDimName));
      dim.Skip({TypeProto::kDimDenotation});
      type.other_fields += dim.Rest();
    }
    type.spec.shape = std::move(dims);
    Take(type.spec.shape.ValidateKnownPart());
    type.other_fields += shape.Rest();
  }
  if (std::ranges::all_of(type.axis_names, &std::string::empty)) type.axis_names.clear();
  type.text = ToString(type.spec);
  type.other_fields += tensor.Rest();
}

}  // namespace

DType DTypeOf(int64_t number) {
  constexpr auto kNames = std::to_array<absl::string_view>({"",
                                                            "float32",
                                                            "uint8",
                                                            "int8",
                                                            "uint16",
                                                            "int16",
                                                            "int32",
                                                            "int64",
                                                            "string",
                                                            "bool",
                                                            "float16",
                                                            "float64",
                                                            "uint32",
                                                            "uint64",
                                                            "complex64",
                                                            "complex128",
                                                            "bfloat16",
                                                            "float8_e4m3fn",
                                                            "float8_e4m3fnuz",
                                                            "float8_e5m2",
                                                            "float8_e5m2fnuz",
                                                            "uint4",
                                                            "int4",
                                                            "",
                                                            "",
                                                            "uint2",
                                                            "int2"});
  if (number == 0) return DType::kInvalid;
  const DType foreign = native::ForeignDType(number);
  return number < std::ssize(kNames) ? ParseDType(kNames[number]).value_or(foreign) : foreign;
}

NamedFileTensor TensorReader::Read(Fields tensor) {
  NamedFileTensor result{.name = tensor.Text(TensorProto::kName)};
  native::FileTensor& value = result.value;
  Within([&] { return Cat("tensor ", Quote(result.name)); },
         [&] {
           value.spec = {DTypeOf(tensor.Int(TensorProto::kDType)),
                         ShapeOf(tensor.Ints(TensorProto::kDims))};
           Ensure(value.spec.dtype != DType::kInvalid, "has no dtype");
           if (value.spec.dtype == DType::kString) {
             for (const absl::string_view text : tensor.Texts(TensorProto::kStrings))
               value.strings.emplace_back(text);
           }
           if (tensor.Int(TensorProto::kLocation) == TensorProto::kIsExternal) {
             Ensure(value.spec.dtype != DType::kString, "strings cannot be external data");
             value.elements = ReadExternal(tensor, value.spec);
           } else if (value.spec.dtype != DType::kString) {
             value.elements = {.view = tensor.Text(TensorProto::kRaw)};
             if (value.elements.view.empty())
               value.elements = TypedElements(tensor, value.spec.dtype);
           }
         });
  tensor.Skip({TensorProto::kDoc, TensorProto::kMetadata, TensorProto::kExternal});
  result.other_fields = tensor.Rest();
  return result;
}

NamedFileTensor TensorReader::ReadSparse(Fields tensor) {
  NamedFileTensor result = Read(tensor.Child(SparseTensorProto::kValues));
  const NamedFileTensor indices = Read(tensor.Child(SparseTensorProto::kIndices));
  Within([&] { return Cat("sparse tensor ", Quote(result.name)); },
         [&] {
           const native::FileTensor values = std::move(result.value);
           const Spec spec = {values.spec.dtype, ShapeOf(tensor.Ints(SparseTensorProto::kDims))};
           const int64_t width = SizeOf(spec.dtype);
           const int64_t count = values.spec.shape.num_elements();
           const bool has_strings = spec.dtype == DType::kString;
           if (width == 0) Refuse("a sparse tensor of ", spec.dtype);
           Ensure(has_strings ? std::ssize(values.strings) == count
                              : std::ssize(values.elements.view) == count * width,
                  "its values do not fill a ", values.spec);
           filled_bytes_ = AddSizes(filled_bytes_, spec.shape.num_elements() * width);
           Ensure(filled_bytes_ <= kMostFilledBytes,
                  "with their zeros, sparse tensors may take up to ",
                  FormatBytes(kMostFilledBytes));

           const std::vector<int64_t> offsets = OffsetsOf(indices.value, count, spec.shape);
           result.value = {.spec = spec};
           result.value.strings.resize(has_strings ? spec.shape.num_elements() : 0);
           std::string dense(has_strings ? 0 : spec.shape.num_elements() * width, 0);
           for (int64_t i = 0; i < count; ++i) {
             if (has_strings) {
               result.value.strings[offsets[i]] = values.strings[i];
             } else {
               values.elements.view.copy(&dense[offsets[i] * width], width, i * width);
             }
           }
           result.value.elements = Bytes::Own(std::move(dense));
         });
  result.other_fields += indices.other_fields + tensor.Rest();
  return result;
}

Bytes TensorReader::ReadExternal(Fields& tensor, const Spec& spec) {
  std::map<absl::string_view, absl::string_view> entries;
  for (const absl::string_view encoded : tensor.Texts(TensorProto::kExternal)) {
    Fields entry(encoded);
    entries[entry.Text(Entry::kKey)] = entry.Text(Entry::kValue);
  }
  const auto number = [&](absl::string_view key, int64_t fallback) {
    int64_t value = fallback;
    Ensure(!entries.contains(key) || (absl::SimpleAtoi(entries[key], &value) && value >= 0), "the ",
           key, " of its external data is not a size");
    return value;
  };
  const Bytes& file = Open(entries["location"]);
  const int64_t size = std::ssize(file.view);
  const int64_t offset = number("offset", 0);
  const int64_t width = SizeOf(spec.dtype);
  const int64_t length = number("length", width > 0 ? spec.shape.num_elements() * width
                                                    : std::max<int64_t>(size - offset, 0));
  Ensure(offset <= size && length <= size - offset, "its ", Plural(length, "byte"), " at byte ",
         FormatCount(offset), " run past the end of ", Quote(entries["location"]), ", which has ",
         FormatCount(size));
  return {.view = file.view.substr(offset, length), .owner = file.owner};
}

const Bytes& TensorReader::Open(absl::string_view location) {
  Ensure(!location.empty() && location.find('\0') == absl::string_view::npos,
         "its external data has no location");
  Ensure(!model_.empty(), "its data is in ", Quote(location),
         ", so the model must be loaded from its folder");
  const fs::path relative = std::string(location);
  const fs::path folder = model_.has_parent_path() ? model_.parent_path() : ".";
  const fs::path path = folder / relative;
  if (const auto found = files_.find(path); found != files_.end()) return found->second;

  // In a download cache the model and its data are both links into one other folder.
  const bool stays = relative.is_relative() && std::ranges::count(relative, "..") == 0 &&
                     (IsInside(Canonical(path), Canonical(folder)) ||
                      IsInside(Canonical(path), Canonical(model_).parent_path()));
  Ensure(stays, "its external data ", Quote(location), " is outside the model's folder");
  std::error_code ignored;
  Ensure(fs::is_regular_file(path, ignored), "its external data ", Quote(location),
         " is not a file");
  return files_.emplace(path, Take(ReadFile(path))).first->second;
}

std::vector<fs::path> TensorReader::data_files() const {
  std::vector<fs::path> paths;
  paths.reserve(files_.size());
  for (const auto& [path, bytes] : files_) paths.push_back(path);
  return paths;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
ValueType ReadType(Fields type, int depth) {
  Ensure(depth < kMostNesting, "a type is nested over ", kMostNesting, " deep");
  ValueType result;
  if (type.Has(TypeProto::kTensor)) {
    ReadTensorType(type.Child(TypeProto::kTensor), result);
  } else if (type.Has(TypeProto::kSparseTensor)) {
    ReadTensorType(type.Child(TypeProto::kSparseTensor), result);
    result.text = "sparse " + result.text;
    result.spec.dtype = DType::kVariant;
  }
  for (const auto& [number, word] : {std::pair{+TypeProto::kSequence, "sequence"},
                                     {TypeProto::kOptional, "optional"},
                                     {TypeProto::kMap, "map"}}) {
    if (!type.Has(number)) continue;
    Fields outer = type.Child(number);
    const bool is_map = number == TypeProto::kMap;
    const std::string key = is_map ? Cat(DTypeOf(outer.Int(TypeProto::kMapKey)), ", ") : "";
    const ValueType inner =
        ReadType(outer.Child(is_map ? TypeProto::kMapValue : TypeProto::kElement), depth + 1);
    result.spec = {DType::kVariant, Shape::UnknownRank()};
    result.text += Cat(word, "<", key, inner.text, ">");
    result.other_fields += inner.other_fields + outer.Rest();
  }
  type.Skip({TypeProto::kDenotation});
  result.other_fields += type.Rest();
  return result;
}

}  // namespace graphkit::onnx
