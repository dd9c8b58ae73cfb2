find_package(dlpack REQUIRED CONFIG)

sinter_device_test(formats SOURCES dlpack_test.cc gguf_test.cc npy_test.cc safetensors_test.cc
  LINKS sinter::sinter dlpack::dlpack sinter_write_faults)
target_compile_definitions(formats_test PRIVATE SINTER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

sinter_test(borrow SOURCES borrow_test.cc LINKS sinter::sinter)

sinter_test_program(cuda_interop SOURCES cuda_interop_test.cc LINKS sinter::sinter ${CMAKE_DL_LIBS})
add_test(NAME cuda_interop.cuda COMMAND cuda_interop_test)
set_tests_properties(cuda_interop.cuda PROPERTIES
  ENVIRONMENT SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/cuda_interop SKIP_RETURN_CODE 77)

add_executable(program_client program_client.cc ${PROJECT_SOURCE_DIR}/examples/classify/resnet.cc)
target_compile_options(program_client PRIVATE -O0)
target_link_libraries(program_client PRIVATE sinter::sinter sinter_write_faults ${CMAKE_DL_LIBS})
sinter_device_test(program SOURCES program_test.cc program_file_test.cc program_processes_test.cc LINKS sinter_internals)
target_compile_definitions(program_test PRIVATE SINTER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(program_test program_client)
find_package(FlatBuffers REQUIRED CONFIG)
target_include_directories(program_test SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/io ${PROJECT_BINARY_DIR}/runtime
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
