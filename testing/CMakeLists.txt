# Helpers for graphkit's own tests. Not installed.
add_library(graphkit_test_support STATIC changes.cc op_cases.cc support.cc)
graphkit_configure(graphkit_test_support)
target_compile_options(graphkit_test_support PRIVATE -O0)
target_link_libraries(graphkit_test_support PUBLIC graphkit::model GTest::gmock
  PRIVATE nlohmann_json::nlohmann_json)
