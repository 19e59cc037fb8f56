graphkit_library(testing
  evaluate.cc
  golden.cc
  graph_matchers.cc
  matcher.cc
  node_patterns.cc
  op_test_case.cc
  process.cc
  random.cc
  run_modes.cc
  run_settings.cc
  sparse.cc
  status_matchers.cc
  temp_folder.cc
  tensor_matchers.cc
  detail/evaluator.cc
  detail/source_file.cc
  detail/tensor_comparison.cc)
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
target_link_libraries(graphkit_test_support PUBLIC graphkit::testing_main nlohmann_json::nlohmann_json)

graphkit_test(testing_test)

# Tests that must fail, which testing_test runs.
add_executable(planted_faults internal/planted_faults.cc)
graphkit_configure(planted_faults)
target_compile_options(planted_faults PRIVATE -O0)
target_link_libraries(planted_faults PRIVATE graphkit::testing_main)
add_dependencies(testing_test planted_faults)

# A module that needs a library which is on no search path, as one from pip is not.
add_library(graphkit_needed SHARED internal/needed_library.cc)
add_library(graphkit_needy MODULE internal/needed_library.cc)
target_link_libraries(graphkit_needy PRIVATE graphkit_needed)
target_link_options(graphkit_needy PRIVATE LINKER:--no-as-needed)
set_target_properties(graphkit_needy PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(kernels_test graphkit_needy)
set_source_files_properties(../kernels/device/loader_test.cc TARGET_DIRECTORY kernels_test PROPERTIES
  COMPILE_DEFINITIONS
  "NEEDY_MODULE=\"$<TARGET_FILE:graphkit_needy>\";NEEDED_LIBRARY=\"$<TARGET_FILE:graphkit_needed>\"")

add_library(graphkit_test_device MODULE internal/test_device.cc)
graphkit_configure(graphkit_test_device)
set_target_properties(graphkit_test_device PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(graphkit_test_device PRIVATE absl::strings)
# Kernels read packs of elements through a cast, as a GPU must. A pack that is not aligned would be
# a fault there.
target_compile_options(graphkit_test_device PRIVATE
  -fno-strict-aliasing -fsanitize=alignment -fsanitize-undefined-trap-on-error)

# One program, which runs on a GPU if there is one, and again on the test device.
file(GLOB_RECURSE gpu_tests CONFIGURE_DEPENDS ../graph/*_gpu_test.cc ../kernels/*_gpu_test.cc)
graphkit_test_program(gpu_test ${gpu_tests})
target_link_libraries(gpu_test PRIVATE dlpack::dlpack)
add_dependencies(gpu_test graphkit_test_device)
add_test(NAME gpu_test_on_test_device COMMAND gpu_test --gtest_brief=1
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

file(GLOB sparse_tests CONFIGURE_DEPENDS ../kernels/sparse/*_test.cc)
graphkit_test_program(sparse_test ${sparse_tests})
add_dependencies(sparse_test graphkit_test_device)

set_tests_properties(sparse_test PROPERTIES LABELS sparse)
set_tests_properties(gpu_test PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: no GPU")
set_tests_properties(gpu_test_on_test_device sparse_test PROPERTIES
  ENVIRONMENT GRAPHKIT_GPU_MODULE=$<TARGET_FILE:graphkit_test_device>
  FAIL_REGULAR_EXPRESSION "skipped: no GPU")

if(GRAPHKIT_HAS_CUDA)
  add_dependencies(gpu_test graphkit_cuda)
  target_sources(gpu_test PRIVATE
    ../kernels/container/expression_gpu_test.cu ../kernels/cuda/neighbour_gpu_test.cu)
  graphkit_configure_cuda(gpu_test)

  add_executable(cudnn_test ../kernels/cuda/descriptors.cc ../kernels/cuda/descriptors_test.cc)
  graphkit_configure(cudnn_test)
  target_link_libraries(cudnn_test PRIVATE absl::strings cudnn GTest::gmock_main)
  add_test(NAME cudnn_test COMMAND cudnn_test --gtest_brief=1)
endif()
