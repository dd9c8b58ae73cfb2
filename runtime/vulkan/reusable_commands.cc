// A command buffer may be submitted while it is pending, but not recorded anew or freed.
#include "runtime/vulkan/reusable_commands.h"

#include "runtime/vulkan/commands.h"
#include "runtime/vulkan/kernel.h"

namespace sinter::vulkan {
namespace {

class ReusableCommands final : public Recording {
 public:
  ReusableCommands(const LogicalDevice& device, Timeline& timeline, Recorder& recorder, ArgumentSlots& slots)
      : device_(device),
        timeline_(timeline),
        recorder_(recorder),
        slots_(slots),
        pool_(create_command_pool(device, VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT)),
        commands_(allocate_commands(device, pool_.get())) {}
  ReusableCommands(const ReusableCommands&) = delete;
  ReusableCommands& operator=(const ReusableCommands&) = delete;
  ~ReusableCommands() override { timeline_.wait(last_use_); }

  // Every submission ends in a barrier, so either slot is free at the start of this one and after its end.
  bool assign(const LaunchList& launches) override {
    if (!timeline_.reached(last_use_)) return false;
    recorder_.flush();
    begin_commands(device_, commands_, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    for (std::size_t i = 0; i < launches.size(); ++i) {
      const auto [kernel, groups, arguments] = launches[i];
      const bool is_sent = slots_.are_needed_for(arguments);
      const ByteView pushed = is_sent ? slots_.send(commands_, arguments) : arguments;
      if (i > 0 || is_sent) record_barrier(device_, commands_, /*for_host=*/false);
      static_cast<const PipelineKernel*>(kernel)->record(commands_, groups, pushed);
    }
    end_commands(device_, commands_);
    return true;
  }

  void enqueue() override { last_use_ = recorder_.submit(commands_); }

 private:
  const LogicalDevice& device_;
  Timeline& timeline_;
  Recorder& recorder_;
  ArgumentSlots& slots_;
  /// A pool of its own, so that destroying it gives the driver its memory back.
  Owned<VkCommandPool> pool_;
  VkCommandBuffer commands_;
  Ticket last_use_ = 0;
};

}  // namespace

std::unique_ptr<Recording> make_reusable_commands(const LogicalDevice& device, Timeline& timeline, Recorder& recorder,
                                                  ArgumentSlots& slots) {
  return std::make_unique<ReusableCommands>(device, timeline, recorder, slots);
}

}  // namespace sinter::vulkan
