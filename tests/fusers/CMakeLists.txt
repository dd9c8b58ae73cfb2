sinter_test(fusers SOURCES cost_model_test.cc registry_test.cc LINKS sinter_fusers)
sinter_device_test(fusion
  SOURCES attention_test.cc barrier_test.cc blocking_test.cc corners_test.cc cpu_schedules_test.cc fusion_test.cc
          gpu_schedules_test.cc packing_test.cc products_test.cc small_rows_test.cc
  LINKS sinter_test_support)
sinter_device_test(layout SOURCES layout_test.cc LINKS sinter_test_support)
sinter_device_test(quantized SOURCES quantized_test.cc LINKS sinter_test_support)
sinter_device_test(tensor_cores SOURCES tensor_cores_test.cc LINKS sinter_test_support)
sinter_test(replacement SOURCES replacement_test.cc LINKS sinter_test_support)
sinter_test(reentry SOURCES reentry_test.cc LINKS sinter::sinter)

# On lavapipe, attention takes most of the time of `fusion`, so it is a test of its own there.
add_test(NAME attention.vulkan COMMAND fusion_test --gtest_filter=Attention*)
foreach(name IN ITEMS ENVIRONMENT FAIL_REGULAR_EXPRESSION COST)
  get_test_property(fusion.vulkan ${name} value)
  set_property(TEST attention.vulkan PROPERTY ${name} ${value})
endforeach()
set_property(TEST fusion.vulkan APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-Attention*)
