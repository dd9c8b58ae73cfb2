# The package that `find_package(sinter)` finds. It holds no absolute path, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sinter)

# libsinter looks for the compiler beside itself. Users never link to it.
install(TARGETS sinter sinter_conformance sinter_onnx EXPORT sinter LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS sinter_codegen LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} NAMELINK_SKIP)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sinter DESTINATION include)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

# The notices of what is linked statically or compiled from headers, where Debian's packages have them.
foreach(package IN ITEMS llvm-22-dev libabsl-dev libtbb-dev libvulkan-dev libvulkan-volk-dev libflatbuffers-dev
        libxxhash-dev nlohmann-json3-dev libdlpack-dev libprotozero-dev libcli11-dev libutf8proc-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party
          RENAME ${package}.txt OPTIONAL)
endforeach()

# The public headers need no other package, so the exported targets are the whole configuration.
install(EXPORT sinter NAMESPACE sinter:: FILE sinterTargets.cmake DESTINATION ${package_dir})
file(CONFIGURE OUTPUT package/sinterConfig.cmake @ONLY
     CONTENT "include(\"\${CMAKE_CURRENT_LIST_DIR}/sinterTargets.cmake\")\n")
write_basic_package_version_file(package/sinterConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

# `cpack` makes an archive of the same files, and `cpack -G DEB` a Debian package.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_VENDOR "The Sinter authors")
  set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Lazy tensor compiler for C++20")
  set(CPACK_PACKAGE_DESCRIPTION "Sinter fuses tensor ops into kernels for CUDA, Vulkan and CPUs.")
  set(CPACK_PACKAGE_FILE_NAME sinter-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libvulkan1)
  include(CPack)
endif()
