// libFuzzer's way in, for the target that FUZZ_TARGET names. tools/fuzz.py runs it.
#include <cstdint>
#include <cstdlib>

#include "targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const graphkit::fuzz::Target target = [] {
    const char* name = std::getenv("FUZZ_TARGET");
    return graphkit::fuzz::Targets().at(name != nullptr ? name : "run");
  }();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
