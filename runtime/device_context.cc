#include "runtime/device_context.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "runtime/cpu/backend.h"
#include "runtime/forking.h"
#include "runtime/loans.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

// The open devices form a list that only grows, so finding one takes no lock.
constinit std::atomic<DeviceContext*> last_opened = nullptr;
constinit std::mutex opening_mutex;

// Set once the thread has given its streams back. Destructors that run later may still use tensors.
constinit thread_local bool thread_is_ending = false;

DeviceProperties completed(DeviceProperties properties, Device device, const Capabilities& capabilities) {
  properties.backend = backend_name(device.kind);
  properties.runs_generated_kernels = capabilities.runs_generated_kernels;
  return properties;
}

}  // namespace

DeviceContext::DeviceContext(Device device, std::unique_ptr<Backend> backend)
    : device_(device),
      backend_(std::move(backend)),
      capabilities_(backend_->capabilities()),
      properties_(completed(backend_->properties(), device, capabilities_)),
      memory_(*backend_),
      check_words_(*backend_),
      kernels_(*backend_, memory_),
      plans_(properties_, kernels_) {}

DeviceContext* DeviceContext::find(Device device) {
  DeviceContext* context = last_opened;
  while (context != nullptr && context->device_ != device) context = context->previous_;
  return context;
}

DeviceContext& DeviceContext::open(Device device) {
  if (DeviceContext* context = find(device)) return *context;
  return open(device, [device] { return open_backend(device); });
}

DeviceContext& DeviceContext::open(Device device, const std::function<std::unique_ptr<Backend>()>& make_backend) {
  refuse_if_forked();
  const std::lock_guard lock(opening_mutex);
  if (DeviceContext* context = find(device)) return *context;
  if (device.kind == DeviceKind::kCpu) set_cpu_threads(limits().threads);
  auto* context = new DeviceContext(device, make_backend());
  if (last_opened == nullptr) watch_for_forks();
  context->previous_ = last_opened;
  last_opened = context;
  // Exit handlers run in reverse, so this one runs before those that the driver has just registered.
  static_cast<void>(std::atexit(prepare_for_exit));
  return *context;
}

/// The streams that a thread has taken, as its `thread_local` variable.
class DeviceContext::ThreadStreams {
 public:
  struct Lease {
    DeviceContext* context;
    Stream* stream;
  };

  /// Null once the thread's variables have been destroyed.
  static std::vector<Lease>* current() {
    if (thread_is_ending) return nullptr;
    thread_local ThreadStreams streams;
    return &streams.leases_;
  }

  ThreadStreams(const ThreadStreams&) = delete;
  ThreadStreams& operator=(const ThreadStreams&) = delete;

 private:
  ThreadStreams() = default;
  // For the main thread this runs before any static destructor, and so while every driver is still whole.
  ~ThreadStreams() {
    thread_is_ending = true;
    if (is_forked) return;
    for (const auto& [context, stream] : leases_) {
      stream->synchronize();
      const std::lock_guard lock(context->mutex_);
      context->idle_streams_.push_back(stream);
    }
    release_ended_loans();
  }

  std::vector<Lease> leases_;
};

Stream& DeviceContext::default_stream() {
  refuse_if_forked();
  std::vector<ThreadStreams::Lease>* leases = ThreadStreams::current();
  if (leases != nullptr) {
    for (const auto& [context, stream] : *leases) {
      if (context == this) return *stream;
    }
  }
  const std::lock_guard lock(mutex_);
  if (idle_streams_.empty()) {
    streams_.push_back(std::make_unique<Stream>(*backend_, memory_, check_words_));
    idle_streams_.push_back(streams_.back().get());
  }
  Stream* stream = idle_streams_.back();
  // A thread that is ending could not give a stream back, so it shares an idle one.
  if (leases != nullptr) {
    leases->push_back({this, stream});
    idle_streams_.pop_back();
  }
  return *stream;
}

void DeviceContext::synchronize_thread() {
  refuse_if_forked();
  const std::vector<ThreadStreams::Lease>* leases = ThreadStreams::current();
  if (leases == nullptr) {
    synchronize_all();
    return;
  }
  for (const ThreadStreams::Lease& lease : *leases) lease.stream->synchronize();
  release_ended_loans();
}

void DeviceContext::synchronize_all() {
  std::vector<Stream*> streams;
  for (DeviceContext* context = last_opened; context != nullptr; context = context->previous_) {
    const std::lock_guard lock(context->mutex_);
    for (const auto& stream : context->streams_) streams.push_back(stream.get());
  }
  for (Stream* stream : streams) stream->synchronize();
  release_ended_loans();
}

// Static destructors that use tensors may still follow. A driver's compiler can hang or crash if it is called then.
void DeviceContext::prepare_for_exit() {
  if (is_forked) return;
  for (DeviceContext* context = last_opened; context != nullptr; context = context->previous_) {
    if (context->device_.kind != DeviceKind::kCpu) context->kernels_.close();
  }
  synchronize_all();
}

std::vector<Device> devices() {
  std::vector<Device> result;
  std::vector<DeviceKind> kinds = device_kinds();
  std::rotate(kinds.begin(), kinds.begin() + 1, kinds.end());  // The CPU comes last.
  for (const DeviceKind kind : kinds) {
    for (const FoundDevice& found : list_devices(kind)) result.push_back({kind, found.index});
  }
  return result;
}

const DeviceProperties& properties(Device device) { return DeviceContext::open(device).properties(); }

const Capabilities& capabilities(Device device) { return DeviceContext::open(device).capabilities(); }

std::optional<MemoryUsage> memory_usage(Device device) { return DeviceContext::open(device).backend().memory_usage(); }

}  // namespace sinter
