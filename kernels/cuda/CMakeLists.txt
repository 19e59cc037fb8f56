# Loaded on demand, so it links nothing of graphkit's.
add_library(graphkit_cuda MODULE
  blas.cc
  descriptors.cc
  dnn.cc
  kernels.cu
  module.cc
  sort.cu
  sparse.cc
  staging.cc)
graphkit_configure(graphkit_cuda)
graphkit_configure_cuda(graphkit_cuda)
set_target_properties(graphkit_cuda PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  CUDA_VISIBILITY_PRESET hidden
  INSTALL_RPATH_USE_LINK_PATH ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(graphkit_cuda SYSTEM PRIVATE
  $<TARGET_PROPERTY:absl::strings,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(graphkit_cuda PRIVATE CUDA::cublas CUDA::cudart_static CUDA::cusparse cudnn)
target_link_options(graphkit_cuda PRIVATE LINKER:--no-undefined)
