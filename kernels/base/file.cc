#include "graphkit/kernels/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace graphkit {
namespace {

namespace fs = std::filesystem;

absl::Status LastError(const fs::path& path) {
  return FileError(path, {errno, std::generic_category()});
}

thread_local bool copies_files = false;

absl::StatusOr<Bytes> ReadToEnd(int descriptor, const fs::path& path, size_t likely_size = 0) {
  std::string content;
  content.reserve(likely_size);
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
    if (count > 0) content.append(chunk.data(), count);
    if (count < 0 && errno != EINTR) return LastError(path);
  }
  return Bytes::Own(std::move(content));
}

bool WriteAll(int descriptor, absl::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(descriptor, content.data(), content.size());
    if (count > 0) content.remove_prefix(count);
    if (count < 0 && errno != EINTR) return false;
  }
  return true;
}

bool WriteTo(const fs::path& path, int flags, absl::string_view content) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) return false;
  const bool written = WriteAll(descriptor, content);
  return close(descriptor) == 0 && written;
}

}  // namespace

absl::StatusOr<Bytes> ReadFile(const fs::path& path) {
  if (path == "-") return ReadToEnd(STDIN_FILENO, path);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return LastError(path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };

  struct stat info{};
  if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0) {
    const auto size = static_cast<size_t>(info.st_size);
    if (copies_files) return ReadToEnd(descriptor, path, size);
    void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data != MAP_FAILED) {
      return Bytes{.view = {static_cast<const char*>(data), size},
                   .owner = {data, [size](void* mapping) { munmap(mapping, size); }}};
    }
  }
  return ReadToEnd(descriptor, path);
}

CopyFilesScope::CopyFilesScope(bool copies) : previous_(std::exchange(copies_files, copies)) {}
CopyFilesScope::~CopyFilesScope() { copies_files = previous_; }

absl::Status WriteFile(const fs::path& path, absl::string_view content) {
  if (path == "-") return WriteAll(STDOUT_FILENO, content) ? absl::OkStatus() : LastError("output");
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    return WriteTo(path, 0, content) ? absl::OkStatus() : LastError(path);
  }

  // Through a link, it is the file that gets replaced.
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) return FileError(path, error);
  static std::atomic<int> drafts = 0;
  const fs::path draft = target.parent_path() / Cat(".graphkit-", getpid(), "-", ++drafts, ".tmp");
  const absl::Cleanup remover = [&draft] { unlink(draft.c_str()); };
  if (!WriteTo(draft, O_CREAT | O_EXCL, content)) return LastError(path);
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  fs::rename(draft, target, error);
  return error ? FileError(path, error) : absl::OkStatus();
}

absl::Status WriteFolder(const fs::path& folder,
                         absl::FunctionRef<absl::Status(const fs::path&)> fill) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(folder, error), error);
  if (!target.has_filename()) target = target.parent_path();
  GRAPHKIT_REQUIRE(!fs::exists(folder, error) || fs::is_empty(folder, error), DisplayName(folder),
                   ": exists and is not empty");

  const fs::path draft = target.parent_path() / Cat(".graphkit-", gettid(), ".tmp");
  if (!fs::create_directory(draft, error)) return FileError(folder, error);
  const absl::Cleanup remover = [&] { fs::remove_all(draft, error); };
  GRAPHKIT_RETURN_IF_ERROR(fill(draft));
  fs::rename(draft, target, error);
  return error ? FileError(folder, error) : absl::OkStatus();
}

std::string DisplayName(const fs::path& path) {
  return path == "-" ? "standard input" : Printable(path.string());
}

absl::Status FileError(const fs::path& path, std::error_code cause) {
  return {absl::ErrnoToStatusCode(cause.value()), Cat(DisplayName(path), ": ", cause.message())};
}

}  // namespace graphkit
