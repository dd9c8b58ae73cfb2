// An open Vulkan device, and the ownership of the objects that are made on it.
#pragma once

#include <volk.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "runtime/vulkan/adapter.h"
#include "runtime/vulkan/status.h"

namespace sinter::vulkan {

/// True once `exit` has begun to tear down drivers and layers. From then on, objects are left to the operating system.
bool process_is_exiting();
/// Makes `process_is_exiting` true.
void note_process_exit();

/// Destroys one kind of object.
template <typename Handle>
struct Destroyer {
  using Function = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  void operator()(Handle handle) const {
    if (!process_is_exiting()) function(device, handle, nullptr);
  }

  VkDevice device = VK_NULL_HANDLE;
  Function function = nullptr;
};

/// The sole owner of a Vulkan object.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

/// A `VkDevice` with its own table of functions, so calls skip the loader and several devices can be open.
class LogicalDevice {
 public:
  explicit LogicalDevice(Adapter adapter);
  LogicalDevice(const LogicalDevice&) = delete;
  LogicalDevice& operator=(const LogicalDevice&) = delete;
  ~LogicalDevice();

  [[nodiscard]] const Adapter& adapter() const { return adapter_; }
  [[nodiscard]] VkDevice handle() const { return handle_; }
  [[nodiscard]] const VolkDeviceTable& api() const { return api_; }

  /// Takes over an object that was made on this device.
  template <typename Handle>
  Owned<Handle> own(Handle object, typename Destroyer<Handle>::Function destroy) const {
    return {object, {handle_, destroy}};
  }

  /// Calls one of the `vkCreate` functions. `action` is for the error.
  template <typename Info, typename Handle>
  Owned<Handle> create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       typename Destroyer<Handle>::Function destroy, const Info& info, std::string_view action) const {
    Handle object = VK_NULL_HANDLE;
    check(make(handle_, &info, nullptr, &object), action);
    return own(object, destroy);
  }

 private:
  Adapter adapter_;
  VkDevice handle_;
  VolkDeviceTable api_{};
};

}  // namespace sinter::vulkan
