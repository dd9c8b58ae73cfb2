add_library(sinter_test_support STATIC reference.cc)
target_link_libraries(sinter_test_support PUBLIC sinter_reference sinter_internals GTest::gtest)

add_library(sinter_write_faults OBJECT write_faults.cc)
target_include_directories(sinter_write_faults PUBLIC ${PROJECT_SOURCE_DIR})

sinter_test(tolerance SOURCES tolerance_test.cc LINKS sinter_test_support)
