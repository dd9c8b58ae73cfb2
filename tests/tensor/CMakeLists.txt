add_library(sinter_varied_work OBJECT varied_work.cc)
target_include_directories(sinter_varied_work PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sinter_varied_work PUBLIC sinter::sinter Threads::Threads)

add_executable(service_client client.cc client_faults.cc)
target_link_libraries(service_client PRIVATE sinter_varied_work sinter_write_faults ${CMAKE_DL_LIBS})

add_executable(soak soak.cc)
target_link_libraries(soak PRIVATE sinter_varied_work)
add_test(NAME soak COMMAND soak 4 tight)
set_tests_properties(soak PROPERTIES ENVIRONMENT SINTER_DEVICE=cpu)

sinter_device_test(service SOURCES endurance_test.cc evaluation_test.cc processes_test.cc LINKS sinter_internals)
add_dependencies(service_test service_client)
set_source_files_properties(processes_test.cc PROPERTIES COMPILE_DEFINITIONS
  "SINTER_TEST_LIBRARY=\"$<TARGET_SONAME_FILE_NAME:sinter>\"")
sinter_device_test(faults SOURCES out_of_memory_test.cc provider_faults_test.cc LINKS sinter_internals)
sinter_test(compiling SOURCES compiling_test.cc LINKS sinter_internals)
sinter_device_test(compile SOURCES compile_test.cc replay_test.cc tree_test.cc LINKS sinter::sinter Threads::Threads)
find_package(nlohmann_json REQUIRED CONFIG)
sinter_device_test(profile SOURCES profile_test.cc LINKS sinter::sinter nlohmann_json::nlohmann_json Threads::Threads)
sinter_device_test(tuning SOURCES tuning_test.cc LINKS sinter_test_support)
add_subdirectory(ops)
add_subdirectory(transforms)
