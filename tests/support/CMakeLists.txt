add_library(sinter_test_support STATIC inputs.cc reference.cc tolerance.cc)
target_link_libraries(sinter_test_support PUBLIC sinter_internals GTest::gtest)
