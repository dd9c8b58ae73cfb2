#include "runtime/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "runtime/compiler.h"
#include "runtime/counters.h"
#include "runtime/disk_store.h"
#include "runtime/failure.h"
#include "runtime/memory_pool.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

// Calls `task(i)` for each i below `count`, and throws the first failure. Even a single task gets a new thread, because
// compilers recurse deeply and the caller's stack may be small.
void run_in_parallel(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::vector<Failure> failures(count);
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) {
      try {
        task(i);
      } catch (...) {
        failures[i] = current_failure(ErrorCode::kInternal);
        next = count;
      }
    }
  };
  const std::size_t most = compiling_threads();
  try {
    std::vector<std::jthread> threads;
    while (threads.size() < std::min(count, most)) threads.emplace_back(work);
  } catch (const std::system_error&) {
    work();  // The process may start no more threads.
  }
  for (const Failure& failure : failures) {
    if (failure != nullptr) throw Error(*failure);
  }
}

// A driver keeps kernels in the device's memory, all of which the pool may be holding for reuse.
template <typename Call>
auto making_room(MemoryPool& memory, const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory) throw;
  }
  memory.empty();
  return call();
}

}  // namespace

std::size_t compiling_threads() {
  const auto allowed = static_cast<unsigned>(limits().threads);
  return allowed != 0 ? allowed : std::max(std::thread::hardware_concurrency(), 1U);
}

struct KernelCache::Entry {
  /// Held while the kernel is being made.
  std::mutex mutex;
  std::atomic<bool> ready = false;
  std::shared_ptr<const LoadedKernel> kernel;
};

Kernels KernelCache::get(std::span<const Bytes> descriptions) {
  const std::int64_t capacity = std::max(limits().cached_kernels, std::ssize(descriptions));
  std::vector<std::shared_ptr<Entry>> entries;
  std::vector<std::size_t> missing;
  absl::flat_hash_set<const Entry*> seen;
  for (const Bytes& description : descriptions) {
    const std::shared_ptr<Entry> entry = entries_.insert(description, std::make_shared<Entry>(), capacity);
    if (!entry->ready && seen.insert(entry.get()).second) missing.push_back(entries.size());
    entries.push_back(entry);
  }
  run_in_parallel(missing.size(), [&](std::size_t i) { fill(*entries[missing[i]], descriptions[missing[i]]); });

  Kernels kernels;
  kernels.reserve(entries.size());
  for (const auto& entry : entries) kernels.push_back(entry->kernel);
  return kernels;
}

std::vector<SavedKernel> KernelCache::compile_to_save(std::span<const Bytes> descriptions) const {
  check_open();
  std::vector<SavedKernel> saved(descriptions.size());
  run_in_parallel(saved.size(), [&](std::size_t i) {
    KernelBinary generated = compile_kernel(backend_->properties().target, descriptions[i]);
    saved[i] = {descriptions[i], finalize(generated)};
    if (saved[i].finalized.code != generated.code) saved[i].generated = std::move(generated);
    ++counters.kernels_compiled;
  });
  return saved;
}

Kernels KernelCache::load_saved(std::span<const SavedKernel> saved) const {
  check_open();
  Kernels kernels(saved.size());
  run_in_parallel(saved.size(), [&](std::size_t i) {
    try {
      kernels[i] = load(saved[i].finalized);
    } catch (const Error&) {
      if (saved[i].generated.code.empty()) throw;
      kernels[i] = load(finalize(saved[i].generated));
    }
  });
  return kernels;
}

void KernelCache::check_open() const {
  if (!closed_) return;
  throw Error(ErrorCode::kDeviceUnavailable, "cannot load a kernel on " + backend_->properties().name +
                                                 ": the process is exiting, and its driver has shut down");
}

KernelBinary KernelCache::finalize(const KernelBinary& binary) const {
  return making_room(*memory_, [&] { return backend_->finalize(binary); });
}

std::unique_ptr<LoadedKernel> KernelCache::load(const KernelBinary& binary) const {
  return making_room(*memory_, [&] { return backend_->load(binary); });
}

void KernelCache::fill(Entry& entry, const Bytes& description) const {
  const std::lock_guard lock(entry.mutex);
  if (entry.ready) return;
  const DeviceProperties& device = backend_->properties();
  check_open();
  // A finalized binary is for one model of device.
  const Bytes key = encode(CompileRequest{std::string(build_id()), device.target, description}, device.name);
  if (const std::optional<Bytes> saved = DiskStore::load(EntryKind::kKernel, key)) {
    try {
      entry.kernel = load(decode<KernelBinary>(*saved));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another driver's binary, say, is only a miss.
    }
  }
  if (entry.kernel == nullptr) {
    const std::optional<KernelBinary> own = described_binary(description);
    const KernelBinary binary = finalize(own ? *own : compile_kernel(device.target, description));
    entry.kernel = load(binary);
    ++counters.kernels_compiled;
    DiskStore::global().save(EntryKind::kKernel, key, encode(binary));
  }
  entry.ready = true;
}

}  // namespace sinter
