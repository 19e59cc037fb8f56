// Reading ONNX's tensors and types. Errors are thrown.
#pragma once

#include <filesystem>
#include <map>

#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/formats/protobuf/fields.h"

namespace graphkit::onnx {

struct NamedFileTensor {
  absl::string_view name;
  native::FileTensor value;
  std::string other_fields;
};

class TensorReader {
 public:
  // `model` is the file that external data lies beside. It is empty if there is no such file.
  explicit TensorReader(std::filesystem::path model) : model_(std::move(model)) {}

  // From a TensorProto.
  NamedFileTensor Read(Fields tensor);
  // From a SparseTensorProto, with the zeros filled in.
  NamedFileTensor ReadSparse(Fields tensor);

  std::vector<std::filesystem::path> data_files() const;

 private:
  Bytes ReadExternal(Fields& tensor, const Spec& spec);
  const Bytes& Open(absl::string_view location);

  std::filesystem::path model_;
  std::map<std::filesystem::path, Bytes> files_;
  int64_t filled_bytes_ = 0;
};

struct ValueType {
  Spec spec = {.shape = Shape::UnknownRank()};  // The dtype is kVariant if it is no plain tensor.
  std::vector<std::string> axis_names;          // Empty if no axis has one.
  std::string text;                             // "sequence<float32[?,3]>"
  std::string other_fields;
};

// From a TypeProto.
ValueType ReadType(Fields type, int depth = 0);

}  // namespace graphkit::onnx
