// A device's primary context, which Sinter shares with any other CUDA code in the process.
#pragma once

#include "runtime/cuda/driver.h"

namespace sinter::cuda {

/// One reference to the primary context.
class Context {
 public:
  explicit Context(DeviceHandle device) : device_(device) { driver().retain_primary_context(&handle_, device); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { driver().release_primary_context.unchecked(device_); }

  [[nodiscard]] ContextHandle handle() const { return handle_; }

 private:
  DeviceHandle device_;
  ContextHandle handle_ = nullptr;
};

/// Makes a context current on this thread, and then gives the thread back the one that it had. It does not throw: the
/// push fails only when the driver is past use, which the calls inside the scope report.
class ContextScope {
 public:
  explicit ContextScope(const Context& context)
      : pushed_(driver().push_context.unchecked(context.handle()) == Status::kSuccess) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  ~ContextScope() {
    ContextHandle popped = nullptr;
    if (pushed_) driver().pop_context.unchecked(&popped);
  }

 private:
  bool pushed_;
};

}  // namespace sinter::cuda
