find_package(dlpack REQUIRED CONFIG)

sinter_device_test(formats SOURCES dlpack_test.cc npy_test.cc safetensors_test.cc LINKS sinter::sinter dlpack::dlpack)
target_compile_definitions(formats_test PRIVATE SINTER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

sinter_test(borrow SOURCES borrow_test.cc LINKS sinter::sinter)

sinter_test_program(cuda_interop SOURCES cuda_interop_test.cc LINKS sinter::sinter ${CMAKE_DL_LIBS})
add_test(NAME cuda_interop.cuda COMMAND cuda_interop_test)
set_tests_properties(cuda_interop.cuda PROPERTIES
  ENVIRONMENT SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/cuda_interop SKIP_RETURN_CODE 77)
