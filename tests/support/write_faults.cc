#include "tests/support/write_faults.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <string>

namespace sinter::test {
namespace {

std::atomic<WriteFault> chosen_fault = WriteFault::kNone;
std::string faulty_folder;
std::int64_t file_room = 0;

bool is_faulty(int file) {
  if (chosen_fault == WriteFault::kNone) return false;
  std::error_code ignored;
  const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
  return path.native().starts_with(faulty_folder);
}

}  // namespace

void set_write_fault(WriteFault fault, const std::filesystem::path& folder, std::int64_t room) {
  faulty_folder = std::filesystem::weakly_canonical(std::filesystem::absolute(folder)) / "";
  file_room = room;
  chosen_fault = fault;
}

}  // namespace sinter::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" [[gnu::visibility("default")]] ssize_t write(int file, const void* data, std::size_t size) {
  namespace test = sinter::test;
  if (!test::is_faulty(file)) return syscall(SYS_write, file, data, size);
  const std::int64_t left = test::file_room - lseek(file, 0, SEEK_CUR);
  if (left > 0) return syscall(SYS_write, file, data, std::min<std::size_t>(size, left));
  if (test::chosen_fault == test::WriteFault::kKill) std::raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}
