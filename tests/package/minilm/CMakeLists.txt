# The model of examples/embed on the backend of examples/custom_backend, with nothing of Sinter but its package.
cmake_minimum_required(VERSION 3.25)
project(minilm_on_blas LANGUAGES CXX)

find_package(sinter 0.1 REQUIRED)
set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../../../examples)
add_subdirectory(${examples}/custom_backend custom_backend EXCLUDE_FROM_ALL)
add_subdirectory(${examples}/common common EXCLUDE_FROM_ALL)
add_subdirectory(${examples}/embed embed EXCLUDE_FROM_ALL)

add_executable(minilm_on_blas main.cc)
target_link_libraries(minilm_on_blas PRIVATE blas_backend embed_model)
