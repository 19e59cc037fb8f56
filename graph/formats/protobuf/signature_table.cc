#include "graphkit/graph/formats/protobuf/signature_table.h"

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"

namespace graphkit {

SignatureTable::SignatureTable(absl::string_view encoded) {
  WireReader reader(encoded);
  while (const WireField* op = reader.Next()) {
    entries_[PeekField(op->payload, proto::OpDef::kNameFieldNumber).value_or("")].encoded =
        op->payload;
  }
}

const proto::OpDef* SignatureTable::Find(absl::string_view op) {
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

}  // namespace graphkit
