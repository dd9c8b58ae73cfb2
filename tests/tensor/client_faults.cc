#include "tests/tensor/client_faults.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace {

bool is_full = false;
bool is_killed = false;

void require(bool condition) {
  if (!condition) throw std::runtime_error("cannot inject the fault");
}

void heed_permissions() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  require(syscall(SYS_capget, &header, sets.data()) == 0);
  sets[0].effective &= ~(1U << CAP_DAC_OVERRIDE);
  require(syscall(SYS_capset, &header, sets.data()) == 0);
}

bool is_half_written_entry(int file) {
  std::error_code ignored;
  const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
  return path.extension() == ".tmp" && lseek(file, 0, SEEK_CUR) > 0;
}

}  // namespace

void inject_fault(std::string_view fault) {
  is_full = fault == "full";
  is_killed = fault == "killed";
  if (fault == "read-only") heed_permissions();
  const rlimit small{64, 64};
  if (fault == "small-files") require(setrlimit(RLIMIT_FSIZE, &small) == 0);
}

// libsinter calls this in place of the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): that one's names are reserved.
extern "C" [[gnu::visibility("default")]] ssize_t write(int file, const void* data, std::size_t size) {
  if (!(is_full || is_killed) || !is_half_written_entry(file)) return syscall(SYS_write, file, data, size);
  if (is_killed) std::raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}
