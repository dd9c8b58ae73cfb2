find_package(CLI11 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_path(SINTER_UTF8PROC_INCLUDE utf8proc.h REQUIRED)
# The static library is preferred, so that a built program runs on a machine that lacks the package.
find_library(SINTER_UTF8PROC NAMES libutf8proc.a utf8proc REQUIRED)

get_filename_component(root ../.. ABSOLUTE)
add_library(embed_model STATIC bert.cc encoder.cc model_folder.cc text.cc tokenizer.cc)
target_include_directories(embed_model PUBLIC ${root} PRIVATE ${SINTER_UTF8PROC_INCLUDE})
target_compile_definitions(embed_model PUBLIC SINTER_SOURCE_DIR="${root}")
target_link_libraries(embed_model PUBLIC sinter::sinter PRIVATE nlohmann_json::nlohmann_json ${SINTER_UTF8PROC})

add_executable(embed main.cc)
target_link_libraries(embed PRIVATE embed_model CLI11::CLI11)
set_source_files_properties(main.cc model_folder.cc PROPERTIES COMPILE_OPTIONS -O0) # Slow to optimise, and run once.
