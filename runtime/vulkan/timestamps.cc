#include "runtime/vulkan/timestamps.h"

#include <utility>

#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

constexpr std::uint32_t kQueriesPerPool = 256;

class Query final : public Timestamp {
 public:
  Query(const LogicalDevice& device, std::shared_ptr<const Owned<VkQueryPool>> pool, std::uint32_t index)
      : device_(device), pool_(std::move(pool)), index_(index) {}

  [[nodiscard]] double seconds_since(const Timestamp& earlier) const override {
    const Adapter& adapter = device_.adapter();
    const std::uint64_t valid = ~std::uint64_t{0} >> (64 - adapter.timestamp_bits);  // The counter wraps.
    return static_cast<double>((ticks() - static_cast<const Query&>(earlier).ticks()) & valid) * adapter.tick_seconds;
  }

 private:
  [[nodiscard]] std::uint64_t ticks() const {
    std::uint64_t value = 0;
    check(device_.api().vkGetQueryPoolResults(device_.handle(), pool_->get(), index_, 1, sizeof value, &value,
                                              sizeof value, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "reading a timestamp");
    return value;
  }

  const LogicalDevice& device_;
  std::shared_ptr<const Owned<VkQueryPool>> pool_;
  std::uint32_t index_;
};

}  // namespace

std::shared_ptr<const Timestamp> Timestamps::write(Recorder& recorder) {
  const VolkDeviceTable& api = device_.api();
  if (device_.adapter().timestamp_bits == 0) {
    throw Error(ErrorCode::kUnsupported, device_.adapter().properties.name + " has no timestamps to time steps with");
  }
  if (pool_ == nullptr || used_ == kQueriesPerPool) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = kQueriesPerPool};
    pool_ = std::make_shared<Owned<VkQueryPool>>(
        device_.create(api.vkCreateQueryPool, api.vkDestroyQueryPool, info, "creating a query pool"));
    used_ = 0;
  }
  VkCommandBuffer commands = recorder.beside_last_command();
  api.vkCmdResetQueryPool(commands, pool_->get(), used_, 1);
  api.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_->get(), used_);
  return std::make_shared<Query>(device_, pool_, used_++);
}

}  // namespace sinter::vulkan
