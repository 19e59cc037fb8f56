// Helpers for graphkit's own tests, which run in the root of the source tree.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "graphkit/graph/model/model.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {

inline void PrintTo(const Tensor& tensor, std::ostream* out) { *out << ToString(tensor); }
inline void PrintTo(const Shape& shape, std::ostream* out) { *out << ToString(shape); }

}  // namespace graphkit

namespace graphkit::test {

// These throw for an error, which fails the test with its message.
void Must(const absl::Status& status);
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// The message of an error, or "no error".
std::string ErrorOf(const absl::Status& status);
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorOf(result.status());
}

// Dtype and shape must match. A float passes if |actual - expected| <= atol + rtol * |expected|,
// and NaN equals NaN. Everything else is exact.
::testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double rtol = 0,
                                double atol = 0);

// float32 values in [-1, 1).
Tensor Random(const Shape& shape, uint64_t seed);

// Graphs as text: PlaceholderText("x") + OpText("y", "Elu", {"x"}, {{"T", "type: DT_FLOAT"}}).
using AttrTexts = std::map<std::string, std::string>;
std::string OpText(const std::string& name, const std::string& op,
                   const std::vector<std::string>& inputs = {}, const AttrTexts& attrs = {},
                   const std::string& more_fields = "");
std::string PlaceholderText(const std::string& name, const std::string& dtype = "DT_FLOAT");
std::string ConstText(const std::string& name, const Tensor& value);
Model ModelOf(const std::string& content);

// A new folder that lasts as long as the object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  // Both make the folders on the way, and return the full path.
  std::filesystem::path Write(const std::string& name, absl::string_view content) const;
  std::filesystem::path CopyIn(const std::filesystem::path& source, const std::string& name) const;

 private:
  std::filesystem::path path_;
};

std::string Contents(const std::filesystem::path& path);

}  // namespace graphkit::test
