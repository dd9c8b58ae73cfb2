sinter_device_test(safetensors SOURCES safetensors_test.cc LINKS sinter::sinter)
target_compile_definitions(safetensors_test PRIVATE SINTER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
