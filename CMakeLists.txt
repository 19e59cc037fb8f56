cmake_minimum_required(VERSION 3.25)
project(graphkit VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Read, compare and run TensorFlow graphs without TensorFlow")

option(GRAPHKIT_BUILD_TESTS "Build graphkit's tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHKIT_STRICT "Compile graphkit's own code with warnings as errors" OFF)

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)
include(third_party/dependencies.cmake)

if(GRAPHKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(testing)
endif()
add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(graph)
add_subdirectory(cli)
if(GRAPHKIT_BUILD_TESTS)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
