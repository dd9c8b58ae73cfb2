// The Vulkan backend: its parts, in the order in which they need each other.
#include "runtime/vulkan/backend.h"

#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/vulkan/kernel.h"
#include "runtime/vulkan/pipeline_cache.h"
#include "runtime/vulkan/queue.h"
#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

class VulkanBackend final : public Backend {
 public:
  explicit VulkanBackend(Adapter adapter)
      : device_(std::move(adapter)), timeline_(device_), memory_(device_), layout_(create_kernel_layout(device_)) {}

  [[nodiscard]] const DeviceProperties& properties() const override { return device_.adapter().properties; }

  [[nodiscard]] Capabilities capabilities() const override {
    Capabilities declared{
        .ops = OpSet::everything(), .runs_generated_kernels = true, .quantized_formats = all_quantized_formats()};
    if (!properties().target.has_f64) declared.ops.remove(f64);
    return declared;
  }

  std::optional<Address> allocate(std::int64_t bytes) override { return memory_.allocate(bytes); }

  void free(Address address) override { memory_.free(address); }

  MappedMemory allocate_mapped(std::int64_t bytes) override {
    const MappedMemory memory = memory_.allocate_mapped(bytes);
    std::memset(memory.host, 0, bytes);
    return memory;
  }

  /// A driver may have a cache of its own, but not on the machine to which a saved program is taken.
  KernelBinary finalize(KernelBinary binary) override {
    if (properties().is_software) return binary;  // It compiles at the first dispatch, and puts nothing in a cache.
    const Owned<VkPipelineCache> cache = create_pipeline_cache(device_, {});
    const PipelineKernel compiled(device_, layout_.get(), binary, cache.get());
    append_cache(binary.code, device_, cache.get());
    return binary;
  }

  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override {
    const ByteView data = split_code(binary.code).cache;
    const Owned<VkPipelineCache> cache = data.empty() ? nullptr : create_pipeline_cache(device_, data);
    return std::make_unique<PipelineKernel>(device_, layout_.get(), binary, cache.get());
  }

  std::unique_ptr<Queue> make_queue() override { return vulkan::make_queue(device_, timeline_, memory_); }

 private:
  LogicalDevice device_;
  Timeline timeline_;
  Memory memory_;
  Owned<VkPipelineLayout> layout_;
};

}  // namespace

std::vector<FoundDevice> list_devices() {
  std::vector<FoundDevice> usable;
  for (const Adapter& adapter : find_adapters()) {
    if (!adapter.missing.empty()) break;
    usable.push_back({static_cast<int>(usable.size()), adapter.properties.is_software});
  }
  return usable;
}

std::unique_ptr<Backend> open_backend(int index) {
  std::vector<Adapter> adapters = find_adapters();
  if (index < 0 || index >= std::ssize(adapters)) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat("the number of Vulkan devices is ", adapters.size()));
  }
  Adapter& adapter = adapters[index];
  if (!adapter.missing.empty()) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat(adapter.properties.name, " lacks ", adapter.missing));
  }
  return std::make_unique<VulkanBackend>(std::move(adapter));
}

}  // namespace sinter::vulkan
