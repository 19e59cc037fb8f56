#pragma once

#include <sys/wait.h>

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

inline void PrintTo(const Outcome& outcome, std::ostream* stream) {
  *stream << "status " << outcome.status << "\n" << outcome.out << outcome.err;
}

// The command as a shell sees it.
class Graphdiff : public ::testing::Test {
 protected:
  Graphdiff() {
    std::filesystem::copy("examples/models", folder_.path());
    for (const char* name : {"examples", "testdata"})
      std::filesystem::create_symlink(std::filesystem::absolute(name), folder_.path() / name);
  }

  // In a folder that has v1.pbtxt and v2.pbtxt, with graphdiff on the PATH.
  Outcome Shell(const std::string& script) const {
    folder_.Write(".script", script);
    const std::string binaries = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    // NOLINTNEXTLINE(bugprone-command-processor)
    const int status = std::system(Cat("cd '", folder_.path().string(), "' && PATH='", binaries,
                                       "':$PATH HOME=$PWD sh .script </dev/null >.out 2>.err")
                                       .c_str());
    return {.status = WEXITSTATUS(status),
            .out = Contents(folder_.path() / ".out"),
            .err = Contents(folder_.path() / ".err")};
  }

  TempFolder folder_;
};

}  // namespace graphkit::test
