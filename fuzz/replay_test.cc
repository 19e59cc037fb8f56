#include "graphkit/testing/internal/support.h"
#include "targets.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;

// A target aborts if an input breaks it. The last name printed is then that input's.
TEST(Fuzz, KeptInputsBreakNoTarget) {
  int replayed = 0;
  for (const fs::directory_entry& folder : fs::directory_iterator("testdata/fuzz")) {
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      std::cerr << file << "\n";
      fuzz::Targets().at(folder.path().filename())(Contents(file.path()));
      ++replayed;
    }
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace graphkit::test
