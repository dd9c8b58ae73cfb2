// The files under both caches: one checksummed entry to a file, in a folder that several processes may share.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "sinter/operation.h"

namespace sinter {

/// Which cache an entry belongs to.
enum class EntryKind : std::uint8_t { kPlan, kKernel };

/// Keeps entries in `cache_dir()`, within `Limits::disk_cache_bytes`. No state of the folder is an error: what cannot
/// be read or trusted is missing, and what cannot be written is dropped. It may be used from any thread.
class DiskStore {
 public:
  /// The one that the caches use. It is never destroyed.
  static DiskStore& global();

  /// The value that was saved under exactly this key.
  static std::optional<Bytes> load(EntryKind kind, ByteView key);
  /// Replaces the key's entry at one stroke, and evicts the least recently used entries if the folder is too large.
  void save(EntryKind kind, ByteView key, ByteView value);

 private:
  std::mutex mutex_;
  /// The folder and the limit of the last sweep, and how much may be written before the next.
  std::string swept_folder_;
  std::int64_t swept_limit_ = 0;
  std::int64_t allowance_ = 0;
};

}  // namespace sinter
