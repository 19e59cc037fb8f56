#pragma once

#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {

// An OpList that the build has embedded. A model uses a few dozen of its ops, so each is parsed
// when it is first asked for. Thread-safe.
class SignatureTable {
 public:
  explicit SignatureTable(absl::string_view encoded);

  // Null if there is no such op.
  const proto::OpDef* Find(absl::string_view op);

 private:
  struct Entry {
    absl::string_view encoded;
    std::unique_ptr<proto::OpDef> parsed;
  };

  absl::flat_hash_map<absl::string_view, Entry> entries_;
  std::mutex mutex_;
};

}  // namespace graphkit
