// The context that Sinter shares with other CUDA code in the process: a device's primary one, or the caller's own.
#pragma once

#include "runtime/cuda/driver.h"

namespace sinter::cuda {

/// One reference to the primary context, or a handle to a context that stays its maker's.
class Context {
 public:
  /// `adopted` is null for the primary context.
  Context(DeviceHandle device, ContextHandle adopted)
      : device_(device), handle_(adopted), retained_(adopted == nullptr) {
    if (retained_) driver().retain_primary_context(&handle_, device);
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    if (retained_) driver().release_primary_context.unchecked(device_);
  }

  [[nodiscard]] DeviceHandle device() const { return device_; }
  [[nodiscard]] ContextHandle handle() const { return handle_; }

 private:
  DeviceHandle device_;
  ContextHandle handle_;
  bool retained_;
};

/// Makes a context current on this thread, and then gives the thread back the one that it had. It does not throw: the
/// push fails only when the driver is past use, which the calls inside the scope report.
class ContextScope {
 public:
  explicit ContextScope(ContextHandle context)
      : pushed_(driver().push_context.unchecked(context) == Status::kSuccess) {}
  explicit ContextScope(const Context& context) : ContextScope(context.handle()) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  ~ContextScope() {
    ContextHandle popped = nullptr;
    if (pushed_) driver().pop_context.unchecked(&popped);
  }

  [[nodiscard]] bool pushed() const { return pushed_; }

 private:
  bool pushed_;
};

}  // namespace sinter::cuda
