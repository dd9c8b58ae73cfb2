add_library(sinter_codegen_math STATIC
  division.cc error_function.cc exponential.cc floats.cc hyperbolic.cc logarithm.cc power.cc roots.cc rough.cc trigonometric.cc)
target_include_directories(sinter_codegen_math PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_precompile_headers(sinter_codegen_math REUSE_FROM sinter_standard_headers)
