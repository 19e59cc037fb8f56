#pragma once

#include <string>

#include "graphkit/graph/diff/normalize/normalize_graph.h"

namespace google::protobuf {
class FieldDescriptor;
class Message;
}  // namespace google::protobuf

namespace graphkit::diff {

// Builds one element that is not a node. Its label is set when the Record goes out of scope.
class Record {
 public:
  // For a kind that has a key, `name` is that key, and `op` is not used.
  Record(GraphElements& graph, Kind kind, std::string name, absl::string_view op = "");
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record();

  ElementId id() const { return id_; }

  // `text` is safe to print.
  void Set(std::string name, std::string text, Noise noise = Noise::kNone);
  void Refer(absl::string_view role, ElementId target);
  // These fall back to the name as text, if there is no such thing.
  void ReferToTensor(const std::string& role, const std::string& tensor);
  void ReferToFunction(const std::string& role, const std::string& function);

  enum class Strings : uint8_t { kAreText, kNameTensors };
  // A property for each leaf of `message`, named by its path, such as "spec.shape.dim[0].size".
  // Unknown fields count, and an Any is looked into.
  void SetFields(const google::protobuf::Message& message, Strings strings = Strings::kAreText,
                 const std::string& prefix = "");

 private:
  void SetField(const google::protobuf::Message& message,
                const google::protobuf::FieldDescriptor& field, int index, Strings strings,
                const std::string& path);
  void SetMessage(const google::protobuf::Message& message, Strings strings,
                  const std::string& path);

  GraphElements& graph_;
  NormalForm& form_;
  Label label_;
  ElementId id_;
};

}  // namespace graphkit::diff
