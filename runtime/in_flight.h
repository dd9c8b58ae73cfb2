// The submissions of a stream that are not yet retired, and the way in which buffers refer to them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/submission.h"

namespace sinter {

class InFlight;

/// A submission by its number in its stream, which must outlive it. A run notes one with every buffer that it touches,
/// so it is a plain value: a shared pointer would cost two atomic operations each time.
struct Use {
  /// Null once it has been retired, and so is done.
  [[nodiscard]] std::shared_ptr<Submission> submission() const;
  /// Whether the work has ended, well or badly.
  [[nodiscard]] bool done() const {
    const std::shared_ptr<Submission> work = submission();
    return work == nullptr || work->done();
  }

  const InFlight* stream = nullptr;
  std::uint64_t number = 0;
};

/// Oldest first. Any thread may look one up through a `Use`, and that never waits for the device. The rest is for the
/// thread that holds the stream's lock.
class InFlight {
 public:
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] Submission& operator[](std::size_t index) const { return *entries_[index].submission; }
  [[nodiscard]] const std::shared_ptr<Submission>& newest() const { return entries_.back().submission; }
  [[nodiscard]] Use newest_use() const { return {this, retired_ + entries_.size() - 1}; }
  [[nodiscard]] std::int64_t uploaded_bytes() const { return uploaded_bytes_; }

  void add(std::shared_ptr<Submission> submission, std::int64_t uploaded_bytes) {
    const std::lock_guard lock(mutex_);
    entries_.push_back({std::move(submission), uploaded_bytes});
    uploaded_bytes_ += uploaded_bytes;
  }

  /// Waits for the oldest `count`, settles them and forgets them.
  void retire(std::size_t count) {
    // One sleep for all of them, rather than one for each.
    for (std::size_t i = count; i-- > 0;) entries_[i].submission->settle();
    const std::lock_guard lock(mutex_);
    for (; count > 0; --count, ++retired_) {
      uploaded_bytes_ -= entries_.front().uploaded_bytes;
      entries_.pop_front();
    }
  }

 private:
  friend Use;

  struct Entry {
    std::shared_ptr<Submission> submission;
    std::int64_t uploaded_bytes = 0;
  };

  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
  /// Also the number of the oldest.
  std::uint64_t retired_ = 0;
  std::int64_t uploaded_bytes_ = 0;
};

inline std::shared_ptr<Submission> Use::submission() const {
  const std::lock_guard lock(stream->mutex_);
  return number < stream->retired_ ? nullptr : stream->entries_[number - stream->retired_].submission;
}

}  // namespace sinter
