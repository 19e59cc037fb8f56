# For find_package(graphkit). Its components are tensor, model, runtime and testing.

# oneDNN's own package file asks for OpenMP in C too.
enable_language(C)
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/graphkitTargets.cmake)
if(TARGET GTest::gmock)
  include(${CMAKE_CURRENT_LIST_DIR}/graphkitTestingTargets.cmake OPTIONAL)
endif()

foreach(component IN LISTS graphkit_FIND_COMPONENTS)
  if(TARGET graphkit::${component})
    set(graphkit_${component}_FOUND TRUE)
  elseif(graphkit_FIND_REQUIRED_${component})
    set(graphkit_FOUND FALSE)
    set(graphkit_NOT_FOUND_MESSAGE "It has no component ${component}. (testing needs GoogleTest.)")
  endif()
endforeach()
