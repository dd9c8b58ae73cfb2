# Each file registers its backends and kernels before `main`, since the first tensor op seals the registries.
sinter_device_test(extension
  SOURCES cublaslt_test.cc custom_op_test.cc kernel_registry_test.cc routing_test.cc
  LINKS random_programs)
