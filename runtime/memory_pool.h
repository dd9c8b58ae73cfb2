// Device memory, kept for reuse in the order of the streams' work.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backend.h"
#include "runtime/expendable_buffers.h"
#include "runtime/in_flight.h"
#include "runtime/kept_copies.h"
#include "sinter/small_vector.h"

namespace sinter {

class Buffer;

/// Hands out blocks in size classes. A block comes back as soon as its buffer is destroyed, while work may still be
/// using it, and remembers that work so that its next owner can be ordered after it. It may be used from any thread.
class MemoryPool {
 public:
  /// The last submission of each stream that has touched a block.
  using Uses = SmallVector<Use, 1>;

  explicit MemoryPool(Backend& backend) : backend_(&backend) {}

  /// A buffer that is best written by `stream`. The pool must outlive it. If the device or `Limits::memory_bytes`
  /// leaves no room, this empties the pool and tries again, then does so without the expendable buffers, and only then
  /// throws `kOutOfMemory`.
  std::shared_ptr<Buffer> allocate(std::int64_t bytes, const Stream& stream) {
    return Batch(*this, stream).allocate(bytes);
  }

  /// Several allocations under one lock. The thread must destroy no buffer while it lives.
  class Batch {
   public:
    Batch(MemoryPool& pool, const Stream& stream) : pool_(&pool), stream_(&stream), lock_(pool.mutex_) {}
    ~Batch();
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;

    /// As `MemoryPool::allocate`.
    std::shared_ptr<Buffer> allocate(std::int64_t bytes);

   private:
    MemoryPool* pool_;
    const Stream* stream_;
    std::unique_lock<std::mutex> lock_;
    std::int64_t taken_bytes_ = 0;
  };

  /// Gives the device back all that it can, for the sake of an allocation that is the driver's own.
  void empty();

  /// Those of its buffers that it may take back.
  [[nodiscard]] ExpendableBuffers& expendable() { return expendable_; }

  /// What it has allocated, and no buffer has now.
  std::int64_t idle_bytes() {
    const std::lock_guard lock(mutex_);
    return reserved_bytes_ - live_bytes_;
  }

  /// What a request is rounded up to.
  static std::int64_t size_class(std::int64_t bytes);

 private:
  friend class Buffer;

  struct Block {
    Address address;
    Uses uses;
  };

  /// One allocation of the backend, cut into equal blocks.
  struct Slab {
    Address address;
    std::int64_t blocks = 0;
    /// Only `trim` keeps this up to date.
    std::int64_t in_use = 0;
  };

  struct SizeClass {
    MemoryPool* pool = nullptr;
    std::int64_t size = 0;
    /// The longest unused first.
    std::deque<Block> free;
    std::vector<Slab> slabs;
  };

  SizeClass& class_of(std::int64_t size);
  bool choose(SizeClass& group, const Stream& stream);
  bool grow(SizeClass& group, std::int64_t blocks);
  void trim();
  void trim(SizeClass& group);
  [[noreturn]] void throw_out_of_memory(std::int64_t bytes) const;
  void give_back(SizeClass& group, Block&& block);

  Backend* backend_;
  std::mutex mutex_;
  /// By number, with nulls for those that have not been used.
  std::vector<std::unique_ptr<SizeClass>> classes_;
  std::int64_t reserved_bytes_ = 0;
  std::int64_t live_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  ExpendableBuffers expendable_;
};

/// The owner of one block, or a claim on memory that the caller has lent.
class Buffer {
 public:
  Buffer(MemoryPool::SizeClass& group, MemoryPool::Block&& block, std::int64_t bytes)
      : block_(std::move(block)), class_(&group), bytes_(bytes) {}
  /// Over the caller's memory, at a multiple of the device's `least_alignment`.
  Buffer(Address address, std::int64_t bytes) : block_{.address = address}, bytes_(bytes) {}
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] Address address() const { return block_.address; }
  /// As requested.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// Whether any of its bytes are among these.
  [[nodiscard]] bool overlaps(Address start, std::int64_t bytes) const {
    return address().value < start.value + bytes && start.value < address().value + bytes_;
  }
  /// Whether the memory is the caller's. It is then not Sinter's to overwrite, and its contents may change between
  /// runs, so nothing that is derived from them may be kept.
  [[nodiscard]] bool borrowed() const { return class_ == nullptr; }
  /// Of one that is not borrowed.
  [[nodiscard]] MemoryPool& pool() const { return *class_->pool; }
  /// Has `release` called once this borrowed buffer is destroyed and its uses are done. That may be at once, so the
  /// last reference to the buffer must not be dropped under a lock.
  void set_release(std::function<void()> release) { release_ = std::move(release); }

  /// The work that a writer must come after, that of earlier owners included.
  [[nodiscard]] const MemoryPool::Uses& uses() const { return block_.uses; }
  /// Notes work that reads or writes the buffer. The caller keeps other threads from this and from `uses`.
  void add_use(Use use) {
    for (Use& earlier : block_.uses) {
      if (earlier.stream != use.stream) continue;
      earlier.number = use.number;
      return;
    }
    block_.uses.push_back(use);
  }
  /// What has been made from its contents, for later runs.
  [[nodiscard]] KeptCopies& kept() { return kept_; }

 private:
  MemoryPool::Block block_;
  MemoryPool::SizeClass* class_ = nullptr;
  std::int64_t bytes_;
  KeptCopies kept_;
  std::function<void()> release_;
};

}  // namespace sinter
