// The contract between the runtime and a device. Pooling, caching and ordering between streams are all above it.
//
// Failures are thrown as `Error`. A backend outlives everything that it has made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/binary.h"
#include "runtime/launch_list.h"
#include "sinter/device.h"
#include "sinter/operation.h"

namespace sinter {

/// Every allocation starts at a multiple of this, so that vector accesses straddle no cache line.
inline constexpr std::int64_t kBufferAlignment = 256;

/// What kernels need a buffer's address to be a multiple of, besides its element size. A GPU's vector accesses must be
/// aligned, and every kernel may take a zero from the lowest bit of an address.
constexpr std::uint64_t least_alignment(DeviceKind kind) { return kind == DeviceKind::kCpu ? 2 : 16; }

/// A kernel that is ready to launch. Its owner keeps it until its launches are done.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

/// A point in a queue's work. It may be used from any thread, and may outlive the queue.
class Fence {
 public:
  virtual ~Fence() = default;

  /// Whether the work before it has ended, well or badly. Does not throw.
  [[nodiscard]] virtual bool reached() const = 0;
  /// Blocks until then. Throws what went wrong between the queue's previous fence and this one, on every call.
  virtual void wait() const = 0;
};

/// The moment at which a queue got to some point in its work. It must be kept until a later fence is reached.
class Timestamp {
 public:
  virtual ~Timestamp() = default;

  /// Both are from one backend, and a fence after each has been reached.
  [[nodiscard]] virtual double seconds_since(const Timestamp& earlier) const = 0;
};

/// Launches in a form that their queue can enqueue as one, any number of times: a CUDA graph or a command buffer. It is
/// used as its queue is, and is destroyed before that queue and before its kernels, though it may still be running.
/// After it has thrown, nothing has been enqueued, and it can only be destroyed.
class Recording {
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
class Queue {
 public:
  virtual ~Queue() = default;

  /// `source` may be reused as soon as this returns.
  virtual void upload(Address destination, ByteView source) = 0;
  /// Returns when the bytes have arrived.
  virtual void download(std::span<std::byte> destination, Address source) = 0;
  /// Within the device, between ranges that do not overlap. Throws `kUnsupported` on a device that cannot borrow.
  virtual void copy(Address destination, Address source, std::int64_t bytes) = 0;
  /// `groups` is from 1 to 2^31 - 1. `arguments` is copied, and its size is a multiple of 8.
  virtual void launch(const LoadedKernel& kernel, std::uint32_t groups, ByteView arguments) = 0;
  [[nodiscard]] virtual Recordings recordings() const { return Recordings::kNone; }
  /// An empty recording, or null if the queue has none. Throws if the driver turns out to lack them.
  virtual std::unique_ptr<Recording> make_recording() { return nullptr; }
  /// Throws `kUnsupported` unless the device's memory is the host's.
  virtual void call_on_host(std::function<void()> function) = 0;
  /// Holds later work back until a fence from another queue of this backend is reached.
  virtual void wait_for(const std::shared_ptr<const Fence>& fence) = 0;
  /// Holds later work back until the caller's own is done, which may be filling or reading memory that it is lending.
  /// Only CUDA has a way to tell.
  virtual void wait_for_lender() {}
  /// Notes when the work so far ends. Throws `kUnsupported` on a device that has no clock.
  virtual std::shared_ptr<const Timestamp> timestamp() = 0;
  /// Starts whatever is enqueued, and marks its end.
  virtual std::shared_ptr<const Fence> signal() = 0;
};

/// Host memory that kernels can write. The host sees their writes once a later fence is reached.
struct MappedMemory {
  void* host = nullptr;
  Address device;
};

/// One open device. It may be used from any thread.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;

  /// Nothing if the device has no room. Any address inside the allocation may be handed to a queue.
  virtual std::optional<Address> allocate(std::int64_t bytes) = 0;
  /// No work that uses the allocation may be pending.
  virtual void free(Address address) = 0;
  /// The memory starts as zeros, and lasts as long as the backend.
  virtual MappedMemory allocate_mapped(std::int64_t bytes) = 0;
  /// Throws, with the reason, if it can tell that kernels cannot use these bytes of the caller's.
  virtual void check_borrowable(Address start, std::int64_t bytes) const = 0;
  /// Waits for the work that others have queued on the device, which may read memory that they were lent.
  virtual void wait_for_borrowers() const noexcept = 0;

  /// Does the slow part of loading that can be cached, such as PTX to cubin.
  virtual KernelBinary finalize(KernelBinary binary) = 0;
  /// Takes a finalized binary.
  virtual std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) = 0;

  virtual std::unique_ptr<Queue> make_queue() = 0;
};

/// A device that could be opened.
struct DeviceListing {
  Device device;
  bool is_software = false;
};

/// The usable devices of one kind, hardware first. Empty if the driver is missing.
std::vector<DeviceListing> list_devices(DeviceKind kind);
/// Throws `kDeviceUnavailable` with the reason: no driver, no such index, or a feature that the device lacks.
std::unique_ptr<Backend> open_backend(Device device);

}  // namespace sinter
