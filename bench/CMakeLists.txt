find_package(CLI11 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)

add_library(bench_workloads STATIC
  check.cc derivatives.cc gpt2.cc llama.cc measure.cc minilm.cc reference.cc step_times.cc sweep.cc vision.cc vision_reference.cc
  workloads.cc)
target_include_directories(bench_workloads PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_workloads PUBLIC embed_model gpt llama resnet sinter::sinter)
# It runs whole networks on the host, and GCC vectorizes its loops only at this level.
set_source_files_properties(vision_reference.cc PROPERTIES COMPILE_OPTIONS -O3)

add_executable(sinter-bench main.cc)
target_link_libraries(sinter-bench PRIVATE bench_workloads CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(sinter-bench PRIVATE -O0) # Nothing in it is timed, and CLI11 is slow to optimise.

add_executable(sinter-host-bench host_calls.cc host_graphs.cc host_main.cc host_saved.cc host_start.cc)
target_include_directories(sinter-host-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sinter-host-bench PRIVATE resnet sinter::sinter ${CMAKE_DL_LIBS})
