set(package ${PROJECT_BINARY_DIR}/onnx-package)
add_test(NAME fetch_onnx_tests COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-onnx-tests ${package})
set_tests_properties(fetch_onnx_tests PROPERTIES FIXTURES_SETUP onnx_package)

sinter_test(onnx_nodes SOURCES nodes_test.cc LINKS sinter::onnx sinter_onnx_files)
set_property(TEST onnx_nodes APPEND PROPERTY ENVIRONMENT
  SINTER_ONNX_NODE_TESTS=${package}/packages/onnx/backend/test/data/node)
set_tests_properties(onnx_nodes PROPERTIES FIXTURES_REQUIRED onnx_package COST 100)

sinter_device_test(onnx_model SOURCES model_test.cc LINKS sinter::onnx sinter_onnx_files)
