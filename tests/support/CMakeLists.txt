add_library(sinter_test_support STATIC reference.cc)
target_link_libraries(sinter_test_support PUBLIC sinter_reference sinter_internals GTest::gtest)
sinter_test(tolerance SOURCES tolerance_test.cc LINKS sinter_test_support)
