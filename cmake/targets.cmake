# Headers are included as "graphkit/graph/diff/diff.h". One link per top-level folder makes that
# work in the tree; a link to the root would loop through the build folder.
set(GRAPHKIT_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
set(GRAPHKIT_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GRAPHKIT_INCLUDE_DIR}/graphkit ${GRAPHKIT_GENERATED_DIR})
foreach(folder cli graph kernels proto python testing)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${GRAPHKIT_INCLUDE_DIR}/graphkit/${folder}
       SYMBOLIC)
endforeach()

# What every target of our own code gets.
function(graphkit_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${GRAPHKIT_INCLUDE_DIR}>)
  # Integer ops wrap in TensorFlow. Nothing here reads errno after a maths call.
  set(flags -fwrapv -fno-math-errno)
  if(GRAPHKIT_STRICT)
    list(APPEND flags -Wall -Wextra -Werror
      # Leaving a field out of a designated initialiser is how options take their defaults.
      -Wno-missing-field-initializers
      # False alarms from inside absl::InlinedVector, and from std::string in GCC 12.
      $<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds -Wno-maybe-uninitialized -Wno-restrict>
      $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_GREATER:$<CXX_COMPILER_VERSION>,13>>:-Wno-uninitialized>
      # GCC takes the sources of a unity build for headers.
      $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
      # From inside libstdc++ 12's stable_sort, and for loops that a sanitizer keeps scalar.
      $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations -Wno-pass-failed>)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# With GRAPHKIT_UNITY, the sources of each folder are compiled as one file, so that the inline code
# that they share is compiled once. A source that Highway includes once for each instruction set
# stays apart, and so do the CPU's routines, whose speed depends on what the compiler inlines.
function(graphkit_group_by_folder target)
  if(NOT GRAPHKIT_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    set(per_instruction_set "")
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${source})
      file(STRINGS ${source} per_instruction_set REGEX "^#define HWY_TARGET_INCLUDE")
    endif()
    if(NOT per_instruction_set AND NOT folder STREQUAL "cpu")
      string(MAKE_C_IDENTIFIER "${folder}_all" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# For code that is slow to compile and in which no run spends its time: the whole target, or in a
# unity build one of its folders.
function(graphkit_optimize_lightly target)
  set(option $<$<CONFIG:Release>:-O1>)
  if(ARGN)
    set(unity ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${ARGN}_all_cxx.cxx)
    set_source_files_properties(${unity} PROPERTIES COMPILE_OPTIONS ${option})
  else()
    target_compile_options(${target} PRIVATE ${option})
  endif()
endfunction()

# So that it can be part of one, as of the Python module. Calls within it are still inlined.
function(graphkit_allow_in_shared_library target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
endfunction()

# graphkit_library(name SOURCES...) makes graphkit::name.
function(graphkit_library name)
  add_library(graphkit_${name} STATIC ${ARGN})
  add_library(graphkit::${name} ALIAS graphkit_${name})
  graphkit_configure(graphkit_${name})
  graphkit_group_by_folder(graphkit_${name})
  graphkit_allow_in_shared_library(graphkit_${name})
  target_precompile_headers(graphkit_${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
  if(GRAPHKIT_FUZZ)
    target_compile_options(graphkit_${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

function(graphkit_test_program name)
  add_executable(${name} ${ARGN})
  graphkit_configure(${name})
  # Tests spend their time in the libraries, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:${PROJECT_SOURCE_DIR}/cmake/precompiled.h>
    $<$<COMPILE_LANGUAGE:CXX>:<graphkit/testing/testing.h$<ANGLE-R>>)
  target_link_libraries(${name} PRIVATE graphkit_test_support)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# graphkit_test(name LIBRARIES...) makes one program of every *_test.cc under the current folder,
# except threads_test.cc, and those that need a GPU, the test device or CUDA.
function(graphkit_test name)
  if(NOT GRAPHKIT_BUILD_TESTS)
    return()
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
  list(FILTER sources EXCLUDE REGEX "(_gpu|/threads)_test.cc$|/kernels/(cuda|sparse)/")
  graphkit_test_program(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# Compiles one test file with OpenMP. The others go without, since Clang then refuses lambdas that
# capture a structured binding.
function(graphkit_test_uses_openmp source)
  set_source_files_properties(${source} PROPERTIES
    COMPILE_FLAGS "${OpenMP_CXX_FLAGS}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()
