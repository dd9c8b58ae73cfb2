sinter_test(ops SOURCES errors_test.cc recording_test.cc values_test.cc LINKS sinter_test_support)
