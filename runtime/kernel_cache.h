// From kernel descriptions to loaded kernels: from memory, else from disk, else through the compiler.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/lru_cache.h"

namespace sinter {

/// The kernels of one device. It may be used from any thread.
class KernelCache {
 public:
  explicit KernelCache(Backend& backend) : backend_(&backend) {}

  /// The kernel for each description. Those that are missing are made in parallel and only once, however many threads
  /// want them; a thread waits for no kernel but its own. A failure is not remembered.
  std::vector<std::shared_ptr<const LoadedKernel>> get(std::span<const Bytes> descriptions);
  /// From now on a kernel that is not in memory is `kDeviceUnavailable`: the process is exiting.
  void close() { closed_ = true; }

 private:
  struct Entry;

  void fill(Entry& entry, const Bytes& description) const;

  Backend* backend_;
  LruCache<Entry> entries_;
  std::atomic<bool> closed_ = false;
};

}  // namespace sinter
