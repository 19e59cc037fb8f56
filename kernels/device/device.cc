#include "graphkit/kernels/device/device.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "graphkit/kernels/device/backend.h"
#include "graphkit/kernels/device/loader.h"

namespace graphkit {
namespace {

namespace fs = std::filesystem;

thread_local absl::Status pending_error;

// Beside the shared library that holds this code, if one does; beside the program; in the lib
// folder beside that; where it was to be installed; or else wherever the system looks.
std::string ModulePath() {
  if (const char* chosen = std::getenv("GRAPHKIT_GPU_MODULE"); chosen != nullptr && *chosen != '\0')
    return chosen;
  constexpr const char* kName = "libgraphkit_cuda.so";
  std::error_code ignored;
  const fs::path programs = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  Dl_info own{};
  const bool is_located =
      dladdr(reinterpret_cast<void*>(&ModulePath), &own) != 0 && own.dli_fname[0] == '/';
  const fs::path beside = is_located ? fs::path(own.dli_fname).parent_path() : programs;
  for (const fs::path& folder : {beside, programs, programs.parent_path() / GRAPHKIT_LIBRARY_FOLDER,
                                 fs::path(GRAPHKIT_PREFIX) / GRAPHKIT_LIBRARY_FOLDER}) {
    if (fs::exists(folder / kName, ignored)) return folder / kName;
  }
  return IsBuiltWithCuda() ? kName : "";
}

absl::StatusOr<gpu::OpenDevice*> LoadModule() {
  const std::string path = ModulePath();
  if (path.empty()) return absl::UnavailableError("graphkit was built without the CUDA toolkit");
  GRAPHKIT_ASSIGN_OR_RETURN(void* module, gpu::LoadWithPipLibraries(path),
                            "the CUDA module does not load");
  void* open = dlsym(module, "graphkit_open_device_v2");
  if (open == nullptr) {
    return absl::UnavailableError(
        Cat(Printable(path), " is not the CUDA module of this version of graphkit"));
  }
  return reinterpret_cast<gpu::OpenDevice*>(open);
}

absl::StatusOr<Device*> Open(int index) {
  static const auto& module = *new auto(LoadModule());
  GRAPHKIT_RETURN_IF_ERROR(module.status());
  try {
    return new Device(index, *(*module)(index));
  } catch (const std::exception& error) {
    return absl::UnavailableError(error.what());
  }
}

}  // namespace

std::string Device::model() const { return backend_.Describe(); }

DeviceCounts Device::counts() const {
  return {.live_blocks = live_blocks_,
          .live_bytes = live_bytes_,
          .uploaded_bytes = uploaded_bytes_,
          .downloaded_bytes = downloaded_bytes_,
          .replays = replays_,
          .launches = launches_,
          .failed_recordings = failed_recordings_,
          .declined_tasks = declined_tasks_};
}

absl::Status Device::Synchronize() {
  const absl::Status earlier = TakeError();
  Do([](gpu::Backend& backend) { backend.Synchronize(); });
  const absl::Status own = TakeError();
  return earlier.ok() ? own : earlier;
}

absl::StatusOr<std::shared_ptr<std::byte>> Device::Allocate(int64_t bytes) {
  void* memory = nullptr;
  Do([&](gpu::Backend& backend) { memory = backend.Allocate(std::max<int64_t>(bytes, 1)); });
  if (memory == nullptr) return WithContext(TakeError(), FormatBytes(bytes));
  ++live_blocks_;
  live_bytes_ += bytes;
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), [this, bytes](void* block) {
    backend_.Free(block);
    --live_blocks_;
    live_bytes_ -= bytes;
  });
}

// Nothing is done after an error, since it could read what was never written.
void Device::Do(absl::FunctionRef<void(gpu::Backend&)> work) {
  try {
    if (pending_error.ok()) work(backend_);
  } catch (const std::bad_alloc&) {
    pending_error = absl::ResourceExhaustedError("not enough memory on " + DeviceName(this));
  } catch (const std::exception& error) {
    pending_error = absl::InternalError(Cat(DeviceName(this), ": ", error.what()));
  }
}

void Device::Upload(void* to, const void* from, int64_t bytes) {
  Do([&](gpu::Backend& backend) { backend.Upload(to, from, bytes); });
  uploaded_bytes_ += bytes;
}

void Device::Download(void* to, const void* from, int64_t bytes) {
  Do([&](gpu::Backend& backend) { backend.Download(to, from, bytes); });
  downloaded_bytes_ += bytes;
}

void Device::Launch(absl::FunctionRef<void(gpu::Backend&)> work) {
  Do(work);
  ++launches_;
}

void Device::Replay(absl::FunctionRef<void()> recording, int64_t launches) {
  Do([&](gpu::Backend& /*backend*/) { recording(); });
  ++replays_;
  launches_ += launches;
}

void Device::NoteFailedRecording(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  last_recording_failure_ = cause;
  ++failed_recordings_;
}

absl::Status Device::LastRecordingFailure() const {
  const std::lock_guard lock(mutex_);
  return last_recording_failure_;
}

absl::Status Device::TakeError() { return std::exchange(pending_error, absl::OkStatus()); }

absl::StatusOr<Device*> FindDevice(absl::string_view name) {
  if (name == "cpu") return nullptr;
  int index = 0;
  absl::string_view number = name;
  GRAPHKIT_REQUIRE(name == "gpu" || (absl::ConsumePrefix(&number, "gpu:") &&
                                     absl::SimpleAtoi(number, &index) && index >= 0),
                   Quote(name), " is not a device: use cpu, gpu or gpu:N");
  static std::mutex mutex;
  static auto& devices = *new std::map<int, absl::StatusOr<Device*>>;
  const std::lock_guard lock(mutex);
  if (!devices.contains(index)) devices[index] = Open(index);
  GRAPHKIT_RETURN_IF_ERROR(devices[index].status(), "no GPU");
  return devices[index];
}

std::string DeviceName(const Device* device) {
  return device == nullptr ? "cpu" : Cat("gpu:", device->index());
}

bool IsBuiltWithCuda() { return GRAPHKIT_HAS_CUDA; }

}  // namespace graphkit
