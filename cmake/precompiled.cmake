# Parsing the headers of other libraries takes most of a file's time, in the compiler and in clang-tidy.

# sinter_precompiled(NAME HEADER...) defines a target that compiles the usual standard headers and the given ones.
# Targets with the same options take them by `target_precompile_headers(TARGET REUSE_FROM NAME)`.
function(sinter_precompiled name)
  set(standard algorithm array cmath functional map memory mutex optional set span sstream string vector)
  list(TRANSFORM standard REPLACE "(.+)" "<\\1>")
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_precompile_headers(${name} PRIVATE ${standard} ${ARGN})
endfunction()

sinter_precompiled(sinter_standard_headers)
sinter_precompiled(sinter_abseil_headers
  <absl/container/flat_hash_map.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>)
target_link_libraries(sinter_abseil_headers PRIVATE absl::flat_hash_map absl::strings absl::str_format)
