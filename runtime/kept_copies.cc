#include "runtime/kept_copies.h"

#include <algorithm>
#include <utility>

#include "runtime/memory_pool.h"

namespace sinter {
namespace {

// A program that uses ever new views of one buffer as weights must not fill the device with copies. One that packs a
// whole model into a buffer has many copies, and one that pads and widens a weight has large ones; neither has both.
constexpr std::size_t kManyCopies = 64;
constexpr std::int64_t kMostGrowth = 16;

Buffer& keeper_among(std::span<Buffer* const> sources) {
  return **std::ranges::max_element(sources, {}, &Buffer::bytes);
}

}  // namespace

bool KeptCopies::Entry::is_for(const Bytes& other_key, std::span<Buffer* const> buffers) const {
  const auto is_same = [](const std::weak_ptr<const void>& source, Buffer* buffer) {
    const std::shared_ptr<const void>& identity = buffer->kept().identity_;
    return !source.owner_before(identity) && !identity.owner_before(source);
  };
  return key == other_key && std::ranges::equal(sources, buffers, is_same);
}

KeptCopy KeptCopies::find(const Bytes& key, std::span<Buffer* const> sources) {
  std::vector<Entry>& entries = keeper_among(sources).kept().entries_;
  const auto entry = std::ranges::find_if(entries, [&](const Entry& other) { return other.is_for(key, sources); });
  if (entry == entries.end()) return {};
  std::shared_ptr<Submission>& maker = entry->maker;
  if (maker != nullptr && maker->settled()) {
    if (maker->failure_of_all() != nullptr) return {};
    maker = nullptr;
  }
  return {entry->copy->buffer(), maker};
}

void KeptCopies::add(const Bytes& key, std::span<Buffer* const> sources, KeptCopy copy) {
  if (std::ranges::any_of(sources, &Buffer::borrowed)) return;
  Entry entry{.key = key,
              .sources = {},
              .copy = std::make_unique<ExpendableBuffers::Claim>(copy.buffer->pool().expendable(), copy.buffer),
              .bytes = copy.buffer->bytes(),
              .maker = std::move(copy.maker)};
  for (Buffer* source : sources) {
    std::shared_ptr<const void>& identity = source->kept().identity_;
    if (identity == nullptr) identity = std::make_shared<char>();
    entry.sources.emplace_back(identity);
  }
  Buffer& keeper = keeper_among(sources);
  std::vector<Entry>& entries = keeper.kept().entries_;
  std::erase_if(entries, [&](const Entry& other) {
    const auto is_gone = [](const std::weak_ptr<const void>& source) { return source.expired(); };
    return other.is_for(key, sources) || std::ranges::any_of(other.sources, is_gone);
  });
  entries.push_back(std::move(entry));
  std::int64_t bytes = 0;
  for (const Entry& kept : entries) bytes += kept.bytes;
  if (entries.size() > kManyCopies && bytes > kMostGrowth * keeper.bytes()) entries.erase(entries.begin());
}

}  // namespace sinter
