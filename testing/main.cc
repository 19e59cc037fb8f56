#include "gmock/gmock.h"
#include "graphkit/testing/process.h"

int main(int argc, char** argv) {
  graphkit::test::InstallStackTraceHandler(argv[0]);
  ::testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
