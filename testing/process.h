// The process that a test runs in: its output, its ports, its crashes and how it was built.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "graphkit/kernels/device/device.h"
#include "graphkit/testing/status_matchers.h"

namespace graphkit::test {

// Takes all that any thread writes to stdout or to stderr, by any means, for as long as it lives.
// GoogleTest reports to stdout, so assert after a capture of that has ended.
class CapturedOutput {
 public:
  explicit CapturedOutput(std::FILE* stream);
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;
  ~CapturedOutput();

  // So far.
  std::string text() const;

 private:
  const int descriptor_;
  std::FILE* const file_;
  const int original_;
};

// Matches a callable by what it writes to stderr, where graphkit's warnings go, and those of most
// logging libraries. gMock calls it a second time to explain a failure.
//
//   EXPECT_THAT([&] { Rewrite(graph); }, Logs(HasSubstr("deprecated")));
internal::MatcherOf<std::function<void()>> Logs(const TextMatcher& text);

// A TCP port that was free on the loopback interface just now, and that no earlier call gave.
int PickUnusedPort();

// Makes a crash print a stack trace. The main() of graphkit::testing_main calls it.
void InstallStackTraceHandler(const char* program);

using graphkit::IsBuiltWithCuda;
constexpr bool IsBuiltWithOneDnn() { return true; }
constexpr bool IsBuiltWithRocm() { return false; }
bool IsGpuAvailable();
// "gpu:0", or "" if there is none.
std::string GpuDeviceName();
bool GpuSupportsHalfMatMulAndConv();

}  // namespace graphkit::test
