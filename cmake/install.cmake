include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME libraries)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/graphkit)

# The public API. A header that has been released stays here for ever, at the same path.
set(headers
  graph/builder/array_ops.h
  graph/builder/builder.h
  graph/builder/call_op.h
  graph/builder/control_flow.h
  graph/builder/expr.h
  graph/builder/function.h
  graph/builder/graph_builder.h
  graph/builder/graph_options.h
  graph/builder/layout_ops.h
  graph/builder/location.h
  graph/builder/math_ops.h
  graph/builder/nn_ops.h
  graph/builder/scopes.h
  graph/builder/signal_ops.h
  graph/builder/variable.h
  graph/diff/canon.h
  graph/diff/diff.h
  graph/diff/options.h
  graph/diff/run_diff.h
  graph/divergence/compare_runs.h
  graph/divergence/recording.h
  graph/exec/freeze.h
  graph/exec/run_options.h
  graph/exec/session.h
  graph/model/attr_data.h
  graph/model/checkpoint.h
  graph/model/editor.h
  graph/model/file_format.h
  graph/model/graph.h
  graph/model/meta_graph.h
  graph/model/model.h
  graph/model/save.h
  graph/model/stored_tensor.h
  graph/model/summary.h
  graph/ops/attrs.h
  graph/ops/op.h
  graph/ops/registry.h
  graph/passes/change_layout.h
  graph/report/html.h
  graph/report/json.h
  graph/report/markdown.h
  graph/report/text.h
  kernels/base/bytes.h
  kernels/base/dtype.h
  kernels/base/status.h
  kernels/base/text.h
  kernels/container/container.h
  kernels/container/contraction.h
  kernels/container/expression.h
  kernels/container/view.h
  kernels/device/arithmetic.h
  kernels/device/device.h
  kernels/device/target.h
  kernels/gpu/int8_convolution.h
  kernels/layout/layout.h
  kernels/layout/memory_format.h
  kernels/sparse/coo.h
  kernels/sparse/sparse.h
  kernels/tensor/cast.h
  kernels/tensor/dlpack.h
  kernels/tensor/dtype.h
  kernels/tensor/format.h
  kernels/tensor/npy.h
  kernels/tensor/random.h
  kernels/tensor/scratch.h
  kernels/tensor/shape.h
  kernels/tensor/tensor.h
  testing/evaluate.h
  testing/golden.h
  testing/graph_matchers.h
  testing/matcher.h
  testing/node_patterns.h
  testing/op_test_case.h
  testing/process.h
  testing/random.h
  testing/run_modes.h
  testing/run_settings.h
  testing/sparse.h
  testing/status_matchers.h
  testing/temp_folder.h
  testing/tensor_matchers.h
  testing/testing.h
  testing/tolerance.h)
# These are installed only because those include them, or once did. They are not for new code.
set(helper_headers
  graph/ops/traits.h
  kernels/base/parallel.h
  kernels/container/evaluate.h
  kernels/container/homes.h
  kernels/container/matrix_product.h
  kernels/cuda/check.h
  kernels/device/everywhere.h
  kernels/tensor/memory.h)
foreach(header IN LISTS headers helper_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/graphkit/${folder})
endforeach()
install(DIRECTORY ${GRAPHKIT_GENERATED_DIR}/graphkit TYPE INCLUDE FILES_MATCHING PATTERN *.h)

function(graphkit_export file)
  foreach(name IN LISTS ARGN)
    set_target_properties(graphkit_${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS graphkit_${name} EXPORT ${file} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endforeach()
  install(EXPORT ${file} NAMESPACE graphkit:: DESTINATION ${package_folder})
endfunction()

graphkit_export(graphkitTargets tensor cpu proto model executor runtime)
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
