// A map from byte strings that forgets what has gone unused the longest.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "sinter/operation.h"

namespace sinter {

/// The bytes in a form that Abseil hashes and compares quickly.
inline std::string_view as_text(ByteView key) { return {reinterpret_cast<const char*>(key.data()), key.size()}; }

/// Keys are compared whole. It may be used from any thread.
template <typename Value>
class LruCache {
 public:
  /// The key's value, or null.
  std::shared_ptr<Value> find(ByteView key) {
    const std::lock_guard lock(mutex_);
    return touch(key);
  }

  /// Adds `value` unless the key is there, evicts all but `capacity` entries, and returns the key's value.
  std::shared_ptr<Value> insert(ByteView key, std::shared_ptr<Value> value, std::int64_t capacity) {
    std::list<Entry> evicted;  // Unloading a kernel can be slow, so these are destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    if (std::shared_ptr<Value> existing = touch(key)) return existing;
    entries_.push_front({Bytes(key.begin(), key.end()), value});
    index_.emplace(as_text(entries_.front().key), entries_.begin());
    while (std::ssize(entries_) > capacity) {
      index_.erase(as_text(entries_.back().key));
      evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
    }
    return value;
  }

  /// Removes the key's value, if it is there and `is_stale` says so of it.
  template <typename Predicate>
  void erase_if(ByteView key, const Predicate& is_stale) {
    std::list<Entry> evicted;
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<Value> value = touch(key);
    if (value == nullptr || !is_stale(*value)) return;
    index_.erase(as_text(key));
    evicted.splice(evicted.end(), entries_, entries_.begin());
  }

 private:
  struct Entry {
    Bytes key;
    std::shared_ptr<Value> value;
  };

  std::shared_ptr<Value> touch(ByteView key) {
    // A loop asks for the same key again and again, and comparing it costs less than hashing it.
    if (!entries_.empty() && as_text(entries_.front().key) == as_text(key)) return entries_.front().value;
    const auto found = index_.find(as_text(key));
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry> entries_;
  absl::flat_hash_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace sinter
