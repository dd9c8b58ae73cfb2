find_package(nlohmann_json REQUIRED CONFIG)
find_path(SINTER_UTF8PROC_INCLUDE utf8proc.h REQUIRED)
# The static library is preferred, so that a built program runs on a machine that lacks the package.
find_library(SINTER_UTF8PROC NAMES libutf8proc.a utf8proc REQUIRED)

get_filename_component(root ../.. ABSOLUTE)
add_library(examples_common STATIC text.cc)
target_include_directories(examples_common PUBLIC ${root} ${SINTER_UTF8PROC_INCLUDE})
target_compile_definitions(examples_common PUBLIC SINTER_SOURCE_DIR="${root}")
target_link_libraries(examples_common PUBLIC sinter::sinter nlohmann_json::nlohmann_json ${SINTER_UTF8PROC})
