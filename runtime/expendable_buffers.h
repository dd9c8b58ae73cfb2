// Buffers that only save time, and are given up when their device runs out of memory.
#pragma once

#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"

namespace sinter {

class Buffer;

/// It owns the buffers, so that any thread can take them from those who claim them. It may be used from any thread.
class ExpendableBuffers {
 public:
  /// Keeps a buffer alive until it is destroyed, or until `drop_unused`.
  class Claim {
   public:
    /// `owner` must outlive it.
    Claim(ExpendableBuffers& owner, std::shared_ptr<Buffer> buffer);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    /// Null once it has been dropped.
    [[nodiscard]] std::shared_ptr<Buffer> buffer() const { return buffer_.lock(); }

   private:
    ExpendableBuffers* owner_;
    std::weak_ptr<Buffer> buffer_;
  };

  /// Destroys the buffers that nothing else holds now. The caller must not have their pool's lock.
  void drop_unused();

 private:
  std::mutex mutex_;
  absl::flat_hash_map<const Claim*, std::shared_ptr<Buffer>> buffers_;
};

}  // namespace sinter
