if(NOT TARGET sinter-bench)
  return()
endif()

sinter_test(bench_measure SOURCES measure_test.cc LINKS bench_workloads)

# Every workload's check, at sizes that are small and not round.
foreach(device IN ITEMS cpu vulkan cuda)
  add_test(NAME bench.${device} COMMAND sinter-bench --check --scale 0.0001 --device ${device})
  set_tests_properties(bench.${device} PROPERTIES ENVIRONMENT SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/bench)
endforeach()
set_tests_properties(bench.vulkan PROPERTIES COST 100)
set_tests_properties(bench.cuda PROPERTIES SKIP_RETURN_CODE 2)

add_test(NAME bench_sweep COMMAND sinter-bench --check --scale 0.0001 --device cpu
  softmax:f32:13 layer_norm:bf16:1025 matmul:f32:90000x33x70 minilm:f32:1)
set_tests_properties(bench_sweep PROPERTIES ENVIRONMENT SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/bench)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME bench_compare COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/compare_test.py)
  set_tests_properties(bench_compare PROPERTIES ENVIRONMENT SINTER_BENCH=$<TARGET_FILE:sinter-bench>)
endif()
