# What goes with the command, and the Debian package of it all.
add_custom_command(OUTPUT graphdiff.1.gz
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man_page.sh $<TARGET_FILE:graphdiff> > graphdiff.1
  COMMAND gzip -9nf graphdiff.1
  DEPENDS graphdiff man_page.sh)
add_custom_target(graphkit_man_page ALL DEPENDS graphdiff.1.gz)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME graphdiff)
set(share ${CMAKE_INSTALL_DATADIR})
install(TARGETS graphdiff)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/graphdiff.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${share}/bash-completion/completions RENAME graphdiff)
install(FILES completion.zsh DESTINATION ${share}/zsh/vendor-completions RENAME _graphdiff)
install(FILES ../LICENSE DESTINATION ${share}/doc/graphdiff RENAME copyright)
install(DIRECTORY ../docs/ DESTINATION ${share}/doc/graphdiff)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL graphdiff)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The graphkit authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_GRAPHDIFF_PACKAGE_NAME graphdiff)
set(CPACK_DEBIAN_GRAPHDIFF_DESCRIPTION
    "graphdiff says what changed between two models, and runs them on the CPU.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git, graphviz")
include(CPack)
