set(patterns include/*.h include/*.def runtime/*.fbs)
foreach(folder IN ITEMS ir codegen runtime fusers passes tensor)
  list(APPEND patterns ${folder}/*.h ${folder}/*.cc)
endforeach()
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE hashed_sources CONFIGURE_DEPENDS ${patterns})
list(JOIN hashed_sources "\n" hashed_list)
file(CONFIGURE OUTPUT hashed_sources.txt CONTENT "${hashed_list}\n" @ONLY)
add_custom_command(
  OUTPUT build_id.cc
  COMMAND ${CMAKE_COMMAND} -DLIST=hashed_sources.txt -DSALT=${LLVM_PACKAGE_VERSION} -DOUTPUT=build_id.cc
          -P ${PROJECT_SOURCE_DIR}/cmake/build_id.cmake
  DEPENDS ${hashed_sources} ${CMAKE_CURRENT_BINARY_DIR}/hashed_sources.txt
  VERBATIM)

sinter_component(ir
  SOURCES binary.cc block_format.cc build_id.cc capabilities.cc dtype.cc index_algebra.cc intern.cc kernel.cc lanes.cc
          named_call.cc op.cc quant_format.cc shape.cc version.cc view.cc
  LINKS absl::flat_hash_map absl::flat_hash_set absl::strings absl::str_format)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS SINTER_VERSION_TEXT="${PROJECT_VERSION}")
add_subdirectory(graph)
add_subdirectory(interpreter)
