# The package that `find_package(sinter)` finds. It holds no absolute path, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sinter)

# libsinter looks for the compiler beside itself. Users never link to it.
install(TARGETS sinter sinter_conformance sinter_onnx EXPORT sinter LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS sinter_codegen LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sinter DESTINATION include)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

# The public headers need no other package, so the exported targets are the whole configuration.
install(EXPORT sinter NAMESPACE sinter:: FILE sinterTargets.cmake DESTINATION ${package_dir})
file(CONFIGURE OUTPUT package/sinterConfig.cmake @ONLY
     CONTENT "include(\"\${CMAKE_CURRENT_LIST_DIR}/sinterTargets.cmake\")\n")
write_basic_package_version_file(package/sinterConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
