sinter_test(ops SOURCES errors_test.cc recording_test.cc values_test.cc LINKS sinter_test_support)
if(SINTER_SANITIZE)
  target_compile_definitions(ops_test PRIVATE SINTER_SANITIZED)
endif()
