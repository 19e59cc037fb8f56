# A user's project, for ../check.sh. It takes graphkit from GRAPHKIT_URL, or else an installed one.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(GRAPHKIT_URL)
  include(FetchContent)
  FetchContent_Declare(graphkit GIT_REPOSITORY ${GRAPHKIT_URL} GIT_TAG ${GRAPHKIT_TAG})
  FetchContent_MakeAvailable(graphkit)
  # Only what is linked gets built. CMake 3.28 can say this in FetchContent_Declare.
  set_property(DIRECTORY ${graphkit_SOURCE_DIR} PROPERTY EXCLUDE_FROM_ALL ON)
else()
  find_package(graphkit 0.1 REQUIRED COMPONENTS tensor model runtime testing)

  get_target_property(folders graphkit::tensor INTERFACE_INCLUDE_DIRECTORIES)
  list(GET folders 0 folder)
  file(GLOB_RECURSE headers RELATIVE ${folder} ${folder}/graphkit/*.h)
  # Leaves out protoc's, and the one that only nvcc includes.
  list(FILTER headers EXCLUDE REGEX "/(proto|cuda)/")
  foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT ${header}.cc CONTENT "#include \"${header}\"\n")
    list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${header}.cc)
  endforeach()
  add_library(each_header OBJECT ${sources})
  target_link_libraries(each_header PRIVATE graphkit::testing)

  # Each example in each of the folders that EXAMPLES lists.
  foreach(folder IN LISTS EXAMPLES)
    cmake_path(GET folder FILENAME version)
    file(GLOB sources ${folder}/*.cc)
    list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
    foreach(source IN LISTS sources)
      cmake_path(GET source STEM name)
      add_executable(${version}_${name} ${source})
      target_link_libraries(${version}_${name} PRIVATE graphkit::runtime)
    endforeach()
  endforeach()
endif()

add_executable(use use.cc)
target_link_libraries(use PRIVATE graphkit::tensor)
