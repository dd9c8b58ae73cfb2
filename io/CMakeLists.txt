find_package(nlohmann_json REQUIRED CONFIG)

sinter_component(io
  SOURCES file.cc safetensors.cc safetensors_header.cc
  LINKS sinter_ops absl::strings)
target_link_libraries(sinter_io PRIVATE nlohmann_json::nlohmann_json)
