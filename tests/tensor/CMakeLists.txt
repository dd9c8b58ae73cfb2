add_executable(service_client client.cc)
target_link_libraries(service_client PRIVATE sinter::sinter Threads::Threads)

sinter_device_test(service SOURCES endurance_test.cc evaluation_test.cc processes_test.cc LINKS sinter_internals)
add_dependencies(service_test service_client)
set_source_files_properties(processes_test.cc PROPERTIES COMPILE_DEFINITIONS
  "SINTER_TEST_CLIENT=\"$<TARGET_FILE:service_client>\";SINTER_TEST_LIBRARY=\"$<TARGET_SONAME_FILE:sinter>\"")
sinter_test(compiling SOURCES compiling_test.cc LINKS sinter_internals)
sinter_device_test(compile SOURCES compile_test.cc replay_test.cc tree_test.cc LINKS sinter::sinter Threads::Threads)
find_package(nlohmann_json REQUIRED CONFIG)
sinter_device_test(profile SOURCES profile_test.cc LINKS sinter::sinter nlohmann_json::nlohmann_json Threads::Threads)
sinter_device_test(tuning SOURCES tuning_test.cc LINKS sinter_test_support)
add_subdirectory(ops)
add_subdirectory(transforms)
