add_subdirectory(quickstart)
add_subdirectory(embed)
add_subdirectory(classify)
add_subdirectory(train)
add_subdirectory(newton)
add_subdirectory(custom_provider)
add_subdirectory(custom_kernel)

# scripts/run installs only what the library needs, and OpenBLAS is not among that.
find_library(OPENBLAS_LIBRARY openblas)
if(OPENBLAS_LIBRARY)
  add_subdirectory(custom_backend)
endif()
