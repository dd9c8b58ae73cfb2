# SINTER_SANITIZE: the sanitizers for everything in the tree but the files that see LLVM.

set(SINTER_SANITIZE "" CACHE STRING "What to give -fsanitize=, such as address,undefined or thread")

if(SINTER_SANITIZE)
  add_compile_options(-fsanitize=${SINTER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_definitions(SINTER_SANITIZED)
  add_link_options(-fsanitize=${SINTER_SANITIZE})
  string(REPLACE "-O2" "-O1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  # A sanitizer's runtime is in the program, so a library has symbols of it that are not defined.
  set(sinter_no_undefined "")
else()
  set(sinter_no_undefined LINKER:--no-undefined)
endif()
