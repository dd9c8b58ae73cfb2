// From kernel descriptions to loaded kernels: from memory, else from disk, else through the compiler.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/lru_cache.h"
#include "runtime/saved_kernel.h"

namespace sinter {

class MemoryPool;

using Kernels = std::vector<std::shared_ptr<const LoadedKernel>>;

/// How many kernels are compiled at once.
std::size_t compiling_threads();

/// The kernels of one device. It may be used from any thread.
class KernelCache {
 public:
  /// `memory` is emptied if the driver has no room for a kernel. Both must outlive the cache.
  KernelCache(Backend& backend, MemoryPool& memory) : backend_(&backend), memory_(&memory) {}

  /// The kernel for each description. Those that are missing are made in parallel and only once, however many threads
  /// want them; a thread waits for no kernel but its own. A failure is not remembered.
  Kernels get(std::span<const Bytes> descriptions);

  /// Compiles generated kernels in parallel, and loads none. These two neither read nor fill the caches: they do not
  /// have what a binary was finalized from, and a file's code must not reach other programs through them.
  [[nodiscard]] std::vector<SavedKernel> compile_to_save(std::span<const Bytes> descriptions) const;
  /// Loads such kernels in parallel.
  [[nodiscard]] Kernels load_saved(std::span<const SavedKernel> saved) const;

  /// From now on a kernel that is not in memory is `kDeviceUnavailable`: the process is exiting.
  void close() { closed_ = true; }

 private:
  struct Entry;

  void check_open() const;
  [[nodiscard]] KernelBinary finalize(const KernelBinary& binary) const;
  [[nodiscard]] std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) const;
  void fill(Entry& entry, const Bytes& description) const;

  Backend* backend_;
  MemoryPool* memory_;
  LruCache<Entry> entries_;
  std::atomic<bool> closed_ = false;
};

}  // namespace sinter
