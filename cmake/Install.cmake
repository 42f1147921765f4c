# `cmake --install`: the programs, and the library of api/ for find_package(stepsim).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set_target_properties(stepsim stepsim_api PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS stepsim)
install(PROGRAMS ${PROJECT_BINARY_DIR}/stepsim-probes TYPE BIN OPTIONAL)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/stepsim)
install(TARGETS stepsim_api EXPORT stepsim INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES api/stepsim.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/stepsim)
install(EXPORT stepsim FILE stepsimConfig.cmake NAMESPACE stepsim:: DESTINATION ${package})
write_basic_package_version_file(stepsimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stepsimConfigVersion.cmake DESTINATION ${package})
