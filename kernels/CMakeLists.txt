graphkit_library(tensor
  base/census.cc
  base/cpu_quota.cc
  base/dtype.cc
  base/file.cc
  base/fixed_team.cc
  base/float_mode.cc
  base/locality.cc
  base/parallel.cc
  base/status.cc
  base/stop_condition.cc
  base/suggest.cc
  base/text.cc
  container/homes.cc
  container/matrix_product.cc
  device/device.cc
  device/loader.cc
  tensor/cast.cc
  tensor/dlpack.cc
  tensor/drift.cc
  tensor/enqueue.cc
  tensor/format.cc
  tensor/memory.cc
  tensor/npy.cc
  tensor/product.cc
  tensor/random.cc
  tensor/rows.cc
  tensor/scatter_rows.cc
  tensor/scratch.cc
  tensor/shape.cc
  tensor/tensor.cc
  tensor/transfer.cc
  tensor/transpose.cc
  tensor/transpose_block.cc
  layout/layout.cc
  layout/memory_format.cc
  sparse/coalesce.cc
  sparse/convert.cc
  sparse/coo.cc
  sparse/entries.cc
  sparse/math.cc
  sparse/on_gpu.cc
  sparse/product.cc
  sparse/reshape.cc
  sparse/row_product.cc
  sparse/values.cc)
target_link_libraries(graphkit_tensor
  PUBLIC absl::flat_hash_map absl::inlined_vector absl::statusor absl::strings
  PRIVATE absl::str_format $<BUILD_INTERFACE:dlpack::dlpack> hwy::hwy hwy::hwy_contrib
          OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
set(build_facts
  GRAPHKIT_HAS_CUDA=$<BOOL:${GRAPHKIT_HAS_CUDA}>
  GRAPHKIT_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}"
  # A wheel is put together in a temporary folder.
  GRAPHKIT_PREFIX="$<IF:$<BOOL:${SKBUILD}>,/usr/local,${CMAKE_INSTALL_PREFIX}>")
set_source_files_properties(device/device.cc PROPERTIES COMPILE_DEFINITIONS "${build_facts}")

if(GRAPHKIT_HAS_CUDA)
  add_subdirectory(cuda)
endif()

# Part of graphkit::runtime.
graphkit_library(cpu
  cpu/attention.cc
  cpu/convolution.cc
  cpu/fixed_point.cc
  cpu/integer_convolution.cc
  cpu/depthwise.cc
  cpu/depthwise_row.cc
  cpu/direct.cc
  cpu/epilogue.cc
  cpu/fourier.cc
  cpu/gemm.cc
  cpu/linear_algebra.cc
  cpu/matmul.cc
  cpu/onednn.cc
  cpu/pooling.cc
  cpu/quantized.cc
  cpu/quantized_depthwise.cc
  cpu/quantized_direct.cc
  cpu/reduce.cc
  cpu/row_program.cc
  cpu/special.cc
  cpu/vector_math.cc
  cpu/window_rows.cc
  cpu/winograd.cc
  cpu/winograd_guard.cc
  common/weight_cache.cc
  common/window.cc
  gpu/int8_convolution.cc
  gpu/lines.cc
  gpu/rows.cc
  gpu/weights.cc
  gpu/windows.cc
  image/bmp.cc
  image/gif.cc
  image/image.cc
  image/jpeg.cc
  image/png.cc
  text/hash.cc
  text/unicode.cc)
set_property(TARGET graphkit_cpu PROPERTY PRECOMPILE_HEADERS)
target_precompile_headers(graphkit_cpu REUSE_FROM graphkit_tensor)
target_link_libraries(graphkit_cpu PUBLIC graphkit::tensor
  PRIVATE DNNL::dnnl hwy::hwy $<BUILD_INTERFACE:Eigen3::Eigen> OpenMP::OpenMP_CXX PkgConfig::xxhash
          GIF::GIF ICU::uc JPEG::JPEG PNG::PNG)

graphkit_test(kernels_test graphkit::cpu dlpack::dlpack hwy::hwy)
graphkit_test_uses_openmp(base/parallel_test.cc)
