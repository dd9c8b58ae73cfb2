// The contract between the runtime and a device. Pooling, caching and ordering between streams are all above it.
//
// Failures are thrown as `Error`. A backend outlives everything that it has made. Only the pure virtual methods are
// needed: each of the others adds a feature, and throws `kUnsupported` or does nothing by default.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sinter/capabilities.h"
#include "sinter/device.h"
#include "sinter/export.h"
#include "sinter/kernel_binary.h"
#include "sinter/launch_list.h"
#include "sinter/operation.h"

namespace sinter {

/// Raised whenever a backend that was built against the older header would no longer work.
inline constexpr std::uint32_t kBackendInterfaceVersion = 1;

/// Every allocation starts at a multiple of this, so that vector accesses straddle no cache line.
inline constexpr std::int64_t kBufferAlignment = 256;

/// A kernel that is ready to launch. Its owner keeps it until its launches are done.
class SINTER_API LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

/// A point in a queue's work. It may be used from any thread, and may outlive the queue.
class SINTER_API Fence {
 public:
  virtual ~Fence() = default;

  /// Whether the work before it has ended, well or badly. Does not throw.
  [[nodiscard]] virtual bool reached() const = 0;
  /// Blocks until then. Throws what went wrong between the queue's previous fence and this one, on every call.
  virtual void wait() const = 0;
};

/// The moment at which a queue got to some point in its work. It must be kept until a later fence is reached.
class SINTER_API Timestamp {
 public:
  virtual ~Timestamp() = default;

  /// Both are from one backend, and a fence after each has been reached.
  [[nodiscard]] virtual double seconds_since(const Timestamp& earlier) const = 0;
};

/// Launches in a form that their queue can enqueue as one, any number of times: a CUDA graph or a command buffer. It is
/// used as its queue is, and is destroyed before that queue and before its kernels, though it may still be running.
/// After it has thrown, nothing has been enqueued, and it can only be destroyed.
class SINTER_API Recording {
 public:
  virtual ~Recording() = default;

  /// Replaces the launches, for later calls of `enqueue` only. Every list has the same kernels in the same order, and
  /// is not empty. Returns false, and changes nothing, if it would have to wait for the device.
  [[nodiscard]] virtual bool assign(const LaunchList& launches) = 0;
  /// Has the effect of `Queue::launch` for each.
  virtual void enqueue() = 0;
};

/// What a queue's recordings are good for.
enum class Recordings : std::uint8_t {
  kNone,
  /// Assigning costs as much as launching, so it pays only for arguments that will come again.
  kFixed,
  /// Assigning costs less than launching, and only for the launches that differ.
  kPatchable,
};

/// Work that runs in order, each item seeing the writes of those before it, while the host goes on.
/// It is used from one thread at a time. Its destructor waits for the work.
class SINTER_API Queue {
 public:
  virtual ~Queue() = default;

  /// `source` may be reused as soon as this returns.
  virtual void upload(Address destination, ByteView source) = 0;
  /// Returns when the bytes have arrived.
  virtual void download(std::span<std::byte> destination, Address source) = 0;
  /// Starts whatever is enqueued, and marks its end.
  virtual std::shared_ptr<const Fence> signal() = 0;
  /// Holds later work back until a fence from another queue of this backend is reached, well or badly. By default the
  /// host waits for it.
  virtual void wait_for(const std::shared_ptr<const Fence>& fence);

  /// `groups` is from 1 to 2^31 - 1. `arguments` is copied, and its size is a multiple of 8.
  virtual void launch(const LoadedKernel& kernel, std::uint32_t groups, ByteView arguments);
  /// For a device whose memory is the host's: runs the function in its turn.
  virtual void call_on_host(std::function<void()> function);
  /// Calls the function at once, with the driver's handle of the stream on which this queue's next work would go.
  virtual void call_with_stream(const std::function<void(void*)>& function);
  /// Notes when the work so far ends, for `explain` and for profiles.
  virtual std::shared_ptr<const Timestamp> timestamp();

  [[nodiscard]] virtual Recordings recordings() const { return Recordings::kNone; }
  /// An empty recording, or null if the queue has none. Throws if the driver turns out to lack them.
  virtual std::unique_ptr<Recording> make_recording() { return nullptr; }

  /// For a device that can borrow memory: copies within it, between ranges that do not overlap.
  virtual void copy(Address destination, Address source, std::int64_t bytes);
  /// Holds later work back until the caller's own is done, which may be filling or reading memory that it is lending.
  virtual void wait_for_lender() {}
};

/// Host memory that kernels can write. The host sees their writes once a later fence is reached.
struct MappedMemory {
  void* host = nullptr;
  Address device;
};

/// A device's memory, as its driver sees it: what other processes hold counts as used.
struct MemoryUsage {
  std::int64_t free_bytes = 0;
  std::int64_t used_bytes = 0;
};

/// One open device. It may be used from any thread, and is never destroyed once Sinter has opened it.
class SINTER_API Backend {
 public:
  virtual ~Backend() = default;

  /// These two never change. The rates of memory, of arithmetic and of transfers must be positive.
  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;
  [[nodiscard]] virtual Capabilities capabilities() const = 0;

  /// At a multiple of `kBufferAlignment`, or nothing if the device has no room. Any address inside the allocation may
  /// be handed to a queue.
  virtual std::optional<Address> allocate(std::int64_t bytes) = 0;
  /// No work that uses the allocation may be pending.
  virtual void free(Address address) = 0;
  virtual std::unique_ptr<Queue> make_queue() = 0;

  /// Nothing means that it is not known, which routing never takes for pressure.
  [[nodiscard]] virtual std::optional<MemoryUsage> memory_usage() const { return std::nullopt; }

  /// Does the slow part of loading that can be cached, such as PTX to cubin.
  virtual KernelBinary finalize(KernelBinary binary) { return binary; }
  /// Takes a finalized binary.
  virtual std::unique_ptr<LoadedKernel> load(const KernelBinary& binary);
  /// For the index checks of `take` and `scatter`. The memory starts as zeros, and lasts as long as the backend.
  virtual MappedMemory allocate_mapped(std::int64_t bytes);

  /// Throws, with the reason, if it can tell that kernels cannot use these bytes of the caller's.
  virtual void check_borrowable(Address start, std::int64_t bytes) const;
  /// Waits for the work that others have queued on the device, which may read memory that they were lent.
  virtual void wait_for_borrowers() const noexcept {}
};

/// A device that could be opened.
struct FoundDevice {
  int index = 0;
  /// As in `DeviceProperties`.
  bool is_software = false;
};

/// Finds and opens the devices of one kind. Its methods may be called from several threads at once.
class SINTER_API BackendFactory {
 public:
  virtual ~BackendFactory() = default;

  /// Lower-case letters, digits and underscores: the "cuda" of "cuda:1".
  [[nodiscard]] virtual std::string name() const = 0;
  /// The usable devices, the best first. It may throw if the driver is missing.
  [[nodiscard]] virtual std::vector<FoundDevice> find_devices() const = 0;
  /// Called once for each device, on its first use. Throws with the reason if it is not there.
  [[nodiscard]] virtual std::unique_ptr<Backend> open(int index) const = 0;

  /// That of the header against which the subclass was compiled.
  [[nodiscard]] std::uint32_t interface_version() const { return interface_version_; }

 protected:
  explicit BackendFactory(std::uint32_t interface_version = kBackendInterfaceVersion)
      : interface_version_(interface_version) {}

 private:
  // It stays the first member in every version, so that any library can read it.
  std::uint32_t interface_version_;
};

/// Adds a kind of device, and returns it. `Device::parse` and SINTER_DEVICE then know its name. Throws
/// `kVersionMismatch`, `kInvalidArgument` for a bad name, `kDuplicateBackend`, and `kServiceRunning` after the first
/// tensor op.
SINTER_API DeviceKind register_backend(std::shared_ptr<const BackendFactory> factory);
/// The names of the backends, the built-in ones first.
SINTER_API std::vector<std::string> backend_names();
/// The name of a kind's backend. Throws `kInvalidArgument` if there is none.
SINTER_API std::string backend_name(DeviceKind kind);
/// What the device's backend reports now. Opens the device if need be.
SINTER_API std::optional<MemoryUsage> memory_usage(Device device);

}  // namespace sinter
