sinter_device_test(conformance
  SOURCES elementwise_test.cc faults_test.cc manipulation_test.cc matmul_test.cc random_graph.cc random_graph_test.cc
          random_test.cc reduction_test.cc
  LINKS sinter_test_support)
