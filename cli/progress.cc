#include "graphkit/cli/progress.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "graphkit/kernels/base/text.h"

namespace graphkit::cli {
namespace {

using Clock = std::chrono::steady_clock;

class Line {
 public:
  // Null if there is no terminal.
  static Line* Get() {
    if (isatty(STDERR_FILENO) == 0) return nullptr;
    static Line line;
    return &line;
  }

  void Set(absl::string_view stage) {
    const std::lock_guard lock(mutex_);
    // A line that wrapped could not be erased.
    stage_ = Printable(stage.substr(0, 56));
    if (stage_.empty() && std::exchange(is_shown_, false)) std::fputs(kErase, stderr);
  }

 private:
  static constexpr const char* kErase = "\r\x1b[K";

  void Tick(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, stop, std::chrono::milliseconds(200),
                           [&] { return stop.stop_requested(); })) {
      const auto seconds =
          std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_).count();
      if (seconds == 0 || stage_.empty()) continue;
      std::fputs(Cat(kErase, "graphdiff: ", stage_, " (", seconds, " s)").c_str(), stderr);
      is_shown_ = true;
    }
  }

  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::string stage_;
  bool is_shown_ = false;
  std::jthread ticker_{[this](const std::stop_token& stop) { Tick(stop); }};
};

}  // namespace

void ShowProgress(absl::string_view stage) {
  if (Line* line = Line::Get()) line->Set(stage);
}

void HideProgress() { ShowProgress(""); }

}  // namespace graphkit::cli
