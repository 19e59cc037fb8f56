# A small graph rewrite, and its tests:
#
#   cmake -B build -DCMAKE_PREFIX_PATH=WHERE_GRAPHKIT_IS_INSTALLED
#   cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(fuse_bias LANGUAGES CXX)

find_package(graphkit REQUIRED COMPONENTS model testing)

add_library(fuse_bias fuse_bias.cc)
target_link_libraries(fuse_bias PUBLIC graphkit::model)

enable_testing()
add_executable(fuse_bias_test fuse_bias_test.cc)
target_link_libraries(fuse_bias_test PRIVATE fuse_bias graphkit::testing_main)
add_test(NAME fuse_bias_test COMMAND fuse_bias_test)
