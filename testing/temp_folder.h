#pragma once

#include <filesystem>
#include <string>

#include "absl/strings/string_view.h"

namespace graphkit::test {

// A new, empty folder that lasts as long as the object. Failures throw.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  // Both make the folders on the way, and return the full path.
  std::filesystem::path Write(const std::string& name, absl::string_view content) const;
  std::filesystem::path CopyIn(const std::filesystem::path& source, const std::string& name) const;

 private:
  std::filesystem::path path_;
};

// All of a file. Throws if it cannot be read.
std::string Contents(const std::filesystem::path& path);

}  // namespace graphkit::test
