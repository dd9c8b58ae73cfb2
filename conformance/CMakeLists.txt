# The comparison with the interpreter, which Sinter's own tests use too. Whoever links it supplies the rest of Sinter.
add_library(sinter_reference STATIC reference/expectation.cc reference/inputs.cc reference/tolerance.cc)
target_include_directories(sinter_reference PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

# The interpreter has no state, so this library can have a hidden copy. All else comes from the one libsinter.
add_library(sinter_conformance SHARED
  cases.cc check.cc claims.cc contract.cc generated_code.cc operands.cc ops.cc quantized.cc report.cc
  $<TARGET_OBJECTS:sinter_interpreter> ../ir/block_format.cc ../ir/index_algebra.cc ../ir/view.cc)
sinter_library(sinter_conformance conformance)
target_link_libraries(sinter_conformance PUBLIC sinter PRIVATE sinter_reference absl::flat_hash_map Threads::Threads)
target_precompile_headers(sinter_conformance REUSE_FROM sinter_abseil_headers)
