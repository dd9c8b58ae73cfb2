find_package(CLI11 REQUIRED CONFIG)

add_library(embed_model STATIC bert.cc encoder.cc model_folder.cc tokenizer.cc)
target_link_libraries(embed_model PUBLIC examples_common)

add_executable(embed main.cc)
target_link_libraries(embed PRIVATE embed_model CLI11::CLI11)
set_source_files_properties(main.cc model_folder.cc PROPERTIES COMPILE_OPTIONS -O0) # Slow to optimise, and run once.
