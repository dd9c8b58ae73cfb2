// The process's limit on the size of a file. A write past it would end the process with a signal.
#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace sinter {

inline bool is_within_file_size_limit(std::uint64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

}  // namespace sinter
