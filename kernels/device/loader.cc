#include "graphkit/kernels/device/loader.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace graphkit::gpu {
namespace {

namespace fs = std::filesystem;

// A relative one would load code from wherever the program happens to run.
std::vector<fs::path> AbsoluteFoldersIn(const char* variable) {
  std::vector<fs::path> folders;
  const char* value = std::getenv(variable);
  for (const absl::string_view folder : absl::StrSplit(value != nullptr ? value : "", ':')) {
    if (absl::StartsWith(folder, "/")) folders.emplace_back(std::string(folder));
  }
  return folders;
}

std::string Literally(const fs::path& path) {
  return absl::StrReplaceAll(path.string(),
                             {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

// As patterns for glob().
std::vector<std::string> PackageFolders(const fs::path& library) {
  std::vector<std::string> patterns;
  const auto add_prefix = [&](const fs::path& prefix) {
    patterns.push_back(Literally(prefix) + "/lib/python3*/*-packages");
  };
  if (library.is_absolute())
    patterns = {Literally(library.parent_path()), Literally(library.parent_path() / "..")};
  for (const fs::path& folder : AbsoluteFoldersIn("PYTHONPATH"))
    patterns.push_back(Literally(folder));
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    std::ranges::for_each(AbsoluteFoldersIn(variable), add_prefix);
  for (const fs::path& folder : AbsoluteFoldersIn("PATH")) add_prefix(folder / "..");
  for (const fs::path& folder : AbsoluteFoldersIn("HOME")) add_prefix(folder / ".local");
  return patterns;
}

// Empty if there is none.
std::string FindInPackages(const std::vector<std::string>& folders, const std::string& name) {
  std::string path;
  for (size_t i = 0; i < folders.size() && path.empty(); ++i) {
    glob_t found{};
    if (glob(Cat(folders[i], "/nvidia/*/lib/", Literally(name)).c_str(), 0, nullptr, &found) == 0)
      path = found.gl_pathv[0];
    globfree(&found);
  }
  return path;
}

// The dynamic linker takes a library that is already loaded in place of searching for its name.
// NOLINTNEXTLINE(misc-no-recursion): each library is tried only once.
absl::StatusOr<void*> Load(const std::string& path, const std::vector<std::string>& folders,
                           std::set<std::string>& tried) {
  while (true) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    const std::string error = dlerror();
    const std::string culprit = error.substr(0, error.find(':'));  // A bare name if it is missing.
    const bool is_new = culprit.find('/') == std::string::npos && tried.insert(culprit).second;
    const std::string found = is_new ? FindInPackages(folders, culprit) : "";
    if (found.empty()) return absl::UnavailableError(Printable(error));
    GRAPHKIT_RETURN_IF_ERROR(Load(found, folders, tried).status());
  }
}

}  // namespace

absl::StatusOr<void*> LoadWithPipLibraries(const std::string& path) {
  std::set<std::string> tried;
  return Load(path, PackageFolders(path), tried);
}

}  // namespace graphkit::gpu
