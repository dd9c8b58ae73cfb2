// Command buffers go round: the oldest is recorded anew as soon as the device has finished with it.
#include "runtime/vulkan/recorder.h"

#include <utility>

#include "runtime/vulkan/commands.h"
#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

/// Enough to spread the cost of a submission thin, and few enough that the device starts on a long plan early.
constexpr int kCommandsPerSubmission = 64;
/// How far the host may run ahead of the device.
constexpr std::size_t kMaxSubmissions = 64;

}  // namespace

Recorder::Recorder(const LogicalDevice& device, Timeline& timeline)
    : device_(device),
      timeline_(timeline),
      pool_(create_command_pool(
          device, VK_COMMAND_POOL_CREATE_TRANSIENT_BIT | VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT)) {}

VkCommandBuffer Recorder::next_command() {
  if (open_commands_ >= kCommandsPerSubmission) flush();
  if (open_commands_ > 0) record_barrier(device_, open_, /*for_host=*/false);
  return beside_last_command();
}

VkCommandBuffer Recorder::beside_last_command() {
  if (open_commands_ == 0) open();
  ++open_commands_;
  return open_;
}

Ticket Recorder::flush() {
  if (std::exchange(open_commands_, 0) == 0) return last_ticket_;
  end_commands(device_, open_);
  last_ticket_ = timeline_.submit(open_);
  submissions_.push_back({open_, last_ticket_});
  return last_ticket_;
}

Ticket Recorder::submit(VkCommandBuffer commands) {
  flush();
  last_ticket_ = timeline_.submit(commands);
  return last_ticket_;
}

void Recorder::drain() {
  try {
    if (!process_is_exiting()) flush();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no fence follows these commands, so none is left to tell.
  }
  timeline_.wait(last_ticket_);
}

void Recorder::open() {
  if (submissions_.size() >= kMaxSubmissions ||
      (!submissions_.empty() && timeline_.reached(submissions_.front().ticket))) {
    check(timeline_.wait(submissions_.front().ticket), "work on the Vulkan device");
    open_ = submissions_.front().commands;
    submissions_.pop_front();
  } else {
    open_ = allocate_commands(device_, pool_.get());
  }
  begin_commands(device_, open_, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
}

}  // namespace sinter::vulkan
