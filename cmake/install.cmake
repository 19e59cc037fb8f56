include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME libraries)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/graphkit)

# The public API. What these include is installed with them.
set(headers
  graph/builder/builder.h
  graph/diff/canon.h
  graph/diff/diff.h
  graph/divergence/compare_runs.h
  graph/exec/freeze.h
  graph/exec/session.h
  graph/model/model.h
  graph/model/save.h
  graph/model/summary.h
  graph/ops/registry.h
  graph/passes/change_layout.h
  graph/report/html.h
  graph/report/json.h
  graph/report/text.h
  kernels/container/container.h
  kernels/device/device.h
  kernels/gpu/int8_convolution.h
  kernels/layout/layout.h
  kernels/layout/memory_format.h
  kernels/sparse/sparse.h
  kernels/tensor/cast.h
  kernels/tensor/dlpack.h
  kernels/tensor/format.h
  kernels/tensor/npy.h
  kernels/tensor/tensor.h
  testing/testing.h)
set(installed "")
while(headers)
  list(POP_FRONT headers header)
  if(header IN_LIST installed OR header MATCHES "^proto/")
    continue()
  endif()
  list(APPEND installed ${header})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/graphkit/${folder})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} includes REGEX "^#include \"graphkit/")
  list(TRANSFORM includes REPLACE ".*\"graphkit/(.*)\".*" \\1)
  list(APPEND headers ${includes})
endwhile()
install(DIRECTORY ${GRAPHKIT_GENERATED_DIR}/graphkit TYPE INCLUDE FILES_MATCHING PATTERN *.h)

function(graphkit_export file)
  foreach(name IN LISTS ARGN)
    set_target_properties(graphkit_${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS graphkit_${name} EXPORT ${file} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endforeach()
  install(EXPORT ${file} NAMESPACE graphkit:: DESTINATION ${package_folder})
endfunction()

graphkit_export(graphkitTargets tensor cpu proto model runtime)
if(TARGET graphkit_testing)
  graphkit_export(graphkitTestingTargets testing testing_main)
endif()
if(GRAPHKIT_HAS_CUDA)
  install(TARGETS graphkit_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

write_basic_package_version_file(graphkitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/graphkitConfig.cmake ${PROJECT_BINARY_DIR}/graphkitConfigVersion.cmake
              third_party/dependencies.cmake
        DESTINATION ${package_folder})
