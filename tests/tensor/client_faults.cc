#include "tests/tensor/client_faults.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "sinter/settings.h"
#include "tests/support/write_faults.h"

namespace {

// Less than any entry has.
constexpr int kRoomInAFile = 64;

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

}  // namespace

void inject_fault(std::string_view fault) {
  using enum sinter::test::WriteFault;
  if (fault == "full") set_write_fault(kNoSpace, sinter::cache_dir(), kRoomInAFile);
  if (fault == "killed") set_write_fault(kKill, sinter::cache_dir(), kRoomInAFile);
  if (fault == "read-only") heed_permissions();
  const rlimit small{kRoomInAFile, kRoomInAFile};
  if (fault == "small-files") require(setrlimit(RLIMIT_FSIZE, &small) == 0);
}
