// The first step of lowering: writing a graph of our ops for each of the file's. Errors are thrown.
#pragma once

#include <set>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/model.h"
#include "graphkit/kernels/base/throwing.h"

namespace graphkit::lower {

// By position. One that is absent has kNoNode.
using Wires = std::vector<Endpoint>;
using DTypeList = std::vector<DType>;

class Writer;

// What one format does with its nodes.
class Translator {
 public:
  virtual ~Translator() = default;

  // Begins the names of the format's ops: "onnx::".
  virtual absl::string_view prefix() const = 0;
  // The shapes that an input can be fed.
  virtual Shape Accepted(const Shape& declared) const { return declared; }
  // The outputs of a node of `graph` that is not an input. What it throws is the reason why the
  // node cannot run.
  virtual Wires Translate(Writer& out, const Graph& graph, const Node& node, Wires inputs) = 0;
  // May change the values of the main graph's tensors, by node, before they get their names.
  virtual void FinishMain(Writer& /*out*/, std::vector<Wires>& /*values*/) {}
};

// What the graphs of one lowered model share.
struct Library {
  Model native;
  Translator& translator;
  std::vector<Function> functions;
  std::set<std::string> function_names;
  int64_t nodes = 0;
  std::vector<const Graph*> open;  // Those that are being translated, from the outermost in.
};

// Writes the main graph or one function. All the nodes that stand for one of the file's have its
// name.
class Writer {
 public:
  static Graph WriteMain(Library& library);

  // kInvalid if it cannot be told.
  DType dtype(Endpoint wire) const;
  DTypeList dtypes(const Wires& wires) const;
  Node& node(NodeId id) { return out_.graph().node(id); }

  // One of TensorFlow's ops. `kept` are attrs of the file's node, which are not copied.
  Wires AddAll(absl::string_view op, const Wires& inputs, const AttrList& attrs = {},
               absl::Span<const Attr> kept = {});
  Endpoint Add(absl::string_view op, const Wires& inputs, const AttrList& attrs = {}) {
    return AddAll(op, inputs, attrs).at(0);
  }
  Endpoint Constant(const Tensor& value);
  // The tensor in the node's attr `value`.
  Endpoint StoredConstant(const Graph& graph, const Node& node);
  // One of the format's own ops, by its name there.
  Wires AddNative(absl::string_view op, const Wires& inputs, int64_t outputs, AttrList attrs = {},
                  absl::Span<const Attr> kept = {});

  // Translates the nodes of a subgraph into this graph, and gives its results. Their names begin
  // with `scope`.
  Wires Inline(const Graph& body, const Wires& arguments, absl::string_view scope = "");

  struct Written {
    FunctionName name;
    DTypeList results;
  };
  // A function whose results `write` makes from its arguments.
  Written AddFunction(absl::string_view name, const DTypeList& arguments,
                      absl::FunctionRef<Wires(Writer&, const Wires&)> write);

 private:
  Writer(Library& library, absl::string_view name);

  std::vector<Wires> Walk(const Graph& graph, const Wires& arguments, absl::string_view scope);
  Wires TranslateNode(const Graph& graph, const Node& node, const Wires& inputs);
  NodeId AddNode(absl::string_view op, const Wires& inputs, const AttrList& attrs,
                 absl::Span<const Attr> kept);

  Library& library_;
  native::Assembler out_;
  std::vector<DTypeList> dtypes_;  // By node.
  absl::string_view name_;
  // What the nodes that are being written must wait for.
  std::vector<NodeId> awaited_;
};

// Elements of 2 or 4 bits, each in a byte of its own. Null if the node holds no such tensor.
Tensor UnpackedValue(const Graph& graph, const Node& node);

// The attr of a node. It is an error if that is absent or of another kind.
template <typename T>
T RequiredAttr(const Graph& graph, const Node& node, absl::string_view name) {
  std::optional<T> value = AttrAs<T>(graph, node, name);
  if (!value) Reject("attr ", Quote(name), " is missing or of the wrong kind");
  return *std::move(value);
}

}  // namespace graphkit::lower
