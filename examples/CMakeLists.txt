add_executable(compare_and_run compare_and_run.cc)
graphkit_configure(compare_and_run)
target_link_libraries(compare_and_run PRIVATE graphkit::runtime)
add_test(NAME compare_and_run COMMAND compare_and_run models/v1.pbtxt models/v2.pbtxt
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
