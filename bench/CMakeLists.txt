# graphkit's side of the benchmarks, which the scripts here run in turns with the peers.
function(graphkit_benchmark name library)
  add_executable(bench_${name} ${name}.cc)
  graphkit_configure(bench_${name})
  target_link_libraries(bench_${name} PRIVATE ${library})
endfunction()

graphkit_benchmark(small_ops graphkit::runtime)
graphkit_benchmark(built_models graphkit::runtime)
graphkit_benchmark(batches graphkit::runtime)
graphkit_benchmark(gpu graphkit::runtime)
graphkit_benchmark(sparse graphkit::tensor)
graphkit_benchmark(layouts graphkit::tensor)
target_compile_options(bench_layouts PRIVATE -fopenmp-simd)
