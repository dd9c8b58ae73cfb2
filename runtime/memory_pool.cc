#include "runtime/memory_pool.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "runtime/counters.h"
#include "runtime/loans.h"
#include "runtime/spare_memory.h"
#include "runtime/stream.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

constexpr std::int64_t kClassesPerDoubling = 8;  // At most an eighth of a large block is wasted.
// Small blocks share an allocation, since drivers are slow to allocate and Vulkan promises only 4,096 allocations.
constexpr std::int64_t kSlabBytes = std::int64_t{2} << 20;
constexpr std::int64_t kMaxBlocksPerSlab = 64;
// With more free blocks than this in other streams' hands, it is better to wait for one than to grow without bound.
constexpr std::size_t kMaxBusyBlocks = 4;
// The pool is emptied when it idles more than this and more than it has ever lent, as it does when sizes keep changing.
constexpr std::int64_t kIdleAllowance = std::int64_t{1} << 30;
// No device has this much, and sums of such sizes do not overflow.
constexpr std::int64_t kMaxRequest = std::int64_t{1} << 60;

void add_live_bytes(std::int64_t bytes) {
  const std::int64_t live = counters.live_bytes += bytes;
  std::int64_t peak = counters.peak_bytes;
  while (peak < live && !counters.peak_bytes.compare_exchange_weak(peak, live)) {
  }
}

}  // namespace

std::int64_t MemoryPool::size_class(std::int64_t bytes) {
  bytes = std::clamp(bytes, kBufferAlignment, kMaxRequest);
  const auto doubling = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  const std::int64_t step = std::max(doubling / kClassesPerDoubling, kBufferAlignment);
  return (bytes + step - 1) & -step;
}

std::shared_ptr<Buffer> MemoryPool::Batch::allocate(std::int64_t bytes) {
  FreeList& list = pool_->list_for(size_class(bytes));
  const std::optional<std::size_t> position = pool_->choose(list, *stream_);
  if (!position) pool_->throw_out_of_memory(bytes);

  std::deque<Block>& blocks = list.blocks;
  const bool is_last = *position + 1 == blocks.size();  // The usual case, for which a deque is several times faster.
  Block& block = is_last ? blocks.back() : blocks[*position];
  Slab& slab = *block.slab;
  auto buffer = std::allocate_shared<Buffer>(SpareAllocator<Buffer>(), *pool_, std::move(block), bytes);
  --slab.free_blocks;
  if (is_last) {
    blocks.pop_back();
  } else {
    blocks.erase(blocks.begin() + static_cast<std::ptrdiff_t>(*position));
  }
  pool_->live_bytes_ += list.size;
  pool_->peak_bytes_ = std::max(pool_->peak_bytes_, pool_->live_bytes_);
  return buffer;
}

MemoryPool::Batch::~Batch() { add_live_bytes(pool_->live_bytes_ - live_before_); }

void MemoryPool::throw_out_of_memory(std::int64_t bytes) const {
  const std::int64_t limit = limits().memory_bytes;
  throw Error(
      ErrorCode::kOutOfMemory,
      absl::StrCat("cannot allocate ", bytes, " bytes on ", backend_->properties().name, ", where ", live_bytes_,
                   " bytes are in use", limit == 0 ? "" : absl::StrCat(" and Limits::memory_bytes is ", limit)));
}

// A class is numbered by the position of its size's highest bit, and by the few bits below that.
MemoryPool::FreeList& MemoryPool::list_for(std::int64_t size) {
  const auto bits = static_cast<std::uint64_t>(size);
  const std::size_t shift = std::bit_width(bits / kClassesPerDoubling) - 1;
  const std::size_t number = (shift * kClassesPerDoubling) + (bits >> shift);
  if (number >= free_.size()) free_.resize(number + 1);
  if (free_[number] == nullptr) free_[number] = std::make_unique<FreeList>(FreeList{.size = size});
  return *free_[number];
}

// The position of a block to take, after growing the list if that is best. Nothing if there is no room.
std::optional<std::size_t> MemoryPool::choose(FreeList& list, const Stream& stream) {
  const std::deque<Block>& blocks = list.blocks;
  const auto needs_no_wait = [&](Use use) { return stream.made(use) || use.done(); };
  const std::size_t count = blocks.size();
  auto block = blocks.end();
  for (std::size_t age = 1; age <= std::min(count, kMaxBusyBlocks); ++age) {
    if (std::ranges::all_of((--block)->uses, needs_no_wait)) return count - age;
  }
  if (count > kMaxBusyBlocks) return 0;

  if (reserved_bytes_ - live_bytes_ > std::max(kIdleAllowance, peak_bytes_)) trim();
  if (grow(list, std::clamp<std::int64_t>(kSlabBytes / list.size, 1, kMaxBlocksPerSlab))) return blocks.size() - 1;
  if (blocks.empty()) {
    trim();
    if (!grow(list, 1)) return std::nullopt;
  }
  return 0;
}

bool MemoryPool::grow(FreeList& list, std::int64_t blocks) {
  const std::int64_t bytes = list.size * blocks;
  const std::int64_t limit = limits().memory_bytes;
  if (limit != 0 && reserved_bytes_ + bytes > limit) return false;
  const std::optional<Address> start = backend_->allocate(bytes);
  if (!start) return false;
  Slab& slab = slabs_[start->value] = {.address = *start, .list = &list, .blocks = blocks, .free_blocks = blocks};
  for (std::int64_t offset = 0; offset < bytes; offset += list.size) {
    list.blocks.push_back({.address = {start->value + static_cast<std::uint64_t>(offset)}, .slab = &slab});
  }
  reserved_bytes_ += bytes;
  counters.reserved_bytes += bytes;
  return true;
}

// Frees every slab that has no block in use.
void MemoryPool::trim() {
  for (const std::unique_ptr<FreeList>& list : free_) {
    if (list == nullptr) continue;
    std::deque<Block> kept;
    for (Block& block : list->blocks) {
      Slab& slab = *block.slab;
      if (slab.free_blocks != slab.blocks) {
        kept.push_back(std::move(block));
        continue;
      }
      for (const Use use : block.uses) {
        if (const std::shared_ptr<Submission> work = use.submission()) work->wait_for_fence();
      }
      reserved_bytes_ -= list->size;
      counters.reserved_bytes -= list->size;
      slab.free_blocks = --slab.blocks;
      if (slab.blocks != 0) continue;
      const Address start = slab.address;
      slabs_.erase(start.value);
      backend_->free(start);
    }
    list->blocks = std::move(kept);
  }
}

void MemoryPool::give_back(Block&& block) {
  Slab& slab = *block.slab;
  counters.live_bytes -= slab.list->size;
  const std::lock_guard lock(mutex_);
  live_bytes_ -= slab.list->size;
  ++slab.free_blocks;
  slab.list->blocks.push_back(std::move(block));
}

Buffer::~Buffer() {
  if (!borrowed()) {
    pool_->give_back(std::move(block_));
  } else if (release_) {
    end_loan(std::move(block_.uses), std::move(release_));
  }
}

}  // namespace sinter
