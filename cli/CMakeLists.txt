add_executable(graphdiff
  canon.cc
  check.cc
  command.cc
  convert.cc
  diff.cc
  git.cc
  inputs.cc
  layout.cc
  main.cc
  npz.cc
  progress.cc
  rule_flags.cc
  run.cc
  run_diff_flags.cc
  run_report.cc
  samples.cc
  show.cc
  string_files.cc)
graphkit_configure(graphdiff)
graphkit_group_by_folder(graphdiff)
graphkit_optimize_lightly(graphdiff)
if(NOT GRAPHKIT_UNITY)
  target_precompile_headers(graphdiff PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
endif()
target_compile_definitions(graphdiff PRIVATE GRAPHKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(graphdiff PRIVATE graphkit::executor CLI11::CLI11 nlohmann_json::nlohmann_json
                                        PkgConfig::zip)

graphkit_test(cli_test nlohmann_json::nlohmann_json)
if(GRAPHKIT_BUILD_TESTS)
  add_dependencies(cli_test graphdiff)
endif()
