// Strings own memory outside their tensor, and a small input can ask for a great deal of it. These
// helpers keep it within the memory budget.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/tensor/memory_budget.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Counts the bytes of the strings that one call makes.
class StringMeter {
 public:
  // Fails once the total would pass the budget. Ask before making a string that may be long.
  absl::Status Count(int64_t bytes) {
    total_ = AddSizes(total_, bytes);
    return total_ <= room_ ? absl::OkStatus() : WithContext(ExpectRoomFor(total_), "strings");
  }

 private:
  const int64_t room_ = MemoryLeft();
  int64_t total_ = 0;
};

// A tensor whose elements are what make(offset, element) leaves in them. Errors name the element.
absl::StatusOr<Tensor> MakeStrings(const Shape& shape,
                                   absl::FunctionRef<absl::Status(int64_t, std::string&)> make);

// A vector of copies.
absl::StatusOr<Tensor> CopyStrings(absl::Span<const absl::string_view> pieces);

// Appends the pieces with `separator` between them, if there is room.
absl::Status AppendJoined(absl::Span<const absl::string_view> pieces, absl::string_view separator,
                          std::string& joined);

// Of all its strings together, or 0 for a tensor of numbers.
int64_t StringBytesIn(const Tensor& x);
inline absl::Status ExpectRoomToRepeat(const Tensor& x, int64_t times) {
  return StringMeter().Count(MultiplySizes(StringBytesIn(x), times));
}

// The length of each string, as int64.
absl::StatusOr<Tensor> LengthsOf(const Tensor& strings);

// The same strings, whose bytes count towards the budget for as long as the result lives.
absl::StatusOr<Tensor> ChargeStrings(const Tensor& strings);

// Adds "element [1,2]" to an error, unless the tensor is a scalar.
absl::Status AtElement(const absl::Status& status, const Shape& shape, int64_t offset);

// Quote(), of no more than the start of a long text.
std::string QuoteStart(absl::string_view text);

}  // namespace graphkit
