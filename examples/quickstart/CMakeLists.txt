add_executable(quickstart main.cc)
target_link_libraries(quickstart PRIVATE sinter::sinter)
