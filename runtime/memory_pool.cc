#include "runtime/memory_pool.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "runtime/counters.h"
#include "runtime/loans.h"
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

void count_live_bytes(std::int64_t change) {
  const std::int64_t live = counters.live_bytes += change;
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

std::shared_ptr<Buffer> MemoryPool::allocate(std::int64_t bytes, const Stream& stream) {
  const std::int64_t size = size_class(bytes);
  std::unique_lock lock(mutex_);
  std::optional<Block> block = obtain(size, stream);
  if (!block) {
    const std::int64_t limit = limits().memory_bytes;
    throw Error(
        ErrorCode::kOutOfMemory,
        absl::StrCat("cannot allocate ", bytes, " bytes on ", backend_->properties().name, ", where ", live_bytes_,
                     " bytes are in use", limit == 0 ? "" : absl::StrCat(" and Limits::memory_bytes is ", limit)));
  }
  live_bytes_ += size;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  lock.unlock();
  count_live_bytes(size);
  return std::make_shared<Buffer>(*this, std::move(*block), bytes);
}

std::optional<MemoryPool::Block> MemoryPool::obtain(std::int64_t size, const Stream& stream) {
  FreeList& blocks = free_[size];
  const auto needs_no_wait = [&](Use use) { return stream.made(use) || use.done(); };
  for (std::size_t age = 1; age <= std::min(blocks.size(), kMaxBusyBlocks); ++age) {
    const std::size_t position = blocks.size() - age;
    if (std::ranges::all_of(blocks[position].uses, needs_no_wait)) return take(blocks, position);
  }
  if (blocks.size() > kMaxBusyBlocks) return take(blocks, 0);

  if (reserved_bytes_ - live_bytes_ > std::max(kIdleAllowance, peak_bytes_)) trim();
  if (grow(size, std::clamp<std::int64_t>(kSlabBytes / size, 1, kMaxBlocksPerSlab))) {
    return take(blocks, blocks.size() - 1);
  }
  if (blocks.empty()) {
    trim();
    if (!grow(size, 1)) return std::nullopt;
  }
  return take(blocks, 0);
}

MemoryPool::Block MemoryPool::take(FreeList& blocks, std::size_t position) {
  Block block = std::move(blocks[position]);
  if (position + 1 == blocks.size()) {
    blocks.pop_back();  // The usual case, for which `erase` takes several times as long.
  } else {
    blocks.erase(blocks.begin() + static_cast<std::ptrdiff_t>(position));
  }
  --block.slab->free_blocks;
  return block;
}

bool MemoryPool::grow(std::int64_t size, std::int64_t blocks) {
  const std::int64_t bytes = size * blocks;
  const std::int64_t limit = limits().memory_bytes;
  if (limit != 0 && reserved_bytes_ + bytes > limit) return false;
  const std::optional<Address> start = backend_->allocate(bytes);
  if (!start) return false;
  Slab& slab =
      slabs_[start->value] = {.address = *start, .list = &free_[size], .blocks = blocks, .free_blocks = blocks};
  for (std::int64_t offset = 0; offset < bytes; offset += size) {
    slab.list->push_back({.address = {start->value + static_cast<std::uint64_t>(offset)}, .slab = &slab});
  }
  reserved_bytes_ += bytes;
  counters.reserved_bytes += bytes;
  return true;
}

// Frees every slab that has no block in use.
void MemoryPool::trim() {
  for (auto& [size, blocks] : free_) {
    FreeList kept;
    for (Block& block : blocks) {
      Slab& slab = *block.slab;
      if (slab.free_blocks != slab.blocks) {
        kept.push_back(std::move(block));
        continue;
      }
      for (const Use use : block.uses) {
        if (const std::shared_ptr<Submission> work = use.submission()) work->wait_for_fence();
      }
      reserved_bytes_ -= size;
      counters.reserved_bytes -= size;
      slab.free_blocks = --slab.blocks;
      if (slab.blocks != 0) continue;
      const Address start = slab.address;
      slabs_.erase(start.value);
      backend_->free(start);
    }
    blocks = std::move(kept);
  }
}

void MemoryPool::give_back(Block&& block, std::int64_t size) {
  count_live_bytes(-size);
  const std::lock_guard lock(mutex_);
  live_bytes_ -= size;
  Slab& slab = *block.slab;
  ++slab.free_blocks;
  slab.list->push_back(std::move(block));
}

Buffer::~Buffer() {
  if (!borrowed()) {
    pool_->give_back(std::move(block_), MemoryPool::size_class(bytes_));
  } else if (release_) {
    end_loan(std::move(block_.uses), std::move(release_));
  }
}

}  // namespace sinter
