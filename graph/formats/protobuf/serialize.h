// Messages to and from bytes and text, with the limits and settings that all of graphkit uses.
#pragma once

#include <memory>
#include <string>

#include "graphkit/kernels/base/status.h"

namespace google::protobuf {
class Any;
class Message;
}  // namespace google::protobuf

namespace graphkit {

// Protobuf counts bytes in an int.
inline constexpr int64_t kMaxMessageBytes = (int64_t{1} << 31) - 1;

bool ParseBinary(absl::string_view bytes, google::protobuf::Message& message);

// Equal messages give equal bytes: maps are sorted.
std::string SerializeBinary(const google::protobuf::Message& message);

// The unknown fields of `message` itself, not those of its children.
std::string EncodedUnknownFields(const google::protobuf::Message& message);

// The content of an Any that holds one of TensorFlow's messages; null if ours do not include it.
std::unique_ptr<google::protobuf::Message> UnpackAny(const google::protobuf::Any& any);

// Errors give the line and column. Fields that the schema lacks cannot be kept; they are skipped,
// and the result says where the first one was. It is empty if nothing was skipped.
absl::StatusOr<std::string> ParseText(absl::string_view text, google::protobuf::Message& message);

// Fails if there are unknown fields, which text cannot hold.
absl::StatusOr<std::string> SerializeText(const google::protobuf::Message& message);

}  // namespace graphkit
