add_library(sinter_test_support STATIC inputs.cc reference.cc tolerance.cc)
target_link_libraries(sinter_test_support PUBLIC sinter_internals GTest::gtest)
sinter_test(tolerance SOURCES tolerance_test.cc LINKS sinter_test_support)
