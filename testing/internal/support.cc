#include "graphkit/testing/internal/support.h"

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "gtest/gtest-spi.h"

namespace graphkit::test {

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
  const Tensor dense = Must(value.ContiguousOn(nullptr));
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

std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "no error" : std::string(status.message());
}

std::string FailuresIn(const std::function<void()>& code) {
  using Reporter = ::testing::ScopedFakeTestPartResultReporter;
  ::testing::TestPartResultArray results;
  {
    const Reporter reporter(Reporter::INTERCEPT_ALL_THREADS, &results);
    code();
  }
  std::string messages;
  for (int i = 0; i < results.size(); ++i) {
    // Later versions of GoogleTest end a message with a newline.
    absl::StrAppend(&messages, absl::StripSuffix(results.GetTestPartResult(i).message(), "\n"));
  }
  return messages;
}

}  // namespace graphkit::test
