#include "graphkit/graph/formats/tensorflow/op_signatures.h"

#include <limits>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/signature_table.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

// op_signatures.pbtxt, encoded by the build.
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr char kEncodedTable[] =
#include "tensorflow_signatures.inc"
    ;

// How many tensors an argument stands for, or -1 if the attr that says so is absent.
int64_t TensorCount(const proto::OpDef& signature, const proto::OpDef::ArgDef& arg,
                    const Node& node) {
  const std::string& name = arg.number_attr().empty() ? arg.type_list_attr() : arg.number_attr();
  if (name.empty()) return 1;
  proto::AttrValue value;
  for (const auto& declared : signature.attr()) {
    if (declared.name() == name) value = declared.default_value();
  }
  if (const Attr* attr = node.FindAttr(name)) value = ParseAttr(attr->encoded).value_or(value);
  if (value.has_list()) return value.list().type_size();
  return value.value_case() == proto::AttrValue::kI ? value.i() : -1;
}

}  // namespace

const proto::OpDef* FindBuiltinSignature(absl::string_view op) {
  static SignatureTable& table = *new SignatureTable({kEncodedTable, sizeof(kEncodedTable) - 1});
  return table.Find(op);
}

std::optional<int32_t> OutputPort(const proto::OpDef& signature, const Node& node,
                                  absl::string_view name, int32_t index) {
  int64_t port = index;
  for (const auto& arg : signature.output_arg()) {
    if (arg.name() == name) return port;
    const int64_t count = TensorCount(signature, arg, node);
    if (count < 0 || count > std::numeric_limits<int32_t>::max() - port) break;
    port += count;
  }
  return std::nullopt;
}

}  // namespace graphkit
