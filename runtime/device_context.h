// An open device, with its pools, caches and streams.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backend.h"
#include "runtime/check_words.h"
#include "runtime/kernel_cache.h"
#include "runtime/memory_pool.h"
#include "runtime/plan_cache.h"
#include "runtime/stream.h"

namespace sinter {

/// There is one for each device that has been used. Neither it nor its streams are ever destroyed, so tensors can
/// outlive their threads and `main`. It may be used from any thread.
class DeviceContext {
 public:
  /// Opens the device on first use. Throws `kDeviceUnavailable`.
  static DeviceContext& open(Device device);
  /// The same, with a backend of the caller's making if the device is not yet open.
  static DeviceContext& open(Device device, const std::function<std::unique_ptr<Backend>()>& make_backend);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Backend& backend() const { return *backend_; }
  [[nodiscard]] const DeviceProperties& properties() const { return properties_; }
  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }
  /// What its pool holds for reuse, which the backend reports as used.
  [[nodiscard]] std::int64_t idle_bytes() { return memory_.idle_bytes(); }
  [[nodiscard]] KernelCache& kernels() { return kernels_; }
  [[nodiscard]] PlanCache& plans() { return plans_; }

  /// The calling thread's stream. When the thread ends it waits for its work, and leaves the stream to a later thread.
  Stream& default_stream();
  /// Waits for the default streams that the calling thread has, on all devices.
  static void synchronize_thread();

 private:
  class ThreadStreams;

  DeviceContext(Device device, std::unique_ptr<Backend> backend);
  static DeviceContext* find(Device device);
  static void synchronize_all();
  static void prepare_for_exit();

  Device device_;
  std::unique_ptr<Backend> backend_;
  Capabilities capabilities_;
  DeviceProperties properties_;
  MemoryPool memory_;
  CheckWords check_words_;
  KernelCache kernels_;
  PlanCache plans_;
  /// The device that was opened before this one.
  DeviceContext* previous_ = nullptr;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<Stream*> idle_streams_;
};

}  // namespace sinter
