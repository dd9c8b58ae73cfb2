// Host memory that a thread keeps for the small objects that it makes and drops by the hundred.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace sinter {

/// The memory of up to `kMost` dropped objects of one type, for each thread until it ends. The system allocator's own
/// cache for a thread holds only a few blocks of one size, and beyond those it takes longer than the rest of recording
/// an op. Memory may be given back on another thread than the one that took it.
template <typename T, int kMost>
class SpareMemory {
 public:
  static void* take() {
    Blocks& spare = blocks;
    if (spare.first == nullptr) return ::operator new(sizeof(T));
    ++spare.room;
    void* memory = std::exchange(spare.first, spare.first->next);
    // Objects are made in long runs, and by now the next block has often left the nearest cache.
    if (spare.first != nullptr) {
      for (std::size_t offset = 0; offset < sizeof(T); offset += kCacheLineBytes) {
        __builtin_prefetch(reinterpret_cast<const std::byte*>(spare.first) + offset, /*for writing*/ 1);
      }
    }
    return memory;
  }

  static void give_back(void* memory) {
    Blocks& spare = blocks;
    if (spare.room > 0) {
      --spare.room;
      spare.first = new (memory) Block{spare.first};
      return;
    }
    ::operator delete(memory);
    if (!spare.opened) {
      thread_local const Lease lease;
    }
  }

 private:
  static constexpr std::size_t kCacheLineBytes = 64;

  struct Block {
    Block* next;
  };

  /// It has no destructor, since tensors may be dropped after the thread's variables are.
  struct Blocks {
    Block* first;
    int room;
    bool opened;
  };

  /// Lets the thread keep blocks until it ends.
  struct Lease {
    Lease() { blocks = {.room = kMost, .opened = true}; }
    ~Lease() {
      Blocks& spare = blocks;
      while (spare.first != nullptr) ::operator delete(std::exchange(spare.first, spare.first->next));
      spare.room = 0;
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
  };

  static inline constinit thread_local Blocks blocks{};
};

/// `SpareMemory` for `std::allocate_shared`, which asks for one object at a time.
template <typename T>
struct SpareAllocator {
  using value_type = T;
  /// Enough for the results of an optimizer's step on a large model.
  static constexpr int kMost = 1024;

  SpareAllocator() = default;
  template <typename Other>
  explicit SpareAllocator(SpareAllocator<Other> /*other*/) {}

  T* allocate(std::size_t count) {
    return count == 1 ? static_cast<T*>(SpareMemory<T, kMost>::take()) : std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, std::size_t count) {
    count == 1 ? SpareMemory<T, kMost>::give_back(memory) : std::allocator<T>().deallocate(memory, count);
  }
  friend bool operator==(SpareAllocator, SpareAllocator) = default;
};

}  // namespace sinter
