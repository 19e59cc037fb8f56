#include "graphkit/python/core/calls.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace graphkit::python {
namespace {

std::atomic<bool> is_interrupted;
std::atomic<bool> is_exiting;
struct sigaction pythons_action;

// The GIL guards these.
nb::handle ctrl_c_raises_here;  // A function.
bool is_watching = false;
int working = 0;  // Calls of WithoutGil(), in all threads.
std::thread::id exiting_thread;

thread_local int working_here = 0;

// Python's own handler only notes the signal, for when it next has the GIL.
class InterruptWatch {
 public:
  InterruptWatch() {
    if (is_watching || !nb::cast<bool>(ctrl_c_raises_here())) return;
    sigaction(SIGINT, nullptr, &pythons_action);
    if (pythons_action.sa_handler == SIG_DFL || pythons_action.sa_handler == SIG_IGN ||
        (pythons_action.sa_flags & SA_SIGINFO) != 0)
      return;  // Another library has taken it over.
    is_watching = is_on_ = true;
    is_interrupted = false;
    struct sigaction action = pythons_action;
    action.sa_handler = [](int number) {
      is_interrupted = true;
      pythons_action.sa_handler(number);
    };
    sigaction(SIGINT, &action, nullptr);
  }
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch() {
    if (!is_on_) return;
    sigaction(SIGINT, &pythons_action, nullptr);
    is_watching = false;
  }

  bool is_on() const { return is_on_; }

 private:
  bool is_on_ = false;
};

// Python ends a daemon thread that asks for the GIL after it has shut down, by unwinding its stack,
// which would abort the process. So at exit all work is cancelled and waited for, and such a thread
// sleeps from then on.
void EndAllWork() {
  is_exiting = true;
  exiting_thread = std::this_thread::get_id();
  while (working > 0) {
    const nb::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void SleepIfExiting() {
  if (!is_exiting || std::this_thread::get_id() == exiting_thread) return;
  working -= std::exchange(working_here, 0);
  PyEval_SaveThread();
  while (true) pause();
}

}  // namespace

void OrRaise(const absl::Status& status) {
  if (status.ok()) return;
  const nb::object error =
      nb::module_::import_("graphkit.errors")
          .attr("_from_status")(absl::StatusCodeToString(status.code()), TextOf(status.message()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

nb::str TextOf(absl::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

std::string BytesOf(nb::handle text) {
  if (std::string plain; nb::try_cast(text, plain)) return plain;
  if (!nb::isinstance<nb::str>(text))
    throw nb::type_error(Cat("a name must be a str, not ", nb::repr(text).c_str()).c_str());
  const auto bytes = nb::cast<nb::bytes>(text.attr("encode")("utf-8", "surrogateescape"));
  return {bytes.c_str(), bytes.size()};
}

std::optional<std::chrono::steady_clock::time_point> DeadlineAfter(std::optional<double> seconds) {
  constexpr double kCentury = 3e9;
  if (seconds && !(*seconds > 0)) OrRaise(Invalid("the timeout must be positive"));
  if (!seconds || *seconds > kCentury) return std::nullopt;
  return std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(
                                                std::chrono::duration<double>(*seconds));
}

void WithoutGil(absl::FunctionRef<void(Cancel)> work) {
  SleepIfExiting();
  std::exception_ptr failure;
  {
    const InterruptWatch watch;
    const Cancel cancel = watch.is_on() ? &is_interrupted : is_exiting ? nullptr : &is_exiting;
    ++working, ++working_here;
    try {
      const nb::gil_scoped_release released;
      work(cancel);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    --working, --working_here;
  }
  SleepIfExiting();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (failure) std::rethrow_exception(failure);
}

void SetUpCalls() {
  ctrl_c_raises_here =
      nb::object(nb::module_::import_("graphkit._interrupts").attr("ctrl_c_raises_here")).release();
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(EndAllWork));
  pthread_atfork(nullptr, nullptr, [] {
    working = working_here;
    if (working == 0 && std::exchange(is_watching, false))
      sigaction(SIGINT, &pythons_action, nullptr);
  });
}

}  // namespace graphkit::python
