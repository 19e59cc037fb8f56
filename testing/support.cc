#include "graphkit/testing/support.h"

#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::test {

namespace fs = std::filesystem;

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "no error" : std::string(status.message());
}

::testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double rtol,
                                double atol) {
  if (actual.spec() != expected.spec()) {
    return ::testing::AssertionFailure()
           << ToString(actual) << " is not a " << ToString(expected.spec());
  }
  const auto failure = [&](int64_t i) {
    return ::testing::AssertionFailure()
           << "element " << FormatDims(actual.shape().IndexOf(i)) << " is "
           << FormatElement(actual, i) << ", not " << FormatElement(expected, i);
  };
  if (!IsFloat(actual.dtype()) && !IsComplex(actual.dtype())) {
    for (int64_t i = 0; i < actual.size(); ++i) {
      if (FormatElement(actual, i) != FormatElement(expected, i)) return failure(i);
    }
    return ::testing::AssertionSuccess();
  }
  const auto close = [&](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           (std::isfinite(y) && std::abs(x - y) <= atol + rtol * std::abs(y));
  };
  const std::vector<Complex128> x = Must(Cast(actual, DType::kComplex128)).ToVector<Complex128>();
  const std::vector<Complex128> y = Must(Cast(expected, DType::kComplex128)).ToVector<Complex128>();
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (!close(x[i].real(), y[i].real()) || !close(x[i].imag(), y[i].imag())) return failure(i);
  }
  return ::testing::AssertionSuccess();
}

Tensor Random(const Shape& shape, uint64_t seed) {
  return Must(RandomTensor({DType::kFloat32, shape}, seed));
}

std::string OpText(const std::string& name, const std::string& op,
                   const std::vector<std::string>& inputs, const AttrTexts& attrs,
                   const std::string& more_fields) {
  std::string text = Cat("node { name: '", name, "' op: '", op, "' ", more_fields);
  for (const std::string& input : inputs) text += Cat(" input: '", input, "'");
  for (const auto& [key, value] : attrs)
    text += Cat(" attr { key: '", key, "' value { ", value, " } }");
  return text + " }\n";
}

std::string PlaceholderText(const std::string& name, const std::string& dtype) {
  return OpText(name, "Placeholder", {}, {{"dtype", "type: " + dtype}});
}

std::string ConstText(const std::string& name, const Tensor& value) {
  const Tensor dense = Must(value.Contiguous());
  const int dtype = static_cast<int>(value.dtype());
  std::string tensor = Cat("tensor { dtype: ", dtype, " tensor_shape {");
  for (const int64_t size : value.shape().dims()) tensor += Cat(" dim { size: ", size, " }");
  tensor += " }";
  if (value.dtype() == DType::kString) {
    for (const std::string& text : dense.data<std::string>())
      tensor += Cat(" string_val: '", absl::CEscape(text), "'");
  } else {
    tensor += Cat(" tensor_content: '",
                  absl::CEscape({reinterpret_cast<const char*>(dense.bytes()),
                                 static_cast<size_t>(dense.byte_size())}),
                  "'");
  }
  return OpText(name, "Const", {}, {{"dtype", Cat("type: ", dtype)}, {"value", tensor + " }"}});
}

Model ModelOf(const std::string& content) { return Must(Model::Parse(content)); }

TempFolder::TempFolder() {
  std::string pattern = fs::temp_directory_path() / "graphkit-XXXXXX";
  GRAPHKIT_CHECK(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempFolder::Write(const std::string& name, absl::string_view content) const {
  fs::create_directories((path_ / name).parent_path());
  Must(WriteFile(path_ / name, content));
  return path_ / name;
}

fs::path TempFolder::CopyIn(const fs::path& source, const std::string& name) const {
  fs::create_directories((path_ / name).parent_path());
  fs::copy(source, path_ / name,
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  return path_ / name;
}

std::string Contents(const fs::path& path) { return std::string(Must(ReadFile(path)).view); }

}  // namespace graphkit::test
