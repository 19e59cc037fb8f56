// The seam between normalising and a format.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/diff/normalize/label.h"
#include "graphkit/graph/model/meta_graph.h"

namespace graphkit::diff {

class GraphElements;
class NormalForm;
struct Labelled;

using ElementId = int32_t;
inline constexpr ElementId kNoElement = -1;

// What a model has only in order to save and restore itself. It is left out of the form.
struct Plumbing {
  std::vector<bool> nodes;  // Of the top-level graph, by NodeId; empty if there is none.
  std::set<const Function*> functions;
};

// Nodes that together compute one function that people know by name, such as GELU.
struct Idiom {
  std::string name;
  std::vector<ElementId> nodes;  // The first one's name tells the layer.
};

// The elements that hold a lookup table's entries. A text asset has its keys, and no values.
struct Table {
  std::string name;
  ElementId keys = kNoElement;
  ElementId values = kNoElement;
};

// What a format adds to the common rules: the parts that only it has, and the noise that its
// exporters make. The defaults suit a format that has only graphs, signatures and assets, and in
// which every name and attr counts. An object serves one form.
class Dialect {
 public:
  virtual ~Dialect() = default;

  // The steps of filling a form, in order. The four in the middle are for each meta graph.

  // Adds the weights that are stored apart from the graph.
  virtual absl::Status AddVariables(NormalForm& /*form*/) { return absl::OkStatus(); }
  // Looks over the nodes before they are added. Unless `is_whole`, only the graph is compared.
  virtual Plumbing Survey(const GraphElements& /*graph*/, bool /*is_whole*/) { return {}; }
  // Adds what the meaning of the ops depends on, which belongs in every view that has them.
  virtual void AddOpVersions(GraphElements& /*graph*/) const {}
  // Adds what a bare graph has besides its nodes and functions, such as its version.
  virtual void AddGraphHeader(GraphElements& /*graph*/) const {}
  // Adds all else that describes the graph, after its signatures.
  virtual absl::Status AddMetadata(GraphElements& /*graph*/) const { return absl::OkStatus(); }
  virtual void AddModelHeader(NormalForm& /*form*/) const {}

  // Names without the counters that an exporter made up. Nothing if there are none.

  virtual std::optional<std::string> StemOfFunction(absl::string_view /*name*/) const {
    return std::nullopt;
  }
  virtual std::optional<std::string> StemOfNode(absl::string_view /*name*/) const {
    return std::nullopt;
  }
  virtual std::optional<std::string> StemOfParameter(const Node& /*parameter*/) const {
    return std::nullopt;
  }

  // Attrs.

  // Why the attr never counts, if it does not. `op` is empty for a function's attr.
  virtual Noise NoiseOf(absl::string_view /*op*/, absl::string_view /*attr*/) const {
    return Noise::kNone;
  }
  // Whether a difference in the attr deserves a note where it does not count.
  virtual bool IsNoteworthy(absl::string_view /*attr*/) const { return false; }
  // Whether the attr is a string that ends in a function's counter.
  virtual bool HoldsFunctionName(Kind /*holder*/, absl::string_view /*attr*/) const {
    return false;
  }

  // Edits a node's label while that has only the attrs that the node spells out.
  virtual void Refine(const Node& /*node*/, Label& /*label*/, Labelled& /*references*/,
                      NormalForm& /*form*/) const {}
  // Whether Refine() depends on more than the node's op and attrs, so that the label cannot be
  // shared with nodes that are like it.
  virtual bool NeedsOwnLabel(const Node& /*node*/) const { return false; }

  // For reports alone.

  // The scope that names the node's layer. Empty if there is none.
  virtual std::string ScopeOfNode(absl::string_view name) const {
    const size_t slash = name.rfind('/');
    return std::string(name.substr(0, slash == absl::string_view::npos ? 0 : slash));
  }
  // Without the parts that only say how the node is called.
  virtual std::string PlainName(absl::string_view name) const { return std::string(name); }
  // The part that tells apart copies of a layer within one graph, if there are any.
  virtual std::string TraceOfNode(absl::string_view /*name*/) const { return ""; }
  // The layer that the function is the body of, if its name says so.
  virtual std::string LayerOfFunction(absl::string_view /*name*/) const { return ""; }
  virtual internal::Subject UseOfVariable(absl::string_view /*key*/,
                                          absl::string_view /*name*/) const {
    return internal::Subject::kWeight;
  }
  // Whether the attr only repeats the number, dtypes or shapes of other tensors.
  virtual bool DescribesInputs(absl::string_view /*attr*/) const { return false; }
  virtual std::vector<Idiom> FindIdioms(const NormalForm& /*form*/) const { return {}; }
  virtual std::vector<Table> FindTables(const NormalForm& /*form*/) const { return {}; }
};

}  // namespace graphkit::diff
