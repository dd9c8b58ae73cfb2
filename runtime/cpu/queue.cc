// The ring has one producer and one consumer, so two counts are all that they share.
#include "runtime/cpu/queue.h"

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/cpu/progress.h"
#include "sinter/error.h"

namespace sinter::cpu {
namespace {

/// How far the host may run ahead: the launches of a large model's whole plan.
constexpr std::uint64_t kRingTasks = 1024;
/// A larger upload waits for the queue instead of being copied twice. This bounds a full ring at 64 MiB.
constexpr std::size_t kMaxDeferredUploadBytes = std::size_t{64} << 10;

class CpuFence final : public Fence {
 public:
  CpuFence(std::shared_ptr<const Progress> finished, std::uint64_t position)
      : finished_(std::move(finished)), position_(position) {}

  [[nodiscard]] bool reached() const override { return finished_->value() >= position_; }

  void wait() const override {
    wait_ignoring_failure();
    if (failure_) std::rethrow_exception(failure_);
  }

  void wait_ignoring_failure() const { finished_->wait_until(position_); }

  /// Must come before the fence is reached, or before it is shared.
  void set_failure(std::exception_ptr failure) { failure_ = std::move(failure); }

 private:
  std::shared_ptr<const Progress> finished_;
  std::uint64_t position_;
  std::exception_ptr failure_;
};

struct ClockReading final : Timestamp {
  [[nodiscard]] double seconds_since(const Timestamp& earlier) const override {
    return std::chrono::duration<double>(time - static_cast<const ClockReading&>(earlier).time).count();
  }

  std::chrono::steady_clock::time_point time;
};

/// A launch, or a function if `kernel` is null. A slot keeps the capacity of `arguments`, so launches allocate nothing.
struct Task {
  const MappedKernel* kernel = nullptr;
  std::uint32_t groups = 0;
  Bytes arguments;
  std::function<void()> function;
};

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(ThreadPool& pool) : pool_(pool), worker_([this] { work(); }) {}

  ~CpuQueue() override {
    call_on_host([this] { stopped_ = true; });
    worker_.join();
  }

  void upload(Address destination, ByteView source) override {
    if (idle() || source.size() > kMaxDeferredUploadBytes) {
      drain();
      std::ranges::copy(source, destination.as<std::byte>());
    } else {
      call_on_host([destination, bytes = Bytes(source.begin(), source.end())] {
        std::ranges::copy(bytes, destination.as<std::byte>());
      });
    }
  }

  void download(std::span<std::byte> destination, Address source) override {
    drain();
    std::copy_n(source.as<const std::byte>(), destination.size(), destination.data());
  }

  void copy(Address destination, Address source, std::int64_t bytes) override {
    call_on_host([=] { std::copy_n(source.as<const std::byte>(), bytes, destination.as<std::byte>()); });
  }

  void launch(const LoadedKernel& kernel, std::uint32_t groups, ByteView arguments) override {
    Task& task = next_slot();
    task.arguments.assign(arguments.begin(), arguments.end());
    task.kernel = &static_cast<const MappedKernel&>(kernel);
    task.groups = groups;
    enqueued_.advance();
  }

  void call_on_host(std::function<void()> function) override {
    Task& task = next_slot();
    task.kernel = nullptr;
    task.function = std::move(function);
    enqueued_.advance();
  }

  void wait_for(const std::shared_ptr<const Fence>& fence) override {
    if (fence->reached()) return;
    call_on_host([fence] { static_cast<const CpuFence&>(*fence).wait_ignoring_failure(); });
  }

  std::shared_ptr<const Timestamp> timestamp() override {
    auto reading = std::make_shared<ClockReading>();
    call_on_host([reading] { reading->time = std::chrono::steady_clock::now(); });
    return reading;
  }

  std::shared_ptr<const Fence> signal() override {
    const bool reached = idle();
    auto fence = std::make_shared<CpuFence>(finished_, enqueued_.value() + (reached ? 0 : 1));
    auto hand_over_failure = [this, fence] { fence->set_failure(std::exchange(failure_, nullptr)); };
    if (reached) {
      hand_over_failure();
    } else {
      call_on_host(std::move(hand_over_failure));
    }
    return fence;
  }

 private:
  [[nodiscard]] bool idle() const { return finished_->value() == enqueued_.value(); }

  void drain() const { finished_->wait_until(enqueued_.value()); }

  Task& next_slot() {
    const std::uint64_t position = enqueued_.value();
    // Waiting for half the ring wakes the host once for many tasks.
    if (position - finished_->value() == kRingTasks) finished_->wait_until(position - kRingTasks / 2);
    return ring_[position % kRingTasks];
  }

  void work() {
    // A thread inherits its creator's environment, which may flush subnormals or round another way.
    std::fesetenv(FE_DFL_ENV);
    for (std::uint64_t position = 0; !stopped_; ++position) {
      enqueued_.wait_until(position + 1);
      run(ring_[position % kRingTasks]);
      finished_->advance();
    }
  }

  void run(Task& task) {
    try {
      if (task.kernel != nullptr) {
        pool_.run(*task.kernel, task.arguments.data(), task.groups);
      } else {
        std::exchange(task.function, nullptr)();
      }
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  Progress enqueued_;
  ThreadPool& pool_;
  std::vector<Task> ring_{kRingTasks};
  std::shared_ptr<Progress> finished_ = std::make_shared<Progress>();
  /// The first since the last fence. It belongs to the worker, except while the queue is idle.
  std::exception_ptr failure_;
  bool stopped_ = false;
  std::thread worker_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(ThreadPool& pool) {
  try {
    return std::make_unique<CpuQueue>(pool);
  } catch (const std::system_error& error) {
    throw Error(ErrorCode::kDeviceFailure, absl::StrCat("cannot start a thread for a CPU queue: ", error.what()));
  }
}

}  // namespace sinter::cpu
