// Looking at the plans and kernels that are kept in `cache_dir()`, and removing them.
#pragma once

#include <cstdint>

#include "sinter/export.h"

namespace sinter {

/// Sinter's own entries in the folder. Other files there are never counted, and never removed.
struct DiskCacheUsage {
  std::int64_t plans = 0;
  std::int64_t kernels = 0;
  /// As `Limits::disk_cache_bytes` counts them, in whole blocks.
  std::int64_t bytes = 0;
  /// False if the folder is another user's, or others may write to it. Entries hold code, so it is then not used.
  bool is_trusted = true;
};

/// What the folder holds now. One that does not exist holds nothing. Throws `kIo` if it cannot be listed.
SINTER_API DiskCacheUsage disk_cache_usage();
/// Removes the entries, and returns what they were. Plans and kernels that are in memory stay there, and other
/// processes may go on using the folder. Throws `kIo` if it cannot be listed, or if an entry cannot be removed.
SINTER_API DiskCacheUsage clear_disk_cache();

}  // namespace sinter
