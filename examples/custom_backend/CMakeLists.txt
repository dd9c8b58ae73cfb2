# A project of its own: `cmake -S examples/custom_backend -B FOLDER -DCMAKE_PREFIX_PATH=PREFIX`.
cmake_minimum_required(VERSION 3.25)
project(custom_backend LANGUAGES CXX)

if(NOT TARGET sinter::sinter)
  find_package(sinter 0.1 REQUIRED)
endif()
find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_path(OPENBLAS_INCLUDE cblas.h PATH_SUFFIXES openblas REQUIRED)

add_library(blas_backend STATIC backend.cc kernels.cc)
target_include_directories(blas_backend INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(blas_backend SYSTEM PRIVATE ${OPENBLAS_INCLUDE})
target_link_libraries(blas_backend PUBLIC sinter::sinter PRIVATE ${OPENBLAS_LIBRARY})

add_executable(custom_backend main.cc)
target_link_libraries(custom_backend PRIVATE blas_backend sinter::conformance)
