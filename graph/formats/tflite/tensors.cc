#include "graphkit/graph/formats/tflite/tensors.h"

#include <algorithm>

#include "graphkit/graph/formats/tflite/frontend.h"
#include "graphkit/graph/formats/tflite/schema.h"

namespace graphkit::tflite {
namespace {

Dims DimsIn(FlatTable& table, int slot) {
  const std::vector<int32_t> numbers = table.Numbers<int32_t>(slot);
  return {numbers.begin(), numbers.end()};
}

// A scalar if there is just one.
template <typename T>
Tensor Parameters(const std::vector<T>& values) {
  return Tensor::Of(values.size() == 1 ? Shape{} : Shape{std::ssize(values)}, values);
}

// A count, the offset of each string and of the end, and then the strings.
std::vector<std::string> DecodeStrings(FlatFile& file, absl::string_view data) {
  file.Charge(data.size());
  const auto word = [&](size_t i) {
    uint32_t number = 0;
    Ensure(i < data.size() / sizeof(number), "its strings are damaged");
    std::memcpy(&number, data.data() + i * sizeof(number), sizeof(number));
    return size_t{number};
  };
  std::vector<std::string> strings;
  for (size_t i = 0; !data.empty() && i < word(0); ++i) {
    Ensure(word(i + 1) <= word(i + 2) && word(i + 2) <= data.size(), "its strings are damaged");
    strings.emplace_back(data.substr(word(i + 1), word(i + 2) - word(i + 1)));
  }
  return strings;
}

class TensorDescriber {
 public:
  TensorDescriber(FlatFile& file, const std::string& prefix, native::Assembler& out, NodeId id)
      : file_(file), prefix_(prefix), out_(out), id_(id) {}

  std::vector<int32_t> Run(FlatTable& tensor, absl::string_view data) {
    const Spec spec = SpecOf(tensor);
    const Shape allocated = DimsIn(tensor, TensorSlots::kShape);
    const bool is_stored = !data.empty() || out_.graph().node(id_).op == kConstantOp;
    if (is_stored) AddValue({spec.dtype, allocated}, data, tensor.Child(TensorSlots::kSparsity));
    if (out_.graph().node(id_).op != kConstantOp) {
      Set("dtype", spec.dtype);
      Set("shape", spec.shape);
      // A size that may change is allocated as 1 at first.
      Dims usual = spec.shape.dims();
      std::ranges::replace(usual, Shape::kUnknownDim, 1);
      if (allocated.dims() != usual) Set("first_shape", allocated);
    }
    if (tensor.Number<uint8_t>(TensorSlots::kIsVariable) != 0 &&
        out_.graph().node(id_).op != kVariableOp)
      Set("is_variable", true);
    AddVariants(tensor.Children(TensorSlots::kVariantTensors));
    std::vector<int32_t> others = AddQuantization(tensor.Child(TensorSlots::kQuantization));
    if (tensor.Number<uint32_t>(TensorSlots::kExternalBuffer) != 0)
      file_.NoteUnknown(Cat(Describe(out_.graph().node(id_)), " has its data in another file"));
    tensor.Finish("a tensor");
    return others;
  }

 private:
  void Set(absl::string_view name, const AttrData& value) {
    out_.Set(id_, Cat(prefix_, name), value);
  }

  void AddValue(Spec spec, absl::string_view data, FlatTable sparsity) {
    if (sparsity.exists()) {
      AddSparsity(spec.shape, sparsity);
      spec.shape = {8 * std::ssize(data) / std::max<int64_t>(native::BitsOf(spec.dtype), 1)};
    }
    native::FileTensor value{.spec = std::move(spec), .elements = {.view = data}};
    if (value.spec.dtype == DType::kString) value.strings = DecodeStrings(file_, data);
    out_.SetTensor(id_, prefix_ + "value", value);
  }

  void AddSparsity(const Shape& dense, FlatTable& sparsity) {
    Set("sparsity.shape", dense);
    Set("sparsity.traversal_order", DimsIn(sparsity, SparsitySlots::kTraversalOrder));
    Set("sparsity.block_map", DimsIn(sparsity, SparsitySlots::kBlockMap));
    for (int level = 0; FlatTable & dim : sparsity.Children(SparsitySlots::kDims)) {
      const std::string name = Cat("sparsity.", level++, ".");
      const int64_t size = dim.Number<int32_t>(SparsitySlots::kDenseSize);
      if (dim.Number<int8_t>(SparsitySlots::kFormat) == 0) {
        Set(name + "size", size);
        for (int slot = SparsitySlots::kSegmentsType; slot <= SparsitySlots::kIndicesType + 1;
             ++slot)
          dim.Skip(slot);
      } else {
        Set(name + "segments", IndicesIn(dim, SparsitySlots::kSegmentsType));
        Set(name + "indices", IndicesIn(dim, SparsitySlots::kIndicesType));
      }
      dim.Finish("a sparse axis");
    }
    sparsity.Finish("a sparse tensor");
  }

  static Tensor IndicesIn(FlatTable& dim, int type_slot) {
    const auto widen = [](const auto& numbers) {
      return Tensor::Of<int32_t>({std::ssize(numbers)}, {numbers.begin(), numbers.end()});
    };
    const auto type = dim.Number<uint8_t>(type_slot);
    FlatTable holder = dim.Child(type_slot + 1);
    Ensure(type >= 1 && type <= 3, "the indices of a sparse axis have no type");
    return type == 1   ? widen(holder.Numbers<int32_t>(0))
           : type == 2 ? widen(holder.Numbers<uint16_t>(0))
                       : widen(holder.Numbers<uint8_t>(0));
  }

  void AddVariants(std::vector<FlatTable> variants) {
    std::vector<std::string> specs;
    for (FlatTable& variant : variants) {
      const Shape shape = DimsIn(variant, VariantSlots::kShape);
      const bool has_rank =
          variant.Number<uint8_t>(VariantSlots::kHasRank) != 0 || shape.rank() > 0;
      specs.push_back(Cat(DTypeOf(variant.Number<uint8_t>(VariantSlots::kType)),
                          has_rank ? shape : Shape::UnknownRank()));
      variant.Finish("a variant");
    }
    if (!specs.empty()) Set("holds", specs);
  }

  std::vector<int32_t> AddQuantization(FlatTable table) {
    using Slots = QuantizationSlots;
    for (const auto& [slot, name] : {std::pair{Slots::kMin, "min"}, {Slots::kMax, "max"}}) {
      if (const auto values = table.Numbers<float>(slot); !values.empty())
        Set(name, Parameters(values));
    }
    const std::vector<float> scales = table.Numbers<float>(Slots::kScale);
    const std::vector<int64_t> zero_points = table.Numbers<int64_t>(Slots::kZeroPoint);
    const int64_t axis = table.Number<int32_t>(Slots::kAxis);
    if (!scales.empty()) Set("scale", Parameters(scales));
    if (!zero_points.empty()) Set("zero_point", Parameters(zero_points));
    if (scales.size() > 1) Set("quantized_dimension", axis);

    std::vector<int32_t> others;
    const auto type = table.Number<uint8_t>(Slots::kDetailsType);
    FlatTable details = table.Child(Slots::kDetails);
    if (type == Slots::kIsCustom) {
      Set("custom_quantization", std::string(details.Text(Slots::kCustom)));
    } else if (type > 0 && type <= Slots::kIsMultiAxis) {
      others = {details.Number<int32_t>(Slots::kScales),
                details.Number<int32_t>(Slots::kZeroPoints)};
      Set("block_size", int64_t{details.Number<int32_t>(Slots::kBlockSize)});
      Set(type == Slots::kIsMultiAxis ? "quantized_dimensions" : "block_shape",
          DimsIn(details, Slots::kBlockAxes));
      Set("block_axis", axis);
    }
    details.Finish("the quantisation of a tensor");
    table.Finish("the quantisation of a tensor");
    return others;
  }

  FlatFile& file_;
  const std::string& prefix_;
  native::Assembler& out_;
  const NodeId id_;
};

}  // namespace

Spec SpecOf(FlatTable& tensor) {
  Dims dims = DimsIn(tensor, TensorSlots::kShapeSignature);
  if (dims.empty()) dims = DimsIn(tensor, TensorSlots::kShape);
  Spec spec = {DTypeOf(tensor.Number<uint8_t>(TensorSlots::kType)), dims};
  Take(spec.shape.ValidateKnownPart());
  if (tensor.Number<uint8_t>(TensorSlots::kHasRank) == 0 && dims.empty())
    spec.shape = Shape::UnknownRank();
  return spec;
}

std::vector<int32_t> DescribeTensor(FlatFile& file, FlatTable& tensor, absl::string_view data,
                                    const std::string& prefix, native::Assembler& out, NodeId id) {
  return TensorDescriber(file, prefix, out, id).Run(tensor, data);
}

}  // namespace graphkit::tflite
