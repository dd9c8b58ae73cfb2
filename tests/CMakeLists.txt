find_package(GTest REQUIRED CONFIG)

# sinter_test(NAME SOURCES file... LINKS target...) defines the test program NAME_test, with a cache folder of its own.
function(sinter_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LINKS} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0) # Optimising GoogleTest's macros would double the build time.
  set_target_properties(${name}_test PROPERTIES BUILD_RPATH "$ORIGIN/../lib")
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT SINTER_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache/${name})
endfunction()

foreach(folder IN ITEMS support ir codegen runtime fusers passes tensor io conformance examples)
  add_subdirectory(${folder})
endforeach()
