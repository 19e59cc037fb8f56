# Loaded on demand, so it links nothing of graphkit's.
add_library(graphkit_cuda MODULE
  blas.cc
  context.cc
  descriptors.cc
  dnn.cc
  kernels.cu
  module.cc
  sort.cu
  staging.cc
  transpose.cu
  tuning.cc)
graphkit_configure(graphkit_cuda)
graphkit_configure_cuda(graphkit_cuda)
# Denormals are flushed as on the CPU. A spill is a warning, and so an error in a strict build.
target_compile_options(graphkit_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--ftz=true;--ptxas-options=--warn-on-spills>")
# This lets six blocks share a multiprocessor.
set_source_files_properties(transpose.cu PROPERTIES COMPILE_OPTIONS --maxrregcount=40)
set_target_properties(graphkit_cuda PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  CUDA_VISIBILITY_PRESET hidden
  INSTALL_RPATH_USE_LINK_PATH ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(graphkit_cuda SYSTEM PRIVATE
  $<TARGET_PROPERTY:absl::strings,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(graphkit_cuda PRIVATE CUDA::cublasLt CUDA::cudart_static cudnn)
target_link_options(graphkit_cuda PRIVATE LINKER:--no-undefined)
