sinter_device_test(math SOURCES math_test.cc LINKS sinter::sinter)
sinter_test(offline SOURCES cooperative_test.cc offline_test.cc LINKS random_programs)
