#pragma once

#include <map>
#include <string>

namespace graphkit::fuzz {

// Takes any bytes. It may not crash, hang or leak, and it aborts if a result is inconsistent.
using Target = void (*)(const std::string& bytes);

// By name, which is also that of the target's folder in testdata/fuzz.
std::map<std::string, Target> Targets();

}  // namespace graphkit::fuzz
