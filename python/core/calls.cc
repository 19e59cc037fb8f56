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
int working = 0;  // How many of Busy there are, in all threads.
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

void EndAllWork() {
  is_exiting = true;
  exiting_thread = std::this_thread::get_id();
  while (working > working_here) {
    const nb::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool MustEnd() { return is_exiting && std::this_thread::get_id() != exiting_thread; }

void EndThreadIfExiting() {
  if (!MustEnd()) return;
  PyErr_SetNone(PyExc_SystemExit);
  throw nb::python_error();
}

[[noreturn]] void SleepForEver() {
  while (true) pause();
}

}  // namespace

Busy::Busy() {
  EndThreadIfExiting();
  ++working, ++working_here;
}

Busy::~Busy() { --working, --working_here; }

nb::object CallUsersCode(nb::handle function) {
  const int depth = std::exchange(working_here, 0);
  working -= depth;
  PyObject* result = nullptr;
  try {
    result = PyObject_CallNoArgs(function.ptr());
  } catch (...) {  // Python has shut down, and is unwinding this thread.
    SleepForEver();
  }
  if (MustEnd()) {
    PyEval_SaveThread();
    SleepForEver();
  }
  working += working_here = depth;
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void OrRaise(const absl::Status& status) {
  if (status.ok()) return;
  const Busy busy;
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
  const Busy busy;
  std::exception_ptr failure;
  {
    const InterruptWatch watch;
    const Cancel cancel = watch.is_on() ? &is_interrupted : is_exiting ? nullptr : &is_exiting;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();  // One came before the watch.
    try {
      const nb::gil_scoped_release released;
      work(cancel);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  EndThreadIfExiting();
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
