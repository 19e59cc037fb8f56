#include "graphkit/testing/process.h"

#include <execinfo.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <mutex>
#include <set>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/debugging/failure_signal_handler.h"
#include "absl/debugging/stacktrace.h"
#include "absl/debugging/symbolize.h"
#include "graphkit/kernels/device/device.h"

namespace graphkit::test {
namespace {

void ThrowUnless(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

void FlushAll() {
  std::cout.flush();
  std::clog.flush();
  std::fflush(nullptr);
}

int AskForPort() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  ThrowUnless(probe >= 0, "cannot open a socket");
  const absl::Cleanup closer = [&] { close(probe); };
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  ThrowUnless(bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0,
              "cannot bind a port");
  return ntohs(address.sin_port);
}

// Abseil's own follows frame pointers, which optimised code does not keep.
int Unwind(void** frames, int* sizes, int capacity, int /*skipped*/, const void* /*context*/,
           int* dropped) {
  const int count = backtrace(frames, capacity);
  if (sizes != nullptr) std::fill_n(sizes, count, 0);
  if (dropped != nullptr) *dropped = 0;
  return count;
}

}  // namespace

CapturedOutput::CapturedOutput(std::FILE* stream)
    : descriptor_(fileno(stream)), file_(std::tmpfile()), original_(dup(descriptor_)) {
  FlushAll();
  ThrowUnless(file_ != nullptr && original_ >= 0 && dup2(fileno(file_), descriptor_) >= 0,
              "cannot capture the output");
}

CapturedOutput::~CapturedOutput() {
  FlushAll();
  dup2(original_, descriptor_);
  close(original_);
  std::fclose(file_);
}

std::string CapturedOutput::text() const {
  FlushAll();
  std::string text;
  std::array<char, 4096> block;
  for (ssize_t size = 0;
       (size = pread(fileno(file_), block.data(), block.size(), std::ssize(text))) > 0;)
    text.append(block.data(), size);
  return text;
}

internal::MatcherOf<std::function<void()>> Logs(const TextMatcher& text) {
  const auto check = [text](const std::function<void()>& code) {
    const std::string logged = [&] {
      const CapturedOutput captured(stderr);
      code();
      return captured.text();
    }();
    return internal::Verdict{.matches = text.Matches(logged),
                             .why = "which logs " + (logged.empty() ? "nothing" : Quote(logged))};
  };
  return {{.yes = "logs text that " + ::testing::DescribeMatcher<const std::string&>(text),
           .no = "logs text that " + ::testing::DescribeMatcher<const std::string&>(text, true)},
          check,
          Location::current()};
}

int PickUnusedPort() {
  static std::mutex mutex;
  static std::set<int> given;
  const std::lock_guard lock(mutex);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    if (const int port = AskForPort(); given.insert(port).second) return port;
  }
  throw std::runtime_error("every free port has been given out");
}

void InstallStackTraceHandler(const char* program) {
  absl::InitializeSymbolizer(program);
  // The first call loads a library, which a signal handler must not.
  void* frame = nullptr;
  backtrace(&frame, 1);
  absl::SetStackUnwinder(Unwind);
  absl::InstallFailureSignalHandler({});
}

bool IsGpuAvailable() { return FindDevice("gpu").ok(); }

std::string GpuDeviceName() { return IsGpuAvailable() ? "gpu:0" : ""; }

// So does every GPU that the CUDA module is built for.
bool GpuSupportsHalfMatMulAndConv() { return IsGpuAvailable(); }

}  // namespace graphkit::test
