add_library(graphkit_fuzz_targets STATIC targets.cc)
graphkit_configure(graphkit_fuzz_targets)
target_link_libraries(graphkit_fuzz_targets PUBLIC graphkit::testing)

graphkit_test(fuzz_test graphkit_fuzz_targets)

if(GRAPHKIT_FUZZ)
  add_executable(fuzzer fuzzer.cc)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  # Never built: it only tells the linter how the file is compiled.
  add_library(fuzzer OBJECT EXCLUDE_FROM_ALL fuzzer.cc)
endif()
graphkit_configure(fuzzer)
target_link_libraries(fuzzer PRIVATE graphkit_fuzz_targets)
