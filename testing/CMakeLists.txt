graphkit_library(testing
  evaluate.cc
  evaluator.cc
  golden.cc
  graph_matchers.cc
  matcher.cc
  node_patterns.cc
  op_test_case.cc
  process.cc
  random.cc
  run_modes.cc
  run_settings.cc
  source_file.cc
  status_matchers.cc
  temp_folder.cc
  tensor_comparison.cc
  tensor_matchers.cc)
target_precompile_headers(graphkit_testing PRIVATE <gmock/gmock.h>)
target_link_libraries(graphkit_testing PUBLIC graphkit::runtime GTest::gmock
  PRIVATE absl::failure_signal_handler absl::stacktrace absl::str_format absl::symbolize
          PkgConfig::re2)

add_library(graphkit_testing_main STATIC main.cc)
add_library(graphkit::testing_main ALIAS graphkit_testing_main)
graphkit_configure(graphkit_testing_main)
target_link_libraries(graphkit_testing_main PUBLIC graphkit::testing)

if(NOT GRAPHKIT_BUILD_TESTS)
  return()
endif()

# What only graphkit's own tests need.
add_library(graphkit_test_support STATIC
  internal/changes.cc internal/recorded_cases.cc internal/support.cc)
graphkit_configure(graphkit_test_support)
target_compile_options(graphkit_test_support PRIVATE -O0)
target_link_libraries(graphkit_test_support PUBLIC graphkit::testing_main
  PRIVATE nlohmann_json::nlohmann_json)

graphkit_test(testing_test)

# Tests that must fail, which testing_test runs.
add_executable(planted_faults internal/planted_faults.cc)
graphkit_configure(planted_faults)
target_compile_options(planted_faults PRIVATE -O0)
target_link_libraries(planted_faults PRIVATE graphkit::testing_main)
add_dependencies(testing_test planted_faults)
