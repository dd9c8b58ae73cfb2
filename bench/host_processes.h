// Doing work in a new process.
#pragma once

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "sinter/version.h"

namespace bench {

inline bool compiler_is_loaded() {
  const std::string name = "libsinter_codegen.so." + std::string(sinter::version());
  return dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

/// What `work` returns in a child process, which is a small struct. `what` names it in an error. Sinter starts nothing
/// before its first use, so until this process opens a device its children are new to it.
template <typename Work>
std::invoke_result_t<Work> in_a_child(const std::string& what, const Work& work) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::runtime_error("cannot start a process");
  std::invoke_result_t<Work> result{};
  if (child == 0) {
    try {
      result = work();
      std::_Exit(write(ends[1], &result, sizeof result) == sizeof result ? EXIT_SUCCESS : EXIT_FAILURE);
    } catch (const std::exception& error) {
      std::cerr << error.what() << '\n';
      std::_Exit(EXIT_FAILURE);
    }
  }
  close(ends[1]);
  const bool answered = read(ends[0], &result, sizeof result) == sizeof result;
  close(ends[0]);
  waitpid(child, nullptr, 0);
  if (!answered) throw std::runtime_error(what + " failed");
  return result;
}

}  // namespace bench
