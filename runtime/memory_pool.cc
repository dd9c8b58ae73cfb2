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

// At most an eighth of a large block is wasted, and of one that is a notable part of a device, much less.
constexpr std::int64_t kClassesPerDoubling = 8;
constexpr std::int64_t kHugeClassesPerDoubling = 64;
constexpr std::int64_t kHugeBytes = std::int64_t{1} << 30;
// Small blocks share an allocation, since drivers are slow to allocate and Vulkan promises only 4,096 allocations.
constexpr std::int64_t kSlabBytes = std::int64_t{2} << 20;
constexpr std::int64_t kMaxBlocksPerSlab = 64;
// One block in use pins its slab, so under a limit there must be room for slabs of many classes.
constexpr std::int64_t kSlabsPerLimit = 128;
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
  const std::int64_t classes = doubling >= kHugeBytes ? kHugeClassesPerDoubling : kClassesPerDoubling;
  const std::int64_t step = std::max(doubling / classes, kBufferAlignment);
  return (bytes + step - 1) & -step;
}

std::shared_ptr<Buffer> MemoryPool::Batch::allocate(std::int64_t bytes) {
  SizeClass& group = pool_->class_of(size_class(bytes));
  if (!pool_->choose(group, *stream_)) {
    lock_.unlock();
    pool_->expendable_.drop_unused();
    lock_.lock();
    if (!pool_->choose(group, *stream_)) pool_->throw_out_of_memory(bytes);
  }
  auto buffer = std::allocate_shared<Buffer>(SpareAllocator<Buffer>(), group, std::move(group.free.back()), bytes);
  group.free.pop_back();
  taken_bytes_ += group.size;
  pool_->live_bytes_ += group.size;
  pool_->peak_bytes_ = std::max(pool_->peak_bytes_, pool_->live_bytes_);
  return buffer;
}

MemoryPool::Batch::~Batch() { add_live_bytes(taken_bytes_); }

void MemoryPool::empty() {
  expendable_.drop_unused();
  const std::lock_guard lock(mutex_);
  trim();
}

void MemoryPool::throw_out_of_memory(std::int64_t bytes) const {
  const std::int64_t limit = limits().memory_bytes;
  throw Error(ErrorCode::kOutOfMemory,
              absl::StrCat("cannot allocate ", bytes, " bytes on ", backend_->properties().name, ", where ",
                           live_bytes_, " bytes are in use of ", reserved_bytes_, " allocated",
                           limit == 0 ? "" : absl::StrCat(", and Limits::memory_bytes is ", limit)));
}

// A class is numbered by the position of its size's highest bit, and by the few bits below that.
MemoryPool::SizeClass& MemoryPool::class_of(std::int64_t size) {
  const auto bits = static_cast<std::uint64_t>(size);
  const std::size_t shift = std::bit_width(bits / kHugeClassesPerDoubling) - 1;
  const std::size_t number = (shift * kHugeClassesPerDoubling) + (bits >> shift);
  if (number >= classes_.size()) classes_.resize(number + 1);
  if (classes_[number] == nullptr) classes_[number] = std::make_unique<SizeClass>(SizeClass{this, size});
  return *classes_[number];
}

// Puts the best block for the stream last among the free ones, after growing if need be. False if there is no room.
bool MemoryPool::choose(SizeClass& group, const Stream& stream) {
  std::deque<Block>& free = group.free;
  const auto needs_no_wait = [&](const Block& block) {
    return std::ranges::all_of(block.uses, [&](const Use& use) { return stream.made(use) || use.done(); });
  };
  const auto put_last = [&](std::size_t position) {
    Block block = std::move(free[position]);
    free.erase(free.begin() + static_cast<std::ptrdiff_t>(position));
    free.push_back(std::move(block));
    return true;
  };
  if (!free.empty() && needs_no_wait(free.back())) return true;
  for (std::size_t age = 2; age <= std::min(free.size(), kMaxBusyBlocks); ++age) {
    if (needs_no_wait(free[free.size() - age])) return put_last(free.size() - age);
  }
  if (free.size() > kMaxBusyBlocks) return put_last(0);

  if (reserved_bytes_ - live_bytes_ > std::max(kIdleAllowance, peak_bytes_)) trim();
  const std::int64_t limit = limits().memory_bytes;
  const std::int64_t slab_bytes = limit == 0 ? kSlabBytes : std::min(kSlabBytes, limit / kSlabsPerLimit);
  if (grow(group, std::clamp<std::int64_t>(slab_bytes / group.size, 1, kMaxBlocksPerSlab))) return true;
  if (!free.empty()) return put_last(0);
  trim();
  return grow(group, 1);
}

bool MemoryPool::grow(SizeClass& group, std::int64_t blocks) {
  const std::int64_t bytes = group.size * blocks;
  const std::int64_t limit = limits().memory_bytes;
  if (limit != 0 && reserved_bytes_ + bytes > limit) return false;
  const std::optional<Address> start = backend_->allocate(bytes);
  if (!start) return false;
  group.slabs.push_back({*start, blocks});
  for (std::int64_t offset = 0; offset < bytes; offset += group.size) {
    group.free.push_back({.address = {start->value + static_cast<std::uint64_t>(offset)}});
  }
  reserved_bytes_ += bytes;
  counters.reserved_bytes += bytes;
  return true;
}

void MemoryPool::trim() {
  for (const std::unique_ptr<SizeClass>& group : classes_) {
    if (group != nullptr) trim(*group);
  }
}

// Frees every slab that has no block in use. They are counted here, so that taking and returning a block need not.
void MemoryPool::trim(SizeClass& group) {
  std::vector<Slab>& slabs = group.slabs;
  const auto start_of = [](const Slab& slab) { return slab.address.value; };
  std::ranges::sort(slabs, {}, start_of);
  const auto slab_of = [&](const Block& block) {
    return std::ranges::upper_bound(slabs, block.address.value, {}, start_of) - 1;
  };
  for (Slab& slab : slabs) slab.in_use = slab.blocks;
  for (const Block& block : group.free) --slab_of(block)->in_use;

  std::erase_if(group.free, [&](const Block& block) {
    if (slab_of(block)->in_use != 0) return false;
    for (const Use& use : block.uses) {
      if (const std::shared_ptr<Submission> work = use.submission()) work->wait_for_fence();
    }
    return true;
  });
  std::erase_if(slabs, [&](const Slab& slab) {
    if (slab.in_use != 0) return false;
    backend_->free(slab.address);
    reserved_bytes_ -= slab.blocks * group.size;
    counters.reserved_bytes -= slab.blocks * group.size;
    return true;
  });
}

void MemoryPool::give_back(SizeClass& group, Block&& block) {
  counters.live_bytes -= group.size;
  const std::lock_guard lock(mutex_);
  live_bytes_ -= group.size;
  group.free.push_back(std::move(block));
}

Buffer::~Buffer() {
  if (!borrowed()) {
    pool().give_back(*class_, std::move(block_));
  } else if (release_) {
    end_loan(std::move(block_.uses), std::move(release_));
  }
}

}  // namespace sinter
