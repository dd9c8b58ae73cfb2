add_executable(custom_provider main.cc)
target_link_libraries(custom_provider PRIVATE sinter::sinter)
