add_library(random_programs STATIC agreement.cc forms.cc generator.cc program.cc shrinking.cc sparse_agreement.cc)
target_link_libraries(random_programs PUBLIC sinter_test_support)
target_compile_options(random_programs PRIVATE -O0)

sinter_device_test(random_graphs SOURCES random_graphs_test.cc small_device_test.cc LINKS random_programs)
