# Neither program needs the compiler, or can load it.
find_package(FlatBuffers REQUIRED CONFIG)
add_library(fuzz_samples OBJECT samples.cc)
target_link_libraries(fuzz_samples PUBLIC sinter_internals)
target_include_directories(fuzz_samples SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/io ${SINTER_PROTOZERO_INCLUDE_DIR}
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(fuzz_samples PUBLIC -O0)

add_executable(fuzz_seeds seeds.cc onnx_seeds.cc)
target_link_libraries(fuzz_seeds PRIVATE fuzz_samples)

add_executable(fuzz_parsers targets.cc)
target_link_libraries(fuzz_parsers PRIVATE fuzz_samples sinter_onnx_importer)
if(SINTER_SANITIZE MATCHES fuzzer)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
  return()
endif()

target_sources(fuzz_parsers PRIVATE replay.cc)
add_test(NAME fuzz_seeds COMMAND fuzz_seeds seeds)
set_tests_properties(fuzz_seeds PROPERTIES FIXTURES_SETUP fuzz_seeds)
foreach(target IN ITEMS safetensors npy gguf plan program onnx)
  add_test(NAME fuzz.${target} COMMAND fuzz_parsers seeds/${target})
  set_tests_properties(fuzz.${target} PROPERTIES FIXTURES_REQUIRED fuzz_seeds ENVIRONMENT SINTER_FUZZ_TARGET=${target})
endforeach()
