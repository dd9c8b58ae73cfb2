find_package(CLI11 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)

add_library(bench_workloads STATIC check.cc measure.cc reference.cc workloads.cc)
target_include_directories(bench_workloads PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_workloads PUBLIC sinter::sinter)

add_executable(sinter-bench main.cc)
target_link_libraries(sinter-bench PRIVATE bench_workloads CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(sinter-bench PRIVATE -O0) # Nothing in it is timed, and CLI11 is slow to optimise.
