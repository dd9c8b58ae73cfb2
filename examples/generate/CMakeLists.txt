find_package(CLI11 REQUIRED CONFIG)
find_path(SINTER_PCRE2_INCLUDE pcre2.h REQUIRED)
find_library(SINTER_PCRE2 NAMES libpcre2-8.a pcre2-8 REQUIRED)

# The network and its decoding loop, which sinter-bench times too.
add_library(llama STATIC decoder.cc llama.cc)
target_include_directories(llama PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(llama PUBLIC sinter::sinter)

add_library(generate_model STATIC chat.cc folder_model.cc folder_vocabulary.cc gguf_model.cc model.cc pattern.cc
                                  tokenizer.cc)
target_include_directories(generate_model SYSTEM PRIVATE ${SINTER_PCRE2_INCLUDE})
target_link_libraries(generate_model PUBLIC llama examples_common PRIVATE ${SINTER_PCRE2})

add_executable(generate main.cc)
target_link_libraries(generate PRIVATE generate_model CLI11::CLI11)
set_source_files_properties(main.cc folder_model.cc PROPERTIES COMPILE_OPTIONS -O0) # Slow to optimise, and run once.
