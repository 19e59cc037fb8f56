foreach(example build_cnn compare_and_run)
  add_executable(${example} ${example}.cc)
  graphkit_configure(${example})
  target_link_libraries(${example} PRIVATE graphkit::runtime)
endforeach()

add_test(NAME compare_and_run COMMAND compare_and_run models/v1.pbtxt models/v2.pbtxt
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME build_cnn COMMAND sh -c "rm -rf cnn && $<TARGET_FILE:build_cnn> cnn")
set_tests_properties(build_cnn PROPERTIES PASS_REGULAR_EXPRESSION "^float32\\[1,10\\] {0\\.")
