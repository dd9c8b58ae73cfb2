sinter_device_test(conformance
  SOURCES elementwise_test.cc faults_test.cc manipulation_test.cc matmul_test.cc random_test.cc reduction_test.cc
  LINKS sinter_test_support)

# The families of ops that have stored results of PyTorch.
sinter_device_test(pytorch
  SOURCES attention_test.cc compositions_test.cc indexing_test.cc pytorch_cases.cc training_test.cc vision_test.cc
  LINKS sinter_test_support)
target_compile_definitions(pytorch_test PRIVATE SINTER_FIXTURE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")

# The installed library. These link libsinter, as its users do.
sinter_device_test(installed_suite SOURCES installed_suite_test.cc LINKS sinter::conformance)
sinter_test(flawed_backends SOURCES fake_backend.cc flawed_backends_test.cc LINKS sinter::conformance)
