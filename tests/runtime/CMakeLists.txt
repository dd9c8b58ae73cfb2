# One run covers every device that is there. Vulkan's validation layer must stay silent.
find_package(SPIRV-Tools REQUIRED CONFIG)
sinter_test(backend SOURCES backend_test.cc step_kernel.cc LINKS sinter_backends SPIRV-Tools-static)
set_property(TEST backend APPEND PROPERTY ENVIRONMENT VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
             VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set_tests_properties(backend PROPERTIES FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")

sinter_test(runtime SOURCES cooperative_matrices_test.cc recording_cache_test.cc storage_test.cc stream_test.cc
            LINKS sinter_runtime)
