// One test body, run in several modes.
//
//   GRAPHKIT_TEST(DenseTest, AddsBias) { ... }
//   GRAPHKIT_TEST(LoopTest, Counts, .control_flow = {ControlFlow::kV1, ControlFlow::kV2}) { ... }
//
// The first makes the tests DenseTest.AddsBias/eager, /graph and /function. What follows the name
// are fields of TestOptions.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/model/attr_data.h"
#include "graphkit/testing/run_settings.h"
#include "graphkit/testing/tolerance.h"
#include "gtest/gtest.h"

namespace graphkit::test {

// The manner of one generation of TensorFlow.
enum class Api : uint8_t {
  kV1,  // Graph mode, and by default Switch and Merge.
  kV2,  // Eager and function mode.
};

enum class Optimizer : uint8_t { kOn, kOff, kFoldingOnly };

// A value is anything that an attr can hold.
struct Parameter {
  std::string name;
  std::vector<AttrData> values;
};

// There is a test for each combination of the lists. An empty list stands for the default.
struct TestOptions {
  std::vector<Mode> modes;  // By default all.
  std::optional<Api> only;
  std::vector<ControlFlow> control_flow;  // By default v2.
  std::vector<Optimizer> optimizer;       // By default as in `session`.
  bool infer_shapes = true;
  bool expose_intermediates = false;
  SessionOptions session;
  std::optional<Placement> placement;  // By default as in `session`.
  std::vector<Parameter> parameters;
  // Fails if a tensor, a graph, a model or a session that the test made outlives its fixture.
  bool check_leaks = false;
  std::string skip;  // The reason, if it is to be skipped.
};

inline std::string SkipIf(bool condition, const std::string& reason) {
  return condition ? reason : "";
}

// Runs `body` in each mode that the options give, on the same random tensors, and compares its
// results with those of the first. An error in any mode is a failure.
::testing::AssertionResult SameInAllModes(const std::function<Exprs()>& body,
                                          const TestOptions& options = {},
                                          const Tolerance& tolerance = {});

namespace internal {

// One of the combinations.
struct Variant {
  std::string name;
  RunSettings settings;
  std::map<std::string, AttrData> parameters;
};

std::vector<Variant> VariantsOf(const TestOptions& options);
// What `test` sets replaces what `fixture` does. Parameters add up.
TestOptions Combine(const TestOptions& fixture, TestOptions test);
// Marks the running test, and returns false, if it cannot or must not run.
bool MayRun(const TestOptions& options, const Variant& variant);
// Throws if the running test has no such parameter, or one of another kind.
AttrData FindParameter(const std::string& name, absl::string_view kind);

// A base of each test that comes before its fixture, and so starts first and ends last.
class Surroundings {
 public:
  Surroundings(const Variant& variant, bool check_leaks);
  Surroundings(const Surroundings&) = delete;
  Surroundings& operator=(const Surroundings&) = delete;
  ~Surroundings();

 private:
  class State;
  std::unique_ptr<State> graphkit_state_;
};

template <typename Fixture, typename Test>
bool Register(const char* suite, const char* name, const char* file, int line,
              TestOptions options) {  // NOLINT(performance-unnecessary-value-param)
  if constexpr (requires { Fixture::Options(); })
    options = Combine(Fixture::Options(), std::move(options));
  for (const Variant& variant : VariantsOf(options)) {
    const auto make = [options, variant]() -> Fixture* {
      return MayRun(options, variant) ? new Test(variant, options.check_leaks) : nullptr;
    };
    ::testing::RegisterTest(suite, Cat(name, "/", variant.name).c_str(), nullptr, nullptr, file,
                            line, make);
  }
  return true;
}

}  // namespace internal

// The running test's value of one of its parameters. Numbers are int64_t or float.
template <typename T>
T Param(const std::string& name) {
  return std::get<T>(internal::FindParameter(name, AttrData(T{}).kind()));
}

}  // namespace graphkit::test

#define GRAPHKIT_TEST(Suite, Name, ...) \
  GRAPHKIT_INTERNAL_TEST(::testing::Test, #Suite, #Name, Suite##_##Name##_Test, __VA_ARGS__)

// The fixture is made and destroyed inside the mode, so its members can be Exprs. If it has a
// public `static TestOptions Options()`, those apply to all its tests.
#define GRAPHKIT_TEST_F(Fixture, Name, ...) \
  GRAPHKIT_INTERNAL_TEST(Fixture, #Fixture, #Name, Fixture##_##Name##_Test, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): these are names of classes.
#define GRAPHKIT_INTERNAL_TEST(Fixture, suite, name, Class, ...)                            \
  class Class : ::graphkit::test::internal::Surroundings, public Fixture {                  \
   public:                                                                                  \
    using ::graphkit::test::internal::Surroundings::Surroundings;                           \
                                                                                            \
   private:                                                                                 \
    void TestBody() override;                                                               \
    static const bool kIsRegistered;                                                        \
  };                                                                                        \
  [[maybe_unused]] const bool Class::kIsRegistered =                                        \
      ::graphkit::test::internal::Register<Fixture, Class>(suite, name, __FILE__, __LINE__, \
                                                           {__VA_ARGS__});                  \
  void Class::TestBody()
// NOLINTEND(bugprone-macro-parentheses)
