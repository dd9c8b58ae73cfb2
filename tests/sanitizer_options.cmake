# CTest reads this in a tree that has sanitizers. Tests ask for more memory than there is, and expect to be refused.
set(ENV{ASAN_OPTIONS} "allocator_may_return_null=1:$ENV{ASAN_OPTIONS}")
set(suppressions "suppressions='${CMAKE_CURRENT_LIST_DIR}/tsan_suppressions.txt'")
set(ENV{TSAN_OPTIONS} "allocator_may_return_null=1:halt_on_error=1:${suppressions}:$ENV{TSAN_OPTIONS}")
set(ENV{UBSAN_OPTIONS} "print_stacktrace=1:$ENV{UBSAN_OPTIONS}")
set(suppressions "suppressions='${CMAKE_CURRENT_LIST_DIR}/lsan_suppressions.txt'")
set(ENV{LSAN_OPTIONS} "print_suppressions=0:${suppressions}:$ENV{LSAN_OPTIONS}")
