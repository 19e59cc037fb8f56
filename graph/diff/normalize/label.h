// All that there is to say about one element of a NormalForm, other than its name and its edges.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/diff/normalize/digest.h"
#include "graphkit/graph/formats/op_meaning.h"

namespace graphkit::diff {

// Why a difference does not count.
enum class Noise : uint8_t {
  kNone,
  kEncoding,
  kNodeOrder,
  kTensorEncoding,
  kDefaultAttr,
  kInternalAttr,
  kVersions,
  kProducer,
  kCounters,
  kHostConfig,
  kPlumbing,
  kNames,
  kDevices,
  kControlEdges,
  kChosenAttrs,
  kChosenNodes,
  kChosenVariables,
  kImplied,  // A default that the node does not spell out. Kept only so that reports can show it.
};

// For "ignored: ...".
std::string ToString(Noise noise);

struct Property {
  enum class Type : uint8_t {
    kText,      // Safe to print.
    kAttr,      // An encoded AttrValue that FormatAttr() shows in full.
    kRichAttr,  // One that it does not.
    kTensor,    // An encoded TensorProto.
    kVariable,  // A key in the form's checkpoint.
    kBytes,
  };

  bool counts() const { return noise == Noise::kNone; }

  absl::string_view name;
  Type type = Type::kText;
  absl::string_view value;
  absl::string_view elements;  // Of a tensor that has them apart from its value, as an Attr may.
  Noise noise = Noise::kNone;
  bool is_weight = false;
  Digest digest;        // Of the value.
  Digest shape_digest;  // Of a weight's dtype and shape; else the same as `digest`.
};

enum class Kind : uint8_t {
  // These have names that can change, and that DiffOptions::ignore_names ignores.
  kNode,
  kExternal,  // Named as an input, but not in the graph.
  kFunction,
  kParameter,
  kVariable,
  kVariableObject,
  // These are known by a key, which is their label's `op`.
  kSignature,
  kAsset,
  kMetadata,
  // These are known by what they refer to, or by what refers to them. Their names follow from that.
  kControlResult,
  kAnonymous,
};

inline bool CanBeRenamed(Kind kind) { return kind <= Kind::kVariableObject; }
inline bool HasKey(Kind kind) { return kind >= Kind::kSignature && kind <= Kind::kMetadata; }

struct Label {
  // Sorts the properties and fills in the digests.
  void Seal();
  bool has_weights() const { return content != structure; }
  const Property* Find(absl::string_view name) const;

  Kind kind = Kind::kNode;
  OpMeaning meaning;  // Of a node. They follow from the op, and so are in no digest.
  absl::string_view op;
  std::vector<Property> properties;

  // Of ever less: all that counts; the same without the values of weights; the kind and the op.
  Digest content;
  Digest structure;
  Digest family;
};

// A property that is equal to another only if its bytes are.
Property PlainProperty(absl::string_view name, Property::Type type, absl::string_view value,
                       Noise noise = Noise::kNone);

}  // namespace graphkit::diff
