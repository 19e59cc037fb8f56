#include "graphkit/graph/formats/tflite/frontend.h"

#include "graphkit/graph/formats/native/conventions.h"
#include "graphkit/graph/formats/tflite/read.h"
#include "graphkit/graph/formats/tflite/schema.h"

namespace graphkit {
namespace tflite {
namespace {

class TfLite final : public native::NativeFrontend {
 public:
  bool Recognizes(absl::string_view content) const override {
    return content.size() >= 8 && content.substr(4, 4) == "TFL3";
  }

  const proto::OpDef* FindSignature(absl::string_view op) const override {
    const BuiltinOp* builtin = Schema::Get().FindOp(op);
    return builtin != nullptr ? &builtin->signature : nullptr;
  }

  OpMeaning MeaningOf(absl::string_view op) const override {
    return {.can_be_fed = op == native::kInputOp,
            .must_be_fed = op == native::kInputOp,
            .is_constant = op == kConstantOp,
            .is_variable = op == kVariableOp};
  }

  // A name joins those of all the TensorFlow nodes that were fused, the last of them first.
  std::string PlainName(absl::string_view name) const override {
    return std::string(name.substr(0, name.find(';', 1)));
  }

 private:
  Contents ReadContents(ModelParts& model) const override { return ReadModel(model); }
};

}  // namespace

std::string PrefixOfTensor(const Node& node, int32_t port) {
  if (node.role == Node::Role::kArgument || node.op == native::kInputOp || node.op == kConstantOp ||
      node.op == kVariableOp || node.op == kUnwrittenOp)
    return "";
  return port == 0 ? "output." : Cat("output", port, ".");
}

std::string PrefixOfIntermediate(int64_t index) { return Cat("intermediate", index, "."); }

}  // namespace tflite

const Frontend& TfLiteFrontend() {
  static const Frontend* const frontend = new tflite::TfLite;
  return *frontend;
}

}  // namespace graphkit
