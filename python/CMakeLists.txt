# The wheel's compiled parts. pyproject.toml has the rest.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_DOMAIN graphkit NB_SUPPRESS_WARNINGS
  core/arrays.cc
  core/calls.cc
  core/comparing.cc
  core/module.cc
  core/running.cc)
graphkit_configure(_core)
graphkit_group_by_folder(_core)
target_compile_definitions(_core PRIVATE GRAPHKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE graphkit::executor dlpack::dlpack)
# Nothing of ours may stand in for another library's symbol, nor the other way round.
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

set(parts _core graphdiff $<TARGET_NAME_IF_EXISTS:graphkit_cuda>)
add_custom_target(graphkit_python DEPENDS ${parts})
install(TARGETS _core graphdiff DESTINATION graphkit COMPONENT python)
if(GRAPHKIT_HAS_CUDA)
  install(TARGETS graphkit_cuda DESTINATION graphkit COMPONENT python)
endif()
