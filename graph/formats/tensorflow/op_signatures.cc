#include "graphkit/graph/formats/tensorflow/op_signatures.h"

#include <limits>
#include <mutex>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

// op_signatures.pbtxt, encoded by the build.
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr char kEncodedTable[] =
#include "op_signatures.inc"
    ;

// A model uses a few dozen of the ops, so each is parsed when it is first asked for.
class Table {
 public:
  Table() {
    WireReader reader({kEncodedTable, sizeof(kEncodedTable) - 1});
    while (const WireField* op = reader.Next()) {
      entries_[PeekField(op->payload, proto::OpDef::kNameFieldNumber).value_or("")].encoded =
          op->payload;
    }
  }

  const proto::OpDef* Find(absl::string_view op) {
    const auto found = entries_.find(op);
    if (found == entries_.end()) return nullptr;
    Entry& entry = found->second;
    const std::lock_guard lock(mutex_);
    if (entry.parsed == nullptr) {
      entry.parsed = std::make_unique<proto::OpDef>();
      GRAPHKIT_CHECK(ParseBinary(entry.encoded, *entry.parsed));
    }
    return entry.parsed.get();
  }

 private:
  struct Entry {
    absl::string_view encoded;
    std::unique_ptr<proto::OpDef> parsed;
  };

  absl::flat_hash_map<absl::string_view, Entry> entries_;
  std::mutex mutex_;
};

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
  static Table& table = *new Table;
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
