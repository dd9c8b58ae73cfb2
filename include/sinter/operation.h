// What a provider makes of a segment that it has won: one step of a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sinter/export.h"

namespace sinter {

/// Owned bytes.
using Bytes = std::vector<std::byte>;
/// Borrowed bytes.
using ByteView = std::span<const std::byte>;

/// Where a buffer starts in a device's memory. On the CPU it is a pointer.
struct Address {
  std::uint64_t value = 0;

  template <typename T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(value);  // NOLINT(performance-no-int-to-ptr)
  }
};

/// One run of one step. Buffers are dense and row-major, and are numbered as in the step's `Segment`.
class SINTER_API RunContext {
 public:
  virtual ~RunContext() = default;

  [[nodiscard]] virtual Address input(int index) const = 0;
  [[nodiscard]] virtual Address output(int index) const = 0;
  /// `Operation::scratch_bytes()` bytes that belong to this step while it runs.
  [[nodiscard]] virtual Address scratch() const = 0;
  /// The value of a scalar node as it is stored, in the low bytes.
  [[nodiscard]] virtual std::uint64_t scalar(int index) const = 0;
  /// A 32-bit word that the step sets to 1 if this take or scatter meets an index out of range.
  [[nodiscard]] virtual Address check(int index) const = 0;

  /// Enqueues `groups` workgroups of the operation's kernel number `kernel`. The arguments are copied. The driver may
  /// not be given the launch until the plan's last step has run.
  virtual void launch(int kernel, std::uint32_t groups, ByteView arguments) = 0;
  /// Enqueues a function, to run once the earlier work of the stream is done. It must capture by value. What it throws
  /// reaches the event and the results of this run. Throws `kUnsupported` unless the device's memory is the host's.
  virtual void call_on_host(std::function<void()> function) = 0;
  /// Calls the function at once, so that a library can enqueue work in this step's place. On CUDA its argument is the
  /// `CUstream`, whose context is current. The other built-in devices throw `kUnsupported`. It is for a step that
  /// has no `kernels`.
  virtual void call_with_stream(const std::function<void(void* stream)>& function) = 0;
};

/// One step of a plan. It is immutable, and may run on several streams at once.
class SINTER_API Operation {
 public:
  virtual ~Operation() = default;

  /// Enqueues the work. It must not wait for it. Making, computing or waiting for a tensor throws `kProviderFailed`,
  /// as it does in a host call and in a fuser.
  virtual void run(RunContext& context) const = 0;
  /// The bytes from which `Provider::restore` makes an equal operation, in this process or another.
  [[nodiscard]] virtual Bytes save() const = 0;

  /// The descriptions of the kernels that `run` launches: generated ones, or those of `describe_kernel`.
  [[nodiscard]] virtual std::vector<Bytes> kernels() const { return {}; }
  /// Memory that the step needs besides its inputs and outputs.
  [[nodiscard]] virtual std::int64_t scratch_bytes() const { return 0; }
  /// Whether the results stay right when this output is given that input's memory.
  [[nodiscard]] virtual bool can_overwrite(int /*input*/, int /*output*/) const { return false; }
  /// A few words for `explain`.
  [[nodiscard]] virtual std::string summary() const { return {}; }
};

}  // namespace sinter
