// Memory taken straight from a backend, and not from its pool.
#pragma once

#include <cstdint>

#include "conformance/check.h"
#include "sinter/backend.h"

namespace sinter::conformance {

/// Declare it before the queues that use it: their destructors wait for their work.
class Allocation {
 public:
  Allocation(Backend& backend, std::int64_t bytes) : backend_(&backend), bytes_(bytes) {
    const std::optional<Address> start = backend.allocate(bytes);
    require(start.has_value(), "it has no room for ", bytes, " bytes");
    start_ = *start;
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { backend_->free(start_); }

  [[nodiscard]] Address at(std::uint64_t offset = 0) const { return {start_.value + offset}; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  Backend* backend_;
  std::int64_t bytes_;
  Address start_;
};

/// What is at `source` once the queue's work so far is done.
inline Bytes download(Queue& queue, Address source, std::int64_t bytes) {
  Bytes found(bytes);
  queue.download(found, source);
  return found;
}

}  // namespace sinter::conformance
