#include "graphkit/graph/ops/core/strings.h"

#include "graphkit/kernels/tensor/memory.h"

namespace graphkit {

absl::StatusOr<Tensor> MakeStrings(const Shape& shape,
                                   absl::FunctionRef<absl::Status(int64_t, std::string&)> make) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(DType::kString, shape));
  StringMeter meter;
  for (int64_t i = 0; std::string & text : strings.mutable_data<std::string>()) {
    if (const absl::Status made = make(i, text); !made.ok()) return AtElement(made, shape, i);
    GRAPHKIT_RETURN_IF_ERROR(meter.Count(std::ssize(text)));
    ++i;
  }
  return strings;
}

absl::StatusOr<Tensor> CopyStrings(absl::Span<const absl::string_view> pieces) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(DType::kString, {std::ssize(pieces)}));
  int64_t bytes = 0;
  for (const absl::string_view piece : pieces) bytes += std::ssize(piece);
  GRAPHKIT_RETURN_IF_ERROR(StringMeter().Count(bytes));
  std::string* copy = strings.mutable_data<std::string>().data();
  for (const absl::string_view piece : pieces) copy++->append(piece.data(), piece.size());
  return strings;
}

absl::Status AppendJoined(absl::Span<const absl::string_view> pieces, absl::string_view separator,
                          std::string& joined) {
  int64_t bytes = 0;
  for (const absl::string_view piece : pieces) bytes += std::ssize(piece) + std::ssize(separator);
  if (bytes > kSmallBlock) GRAPHKIT_RETURN_IF_ERROR(StringMeter().Count(bytes));
  for (const absl::string_view& piece : pieces) {
    if (&piece != pieces.data()) joined.append(separator.data(), separator.size());
    joined.append(piece.data(), piece.size());
  }
  return absl::OkStatus();
}

int64_t StringBytesIn(const Tensor& x) {
  if (x.dtype() != DType::kString) return 0;
  int64_t bytes = 0;
  for (const std::string& text : x.data<std::string>()) bytes += std::ssize(text);
  return bytes;
}

absl::StatusOr<Tensor> LengthsOf(const Tensor& strings) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor lengths, Tensor::Allocate(DType::kInt64, strings.shape()));
  std::ranges::transform(strings.data<std::string>(), lengths.mutable_data<int64_t>().begin(),
                         std::ranges::ssize);
  return lengths;
}

absl::StatusOr<Tensor> ChargeStrings(const Tensor& strings) {
  // A short string lies within the tensor itself.
  static const size_t kInPlace = std::string().capacity();
  int64_t bytes = 0;
  for (const std::string& text : strings.data<std::string>())
    bytes += text.size() > kInPlace ? std::ssize(text) : 0;
  if (bytes <= kSmallBlock) return strings;
  GRAPHKIT_ASSIGN_OR_RETURN(std::shared_ptr<void> charge, ChargeMemory(bytes), "strings");
  return Tensor::Borrow(
      DType::kString, strings.shape(), strings.mutable_bytes(),
      std::make_shared<std::pair<Tensor, std::shared_ptr<void>>>(strings, std::move(charge)));
}

absl::Status AtElement(const absl::Status& status, const Shape& shape, int64_t offset) {
  if (status.ok() || shape.rank() == 0) return status;
  return WithContext(status, "element ", FormatDims(shape.IndexOf(offset)));
}

std::string QuoteStart(absl::string_view text) {
  constexpr size_t kShown = 60;
  return Quote(text.substr(0, kShown)) + (text.size() > kShown ? "..." : "");
}

}  // namespace graphkit
