#include "graphkit/graph/formats/onnx/frontend.h"

#include "graphkit/graph/formats/native/conventions.h"
#include "graphkit/graph/formats/onnx/read.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/signature_table.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace onnx {
namespace {

// op_signatures.pbtxt, encoded by the build.
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr char kEncodedTable[] =
#include "onnx_signatures.inc"
    ;

class Onnx final : public native::NativeFrontend {
 public:
  // There is no magic number. But of TensorFlow's messages only a MetaGraphDef has a field 7, and
  // it has neither a number in field 1 nor a field 8.
  bool Recognizes(absl::string_view content) const override {
    constexpr int kIrVersion = 1;
    constexpr int kGraph = 7;
    constexpr int kOpset = 8;
    bool has_version = false;
    bool has_graph = false;
    WireReader reader(content.substr(0, kMaxMessageBytes));
    while (const WireField* field = reader.Next()) {
      if (field->IsDelimited(kIrVersion)) return false;
      has_version |= field->number == kIrVersion || field->IsDelimited(kOpset);
      has_graph |= field->IsDelimited(kGraph);
    }
    return has_version && (has_graph || reader.last().IsDelimited(kGraph));
  }

  // A signature depends on the opset, so each model declares those of its ops.
  const proto::OpDef* FindSignature(absl::string_view /*op*/) const override { return nullptr; }

  OpMeaning MeaningOf(absl::string_view op) const override {
    return {.can_be_fed = op == native::kInputOp,
            .must_be_fed = op == native::kInputOp,
            .is_constant = op == kInitializerOp || op == "Constant",
            .forwards_weights = op == "Identity",
            .is_identity = op == "Identity"};
  }

 private:
  Contents ReadContents(ModelParts& model) const override { return ReadModel(model); }
};

}  // namespace

const proto::OpDef* FindSignature(absl::string_view domain, absl::string_view op, int64_t opset) {
  static SignatureTable& table = *new SignatureTable({kEncodedTable, sizeof(kEncodedTable) - 1});
  if (op.find("::") != absl::string_view::npos) return nullptr;
  const std::string name = domain == kStandardDomain ? std::string(op) : Cat(domain, "::", op);
  for (int64_t version = std::min(opset, kNewestOpset); version > 0; --version) {
    if (const proto::OpDef* signature = table.Find(Cat(name, "-", version))) return signature;
  }
  return nullptr;
}

int64_t OpsetOf(const proto::MetaGraphDef& header, absl::string_view domain) {
  const auto found = header.collection_def().find(Cat(native::kOpsetPrefix, domain));
  return found != header.collection_def().end() ? found->second.int64_list().value(0) : 0;
}

}  // namespace onnx

const Frontend& OnnxFrontend() {
  static const Frontend* const frontend = new onnx::Onnx;
  return *frontend;
}

}  // namespace graphkit
