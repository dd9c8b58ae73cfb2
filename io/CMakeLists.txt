find_package(dlpack REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)

sinter_component(io
  SOURCES borrow.cc cuda_interop.cc dlpack.cc file.cc npy.cc npy_header.cc safetensors.cc safetensors_header.cc
  LINKS sinter_ops absl::strings)
target_link_libraries(sinter_io PRIVATE dlpack::dlpack nlohmann_json::nlohmann_json)
