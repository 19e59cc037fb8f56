// Unicode, by ICU as in TensorFlow.
#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "graphkit/kernels/base/status.h"

struct UConverter;

namespace graphkit {

// For UTF-8, in no language's own way. Bytes that are not UTF-8 become U+FFFD.
std::string ToLowerCase(const std::string& text);
std::string ToUpperCase(const std::string& text);

// ICU's UScriptCode, or -1 for what is not a code point.
int32_t ScriptOf(int32_t code_point);

// Whether it can be encoded: it is in range, and not a surrogate.
bool IsScalarValue(int32_t code_point);

// `encoding` is "UTF-8", "UTF-16-BE" or "UTF-32-BE". The code points are scalar values.
std::string EncodeText(absl::Span<const int32_t> code_points, absl::string_view encoding);

// Not thread-safe.
class TextDecoder {
 public:
  // Stands for bytes that are not a character.
  static constexpr int32_t kMalformed = -1;

  // By any of the encoding's usual names.
  static absl::StatusOr<TextDecoder> For(const std::string& encoding);

  // Calls visit(code point, offset of its first byte).
  void Decode(absl::string_view text, absl::FunctionRef<void(int32_t, int64_t)> visit);

 private:
  std::shared_ptr<UConverter> converter_;
};

}  // namespace graphkit
