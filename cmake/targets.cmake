# Headers are included as "graphkit/graph/diff/diff.h". One link per top-level folder makes that
# work in the tree; a link to the root would loop through the build folder.
set(GRAPHKIT_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
set(GRAPHKIT_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GRAPHKIT_INCLUDE_DIR}/graphkit ${GRAPHKIT_GENERATED_DIR})
foreach(folder cli graph kernels proto testing)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${GRAPHKIT_INCLUDE_DIR}/graphkit/${folder}
       SYMBOLIC)
endforeach()

# What every target of our own code gets.
function(graphkit_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${GRAPHKIT_INCLUDE_DIR}>)
  # Integer ops wrap in TensorFlow. Nothing here reads errno after a maths call.
  target_compile_options(${target} PRIVATE -fwrapv -fno-math-errno)
  if(GRAPHKIT_STRICT)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Werror
      # Leaving a field out of a designated initialiser is how options take their defaults.
      -Wno-missing-field-initializers
      # False alarms from inside absl::InlinedVector, and from std::string in GCC 12.
      $<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds -Wno-maybe-uninitialized -Wno-restrict>)
  endif()
endfunction()

# graphkit_library(name SOURCES...) makes graphkit::name.
function(graphkit_library name)
  add_library(graphkit_${name} STATIC ${ARGN})
  add_library(graphkit::${name} ALIAS graphkit_${name})
  graphkit_configure(graphkit_${name})
  target_precompile_headers(graphkit_${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
endfunction()

# graphkit_test(name LIBRARIES...) makes one program of every *_test.cc under the current folder.
function(graphkit_test name)
  if(NOT GRAPHKIT_BUILD_TESTS)
    return()
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name} ${sources})
  graphkit_configure(${name})
  # Tests spend their time in the libraries, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h
                            <graphkit/testing/testing.h>)
  target_link_libraries(${name} PRIVATE graphkit_test_support ${ARGN})
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
