// The indexed form of a graph or a function body, shared by the diff, the passes and the executor.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "graphkit/kernels/base/bytes.h"
#include "graphkit/kernels/base/status.h"

namespace graphkit {

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

// One output of a node.
struct Endpoint {
  NodeId node = kNoNode;
  int32_t port = 0;

  friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
  template <typename H>
  friend H AbslHashValue(H state, Endpoint endpoint) {
    return H::combine(std::move(state), endpoint.node, endpoint.port);
  }
};

struct Attr {
  absl::string_view name;
  absl::string_view encoded;  // An AttrValue in wire format, for DecodeAttr() in attr_data.h.
  // ONNX and TensorFlow Lite store a tensor's elements apart from its dtype and shape, which are
  // then all that `encoded` holds. The functions in attr.h that take an Attr put them together.
  absl::string_view elements;
};

// All views in a Node point into memory that its Graph keeps alive, usually the mapped file.
struct Node {
  enum class Role : uint8_t {
    kOp,             // A NodeDef.
    kMissing,        // Named as an input but not defined, as in a fragment of a graph.
    kArgument,       // A function's; its op is "_Arg", with the attrs `index` and `T`.
    kResult,         // A function's; its op is "_Retval", with the same attrs and one input.
    kControlResult,  // A function's; its op is "_ControlRetval", with one control input.
  };

  // Null if the node does not spell the attr out.
  const Attr* FindAttr(absl::string_view attr_name) const;

  absl::string_view name;
  absl::string_view op;
  absl::string_view device;
  absl::InlinedVector<Endpoint, 2> inputs;
  absl::InlinedVector<NodeId, 4> controls;  // In the file's order, with its repeats.
  absl::Span<const Attr> attrs;             // Sorted by name.
  absl::string_view other_fields;           // Encoded: all that is not above, bar debug info.
  Role role = Role::kOp;
};

inline bool IsPlaceholder(const Node& node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2";
}

// `node "fc1" (MatMul)`, for messages.
std::string Describe(const Node& node);

// Nodes with dense integer ids. Cycles are legal. A copy shares the memory behind the views.
class Graph {
 public:
  // Includes the nodes that are not NodeDefs.
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  absl::Span<const Node> nodes() const { return nodes_; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  // A node's name must be changed only through Rename().
  Node& node(NodeId id) { return nodes_[id]; }

  // kNoNode if there is none. A function's results have names of their own, and are not found.
  NodeId Find(absl::string_view name) const;
  // The same for many names, and for a large graph several times faster.
  std::vector<NodeId> FindAll(absl::Span<const absl::string_view> names) const;
  // Resolves a tensor's own name, or else "x" or "x:1" for a node's output. The error suggests near
  // names.
  absl::StatusOr<Endpoint> FindTensor(absl::string_view name) const;
  // The same, with kNoNode in place of an error.
  Endpoint LocateTensor(absl::string_view name) const;
  // Its own name. Without one, "x:1"; or "x" for port 0, if `terse`.
  std::string TensorName(Endpoint endpoint, bool terse = false) const;

  // In ONNX and TensorFlow Lite a tensor has a name of its own, apart from its node's.
  using TensorNames = std::vector<std::pair<Endpoint, absl::string_view>>;
  // Sorted by tensor.
  const TensorNames& own_names() const;
  // Those of one node's outputs.
  absl::Span<const TensorNames::value_type> OwnNamesOf(NodeId id) const;
  // Replaces them all. A tensor may have several, and the first is the one that is shown.
  void SetOwnNames(TensorNames names);

  // If the name is taken, Find() goes on returning its first holder.
  NodeId Add(Node node);
  // `name` must be free.
  void Rename(NodeId id, std::string name);
  // Gives an empty graph its nodes. Returns the first whose name is taken, or kNoNode.
  NodeId Assign(std::vector<Node> nodes);

  // Ties memory that nodes point into to the life of this graph and its copies.
  void Retain(std::shared_ptr<const void> owner);
  absl::string_view Retain(std::string text);
  // `view`, which a node of this graph holds, with a share in its memory.
  Bytes Share(absl::string_view view) const { return {.view = view, .owner = owners_}; }

  // A function body refers to outputs by name ("values:0"). Where the op's signature is unknown, so
  // is the position, and the port is a negative number that stands for the name.
  int32_t AddNamedPort(absl::string_view name);
  std::string PortName(int32_t port) const;

 private:
  // Open addressing, and not a library's map, so that FindAll() can prefetch each step of a lookup.
  struct Slot {
    uint32_t hash = 0;
    NodeId node = kNoNode;
  };
  struct OwnNames {
    TensorNames sorted;
    absl::flat_hash_map<absl::string_view, Endpoint> by_name;
  };
  NodeId IndexNames(NodeId first);
  size_t Probe(absl::string_view name, uint32_t hash) const;

  std::vector<Node> nodes_;
  std::vector<Slot> slots_ = std::vector<Slot>(1);  // A power of two, and at most half full.
  size_t stale_slots_ = 0;                          // Those of names that were given up.
  std::vector<absl::string_view> port_names_;
  std::shared_ptr<const OwnNames> own_names_;  // Null for TensorFlow.
  // Replaced, never changed, while anything else shares it.
  std::shared_ptr<std::vector<std::shared_ptr<const void>>> owners_;
};

// Has no NodeDef: the place of a node that was removed, or of one that was never defined.
inline bool IsMissing(const Node& node) { return node.role == Node::Role::kMissing; }

// Splits "x:1" into "x" and 1. Without a port, the port is 0.
std::pair<absl::string_view, int32_t> SplitTensorName(absl::string_view name);

}  // namespace graphkit
