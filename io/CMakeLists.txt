find_package(dlpack REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(FlatBuffers REQUIRED CONFIG)

add_custom_command(
  OUTPUT manifest_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums --gen-object-api -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/program/manifest.fbs
  DEPENDS program/manifest.fbs
  VERBATIM)
sinter_component(io
  SOURCES bad_file.cc borrow.cc cuda_interop.cc dlpack.cc file.cc gguf.cc gguf_header.cc json.cc npy.cc npy_header.cc
          quote.cc safetensors.cc safetensors_header.cc safetensors_index.cc
          program/container.cc program/functions.cc program/load.cc program/manifest.cc program/manifest_builder.cc
          program/program.cc program/save.cc ${CMAKE_CURRENT_BINARY_DIR}/manifest_generated.h
  LINKS sinter_ops absl::strings)
target_link_libraries(sinter_io PRIVATE dlpack::dlpack nlohmann_json::nlohmann_json)
target_include_directories(sinter_io SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${SINTER_XXHASH_INCLUDE_DIR}
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
