// Timestamp queries.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/backend.h"
#include "runtime/vulkan/recorder.h"

namespace sinter::vulkan {

/// Hands out each query of a pool once. A pool lasts as long as any of its timestamps.
class Timestamps {
 public:
  explicit Timestamps(const LogicalDevice& device) : device_(device) {}

  std::shared_ptr<const Timestamp> write(Recorder& recorder);

 private:
  const LogicalDevice& device_;
  std::shared_ptr<const Owned<VkQueryPool>> pool_;
  std::uint32_t used_ = 0;
};

}  // namespace sinter::vulkan
