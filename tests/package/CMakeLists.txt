# Projects outside the tree, each built against CPack's archive, and one that builds Sinter for itself.
# An instrumented library would need them all to be instrumented too.
if(SINTER_SANITIZE)
  return()
endif()

set(work ${CMAKE_CURRENT_BINARY_DIR}/work)

add_test(NAME package.install
  COMMAND ${CMAKE_COMMAND} -DCPACK=${CMAKE_CPACK_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DWORK=${work}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/install.cmake)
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

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME package.exports COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.py)
  set_tests_properties(package.exports PROPERTIES
    FIXTURES_REQUIRED package ENVIRONMENT "SINTER_PREFIX=${work}/unpacked;SINTER_VERSION=${PROJECT_VERSION}")
endif()

# It uses GCC where there is one, so that both compilers build the libraries.
find_package(Git)
find_program(SINTER_GXX g++)
if(Git_FOUND)
  add_test(NAME package.fetch_content
    COMMAND ${CMAKE_COMMAND} -DGIT=${GIT_EXECUTABLE} -DTREE=${PROJECT_SOURCE_DIR} -DGENERATOR=${CMAKE_GENERATOR}
            -DWORK=${CMAKE_CURRENT_BINARY_DIR}/fetched -DCOMPILER=$<IF:$<BOOL:${SINTER_GXX}>,${SINTER_GXX},${CMAKE_CXX_COMPILER}>
            -DWERROR=${SINTER_WERROR} -P ${CMAKE_CURRENT_SOURCE_DIR}/fetch_content.cmake)
  set_tests_properties(package.fetch_content PROPERTIES COST 1000 ENVIRONMENT "SINTER_DEVICE=cpu;LD_LIBRARY_PATH=")
endif()

# Never built: it tells clang-tidy how the file is compiled.
add_library(consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cc)
target_link_libraries(consumer PRIVATE sinter::sinter)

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
