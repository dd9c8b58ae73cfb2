find_package(GTest REQUIRED CONFIG)

sinter_precompiled(sinter_test_headers <filesystem> <gmock/gmock.h>)
target_link_libraries(sinter_test_headers PRIVATE GTest::gmock)
target_compile_options(sinter_test_headers PRIVATE -O0)

if(SINTER_SANITIZE)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/sanitizer_options.cmake)
endif()

function(sinter_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LINKS} GTest::gmock)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name}_test PRIVATE -O0) # Optimising GoogleTest's macros would double the build time.
  # The precompiled headers are a library's, so these files are compiled as a library's too.
  target_compile_options(${name}_test PRIVATE -fPIC)
  target_precompile_headers(${name}_test REUSE_FROM sinter_test_headers)
  set_target_properties(${name}_test PROPERTIES BUILD_RPATH "$ORIGIN/../lib")
  if(TARGET sinter_codegen)
    add_dependencies(${name}_test sinter_codegen)
  endif()
endfunction()

# sinter_test(NAME SOURCES file... LINKS target...) defines NAME_test and runs it once, on the CPU.
function(sinter_test name)
  sinter_test_program(${ARGV})
  target_link_libraries(${name}_test PRIVATE GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "SINTER_DEVICE=cpu;SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/${name}")
endfunction()

# The same, run once on each backend. Vulkan runs under the validation layer, and any message from it fails the test.
# CUDA is skipped where there is no such device.
function(sinter_device_test name)
  sinter_test_program(${ARGV})
  target_link_libraries(${name}_test PRIVATE sinter_device_test_main)
  foreach(device IN ITEMS cpu vulkan cuda)
    add_test(NAME ${name}.${device} COMMAND ${name}_test)
    set(environment SINTER_DEVICE=${device} SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/${name})
    set_tests_properties(${name}.${device} PROPERTIES ENVIRONMENT "${environment}")
  endforeach()
  set_property(TEST ${name}.vulkan APPEND PROPERTY ENVIRONMENT VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation)
  set_tests_properties(${name}.vulkan PROPERTIES FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
  set_tests_properties(${name}.vulkan PROPERTIES COST 100) # lavapipe is the slowest, so its runs start first.
  set_tests_properties(${name}.cuda PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_library(sinter_device_test_main OBJECT device_test_main.cc)
target_include_directories(sinter_device_test_main PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sinter_device_test_main PUBLIC GTest::gtest)

foreach(folder IN ITEMS support random_graphs ir codegen runtime fusers passes tensor io conformance extension onnx fuzz cli examples bench scripts docs package)
  add_subdirectory(${folder})
endforeach()
