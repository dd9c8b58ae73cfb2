find_path(SINTER_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_package(nlohmann_json REQUIRED CONFIG)

# Reading files, which the tests use too. It has hidden copies of a few of libsinter's files that hold no state.
add_library(sinter_onnx_files STATIC
  proto.cc stored_tensors.cc value.cc ../io/bad_file.cc ../io/file.cc ../io/quote.cc ../ir/interpreter/element.cc)
target_include_directories(sinter_onnx_files PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sinter_onnx_files SYSTEM PUBLIC ${SINTER_PROTOZERO_INCLUDE_DIR})
target_link_libraries(sinter_onnx_files PUBLIC absl::strings absl::str_format PRIVATE nlohmann_json::nlohmann_json)
target_precompile_headers(sinter_onnx_files REUSE_FROM sinter_abseil_headers)

# The fuzzer links these objects without libsinter, which cannot be built without the compiler.
add_library(sinter_onnx_importer OBJECT
  model.cc network.cc ports.cc recording.cc
  ops/activations.cc ops/arithmetic.cc ops/attention.cc ops/call.cc ops/compositions.cc ops/convolution.cc
  ops/indexing.cc ops/losses.cc ops/norms.cc ops/ops.cc ops/pooling.cc ops/products.cc ops/quantization.cc
  ops/recurrent.cc ops/reductions.cc ops/resize.cc ops/shapes.cc ops/sources.cc ops/windows.cc)
target_link_libraries(sinter_onnx_importer PUBLIC sinter_onnx_files)
target_precompile_headers(sinter_onnx_importer REUSE_FROM sinter_abseil_headers)

add_library(sinter_onnx SHARED)
sinter_library(sinter_onnx onnx)
target_link_libraries(sinter_onnx PUBLIC sinter PRIVATE sinter_onnx_importer)
