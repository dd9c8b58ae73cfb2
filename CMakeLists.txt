cmake_minimum_required(VERSION 3.25)

file(STRINGS include/sinter/version.h version REGEX "^#define SINTER_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(sinter VERSION ${version} LANGUAGES C CXX) # LLVM's package runs C compile checks.

option(SINTER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SINTER_BUILD_PROGRAMS "Build the sinter command, the examples and sinter-bench" ${PROJECT_IS_TOP_LEVEL})
option(SINTER_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/settings.cmake)
include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)
include(cmake/precompiled.cmake)
include(cmake/components.cmake)

# Each folder may include only those before it.
foreach(folder IN ITEMS ir codegen runtime fusers passes tensor io)
  add_subdirectory(${folder})
endforeach()
sinter_define_libraries()
add_subdirectory(conformance)
add_subdirectory(onnx)
include(cmake/install.cmake)

if(SINTER_BUILD_PROGRAMS)
  add_subdirectory(cli)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(SINTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
