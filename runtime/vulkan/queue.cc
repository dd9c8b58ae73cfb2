// Copies through staging memory, and launches with argument blocks of any size.
#include "runtime/vulkan/queue.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/alignment.h"
#include "runtime/vulkan/argument_slots.h"
#include "runtime/vulkan/kernel.h"
#include "runtime/vulkan/recorder.h"
#include "runtime/vulkan/reusable_commands.h"
#include "runtime/vulkan/timestamps.h"
#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

/// A bus takes far longer to move this than a submission takes. The host fills one chunk while the other is copied.
constexpr std::size_t kStagingChunkBytes = std::size_t{4} << 20;
constexpr std::size_t kStagingChunks = 2;
/// Copies are fastest from whole cache lines.
constexpr std::size_t kStagingAlignment = 64;

class TimelineFence final : public Fence {
 public:
  TimelineFence(Timeline& timeline, Ticket ticket) : timeline_(timeline), ticket_(ticket) {}

  [[nodiscard]] Ticket ticket() const { return ticket_; }
  [[nodiscard]] bool reached() const override { return timeline_.reached(ticket_); }
  void wait() const override { check(timeline_.wait(ticket_), "work on the Vulkan device"); }

 private:
  Timeline& timeline_;
  Ticket ticket_;
};

class VulkanQueue final : public Queue {
 public:
  VulkanQueue(const LogicalDevice& device, Timeline& timeline, Memory& memory)
      : device_(device),
        timeline_(timeline),
        memory_(memory),
        recorder_(device, timeline),
        timestamps_(device),
        slots_(device, memory) {}

  ~VulkanQueue() override {
    recorder_.drain();
    for (const StagingChunk& chunk : staging_) {
      if (chunk.memory.host != nullptr) memory_.free(chunk.memory.device);
    }
  }

  void upload(Address destination, ByteView source) override {
    for (std::size_t done = 0; done < source.size(); done += kStagingChunkBytes) {
      const std::size_t bytes = std::min(kStagingChunkBytes, source.size() - done);
      const MappedMemory staged = take_staging(bytes);
      std::copy_n(source.data() + done, bytes, static_cast<std::byte*>(staged.host));
      transfer({destination.value + done}, staged.device, bytes);
    }
  }

  void download(std::span<std::byte> destination, Address source) override {
    for (std::size_t done = 0; done < destination.size(); done += kStagingChunkBytes) {
      const std::size_t bytes = std::min(kStagingChunkBytes, destination.size() - done);
      const MappedMemory staged = take_staging(bytes);
      transfer(staged.device, {source.value + done}, bytes);
      TimelineFence(timeline_, recorder_.flush()).wait();
      std::copy_n(static_cast<const std::byte*>(staged.host), bytes, destination.data() + done);
    }
  }

  void launch(const LoadedKernel& kernel, std::uint32_t groups, ByteView arguments) override {
    if (slots_.are_needed_for(arguments)) arguments = slots_.send(recorder_.beside_last_command(), arguments);
    static_cast<const PipelineKernel&>(kernel).record(recorder_.next_command(), groups, arguments);
  }

  [[nodiscard]] Recordings recordings() const override { return Recordings::kFixed; }

  std::unique_ptr<Recording> make_recording() override {
    return make_reusable_commands(device_, timeline_, recorder_, slots_);
  }

  /// The fence's work is already on the timeline, and ends in a barrier that holds back all that is submitted later.
  /// That leaves only the case of a fence with no work of this queue's before it.
  void wait_for(const std::shared_ptr<const Fence>& fence) override {
    awaited_ = std::max(awaited_, static_cast<const TimelineFence&>(*fence).ticket());
  }

  std::shared_ptr<const Timestamp> timestamp() override { return timestamps_.write(recorder_); }

  std::shared_ptr<const Fence> signal() override {
    return std::make_shared<TimelineFence>(timeline_, std::max(recorder_.flush(), awaited_));
  }

 private:
  struct StagingChunk {
    MappedMemory memory;
    Ticket last_use = 0;
  };

  /// Host-visible bytes that no pending command uses. The caller records its command before taking more.
  MappedMemory take_staging(std::size_t bytes) {
    if (staging_used_ + bytes > kStagingChunkBytes) {
      staging_[current_chunk_].last_use = recorder_.flush();
      const std::size_t next = (current_chunk_ + 1) % kStagingChunks;
      TimelineFence(timeline_, staging_[next].last_use).wait();
      current_chunk_ = next;
      staging_used_ = 0;
    }
    MappedMemory& chunk = staging_[current_chunk_].memory;
    if (chunk.host == nullptr) chunk = memory_.allocate_mapped(kStagingChunkBytes);
    const std::size_t offset = std::exchange(staging_used_, align_to(staging_used_ + bytes, kStagingAlignment));
    return {.host = static_cast<std::byte*>(chunk.host) + offset, .device = {chunk.device.value + offset}};
  }

  void transfer(Address destination, Address source, std::size_t bytes) {
    const BufferOffset to = memory_.locate(destination, bytes);
    const BufferOffset from = memory_.locate(source, bytes);
    const VkBufferCopy region{.srcOffset = from.offset, .dstOffset = to.offset, .size = bytes};
    device_.api().vkCmdCopyBuffer(recorder_.next_command(), from.buffer, to.buffer, 1, &region);
  }

  const LogicalDevice& device_;
  Timeline& timeline_;
  Memory& memory_;
  Recorder recorder_;
  Timestamps timestamps_;
  ArgumentSlots slots_;
  std::array<StagingChunk, kStagingChunks> staging_;
  std::size_t current_chunk_ = 0;
  std::size_t staging_used_ = 0;
  Ticket awaited_ = 0;
};

}  // namespace

std::unique_ptr<Queue> make_queue(const LogicalDevice& device, Timeline& timeline, Memory& memory) {
  return std::make_unique<VulkanQueue>(device, timeline, memory);
}

}  // namespace sinter::vulkan
