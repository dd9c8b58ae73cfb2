add_library(derivative_cases OBJECT cases.cc)
target_link_libraries(derivative_cases PUBLIC sinter_test_support)
target_compile_options(derivative_cases PRIVATE -O0)

sinter_device_test(derivatives SOURCES rules_test.cc science_test.cc training_test.cc
  LINKS derivative_cases sinter_test_support)
sinter_test(transforms SOURCES composition_test.cc interface_test.cc LINKS derivative_cases sinter_test_support)
