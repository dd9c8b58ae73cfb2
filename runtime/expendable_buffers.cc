// A buffer's destructor ends the claims on what was made from it, so no buffer is dropped under the lock.
#include "runtime/expendable_buffers.h"

#include <utility>
#include <vector>

namespace sinter {

ExpendableBuffers::Claim::Claim(ExpendableBuffers& owner, std::shared_ptr<Buffer> buffer)
    : owner_(&owner), buffer_(buffer) {
  const std::lock_guard lock(owner_->mutex_);
  owner_->buffers_[this] = std::move(buffer);
}

ExpendableBuffers::Claim::~Claim() {
  std::unique_lock lock(owner_->mutex_);
  const auto dropped = owner_->buffers_.extract(this);
  lock.unlock();
}

void ExpendableBuffers::drop_unused() {
  std::vector<std::shared_ptr<Buffer>> dropped;
  const std::lock_guard lock(mutex_);
  for (auto& [claim, buffer] : buffers_) {
    if (buffer.use_count() == 1) dropped.push_back(std::move(buffer));
  }
}

}  // namespace sinter
