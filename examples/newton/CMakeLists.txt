find_package(CLI11 REQUIRED CONFIG)

add_executable(newton banded.cc main.cc)
target_include_directories(newton PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(newton PRIVATE sinter::sinter CLI11::CLI11)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0) # CLI11 is slow to optimise.
