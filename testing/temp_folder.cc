#include "graphkit/testing/temp_folder.h"

#include <cerrno>
#include <cstdlib>

#include "graphkit/kernels/base/file.h"
#include "graphkit/testing/status_matchers.h"

namespace graphkit::test {

namespace fs = std::filesystem;

TempFolder::TempFolder() {
  std::string pattern = fs::path(::testing::TempDir()) / "graphkit-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    Must(FileError(pattern, {errno, std::generic_category()}));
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
