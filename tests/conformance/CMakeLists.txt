sinter_device_test(conformance
  SOURCES elementwise_test.cc faults_test.cc manipulation_test.cc matmul_test.cc random_graph.cc random_graph_test.cc
          random_test.cc reduction_test.cc
  LINKS sinter_test_support)

# Each family of ops that has stored results of PyTorch is a test that links this.
add_library(sinter_pytorch_cases STATIC pytorch_cases.cc)
target_link_libraries(sinter_pytorch_cases PUBLIC sinter_test_support)
target_compile_definitions(sinter_pytorch_cases PRIVATE SINTER_FIXTURE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")
