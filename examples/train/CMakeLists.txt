find_package(CLI11 REQUIRED CONFIG)

# The network alone, which sinter-bench times too.
add_library(gpt STATIC gpt.cc)
target_include_directories(gpt PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(gpt PUBLIC sinter::sinter)

add_executable(train checkpoint.cc corpus.cc main.cc)
target_link_libraries(train PRIVATE gpt examples_common CLI11::CLI11)
target_compile_options(train PRIVATE -O0) # CLI11 is slow to optimise, and the work is in the kernels.
