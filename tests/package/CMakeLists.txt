# Projects outside the tree, each built against an installation that has been moved.
set(work ${CMAKE_CURRENT_BINARY_DIR}/work)

add_test(NAME package.install
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DWORK=${work} -P ${CMAKE_CURRENT_SOURCE_DIR}/install.cmake)
add_test(NAME package.remove COMMAND ${CMAKE_COMMAND} -E rm -rf ${work})
set_tests_properties(package.install PROPERTIES FIXTURES_SETUP package)
set_tests_properties(package.remove PROPERTIES FIXTURES_CLEANUP package)

function(sinter_package_test program source)
  add_test(NAME package.${program}
    COMMAND ${CMAKE_COMMAND} -DWORK=${work} -DSOURCE=${PROJECT_SOURCE_DIR}/${source} -DPROGRAM=${program}
            -DARGUMENTS=${ARGN} -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
            -DFLAGS=${CMAKE_CXX_FLAGS} -P ${CMAKE_CURRENT_SOURCE_DIR}/build_and_run.cmake)
  set_tests_properties(package.${program} PROPERTIES
    FIXTURES_REQUIRED package ENVIRONMENT "SINTER_DEVICE=cpu;LD_LIBRARY_PATH=")
endfunction()

sinter_package_test(consumer tests/package/consumer)
sinter_package_test(custom_kernel examples/custom_kernel)

if(TARGET custom_backend)
  sinter_package_test(custom_backend examples/custom_backend)
  sinter_package_test(minilm_on_blas tests/package/minilm ${PROJECT_SOURCE_DIR}/tests/examples/data/minilm.safetensors)
  set_property(TEST package.minilm_on_blas APPEND PROPERTY FIXTURES_REQUIRED minilm)
  # As the test embed does without the model, it skips itself, or with CI=true fails.
  set_tests_properties(package.minilm_on_blas PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: ")

  # Never built: it tells clang-tidy how the file is compiled.
  add_library(minilm_on_blas OBJECT EXCLUDE_FROM_ALL minilm/main.cc)
  target_link_libraries(minilm_on_blas PRIVATE blas_backend embed_model)
endif()
