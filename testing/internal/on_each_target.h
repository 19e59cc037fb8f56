#pragma once

#include <cstdint>
#include <string>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace graphkit::test {

// Runs each test on every instruction set that this machine has. Instantiate it with
// INSTANTIATE_TEST_SUITE_P(, Suite, EachTarget(), NameOfTarget).
class OnEachTarget : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

inline auto EachTarget() { return ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()); }

inline std::string NameOfTarget(const ::testing::TestParamInfo<int64_t>& info) {
  return hwy::TargetName(info.param);
}

}  // namespace graphkit::test
