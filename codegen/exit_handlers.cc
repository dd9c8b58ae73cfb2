// Keeps LLVM's static objects from being destroyed at exit. This library is loaded late, so they would go before a
// user's, whose destructors may still need a kernel, and while other threads may be compiling.

// The linker's --wrap option sends this library's registrations of exit handlers here, and decides the name.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __wrap___cxa_atexit(void (* /*handler*/)(void*), void* /*object*/, void* /*library*/) { return 0; }
