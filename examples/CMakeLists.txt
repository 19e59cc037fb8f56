foreach(example build_cnn compare_and_run)
  add_executable(${example} ${example}.cc)
  graphkit_configure(${example})
  target_link_libraries(${example} PRIVATE graphkit::runtime)
endforeach()

add_executable(swap_activation swap_activation.cc)
graphkit_configure(swap_activation)
target_link_libraries(swap_activation PRIVATE graphkit::model)

add_test(NAME compare_and_run COMMAND compare_and_run models/v1.pbtxt models/v2.pbtxt
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME build_cnn COMMAND sh -c "rm -rf cnn && $<TARGET_FILE:build_cnn> cnn")
set_tests_properties(build_cnn PROPERTIES PASS_REGULAR_EXPRESSION "^float32\\[1,10\\] {0\\.")
add_test(NAME swap_activation COMMAND sh -c
  "rm -rf elu && $<TARGET_FILE:swap_activation> ${PROJECT_SOURCE_DIR}/testdata/keras/dense elu Relu Elu")
set_tests_properties(swap_activation PROPERTIES PASS_REGULAR_EXPRESSION "Relu -> Elu")

graphkit_test_program(manual_test manual_test.cc swap_activation_test.cc)

# A project of its own, which sees only what is installed.
if(GRAPHKIT_INSTALL)
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  add_test(NAME rewrite_test COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/rewrite_test rewrite_test
    --build-generator ${CMAKE_GENERATOR} --build-noclean
    --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                    "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS_${type}} -O0"
    --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
  set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(rewrite_test PROPERTIES FIXTURES_REQUIRED installed)
endif()

# Never built: it only tells the linter how outside projects are compiled.
add_library(outside_sources OBJECT EXCLUDE_FROM_ALL
  rewrite_test/fuse_bias.cc rewrite_test/fuse_bias_test.cc ../packaging/outside/use.cc)
target_link_libraries(outside_sources PRIVATE graphkit::testing)
