#include "runtime/stream.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "runtime/run_log.h"

namespace sinter {
namespace {

// Enough to keep a device busy through a pause on the host. Beyond it, running ahead only costs memory.
constexpr std::size_t kMaxInFlight = 64;
// A backend may hold a copy of each upload until its turn comes.
constexpr std::int64_t kMaxUploadedBytes = std::int64_t{256} << 20;

// A result's first delivery takes its buffer, which saves counting a reference up and down.
std::vector<Storage> deliver(const Plan& plan, RunMemory& memory, const std::shared_ptr<Submission>& submission) {
  std::vector<Storage> delivered(plan.deliveries.size());
  absl::InlinedVector<const Storage*, 8> takers(memory.results.size());
  for (std::size_t i = 0; i < delivered.size(); ++i) {
    const auto& [node, place] = plan.deliveries[i];
    const auto index = static_cast<std::size_t>(place.index);
    Storage& storage = delivered[i];
    storage.outcome.submission = submission;
    storage.outcome.node = node;
    if (place.kind != Place::Kind::kResult) {
      storage.buffer = memory.buffer(place);
    } else if (takers[index] != nullptr) {
      storage.buffer = takers[index]->buffer;
    } else {
      storage.buffer.swap(memory.results[index]);
      takers[index] = &storage;
    }
  }
  return delivered;
}

// Whether one of the plan's first `steps` does.
bool overwrites_an_input(const Plan& plan, std::size_t steps) {
  const auto is_an_input = [&](Place place) {
    if (place.kind != Place::Kind::kResult) return place.kind == Place::Kind::kInput;
    return plan.results[static_cast<std::size_t>(place.index)].reused_input.has_value();
  };
  return std::ranges::any_of(std::span(plan.steps).first(steps),
                             [&](const Step& step) { return std::ranges::any_of(step.outputs, is_an_input); });
}

}  // namespace

void Stream::wait_for(const std::shared_ptr<Submission>& submission) {
  if (submission == nullptr || submission->stream() == this || submission == last_awaited_) return;
  submission->precede(*queue_);
  last_awaited_ = submission;
}

void Stream::wait_to_write(const Buffer& buffer) {
  for (const Use& use : buffer.uses()) {
    if (!made(use)) wait_for(use.submission());
  }
}

// Whatever fails, the work that did get enqueued is tracked as the newest submission.
template <typename Enqueue>
Failure Stream::submit(Submission::Unsettled unsettled, std::int64_t uploaded_bytes, const Enqueue& enqueue) {
  Failure failure;
  std::shared_ptr<const Fence> fence;
  try {
    enqueue(unsettled);
  } catch (...) {
    failure = current_failure(ErrorCode::kDeviceFailure);
  }
  try {
    fence = queue_->signal();
  } catch (...) {
    if (failure == nullptr) failure = current_failure(ErrorCode::kDeviceFailure);
  }
  in_flight_.add(std::make_shared<Submission>(*this, std::move(fence), std::move(unsettled), failure), uploaded_bytes);
  return failure;
}

Storage Stream::upload(ByteView data) {
  throttle();
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Buffer> buffer = memory_->allocate(std::ssize(data), *this);
  const Failure failure = submit({}, std::ssize(data), [&](Submission::Unsettled&) {
    wait_to_write(*buffer);
    queue_->upload(buffer->address(), data);
  });
  buffer->add_use(in_flight_.newest_use());
  if (failure != nullptr) throw Error(*failure);
  return {std::move(buffer), {in_flight_.newest()}};
}

void Stream::download(std::span<std::byte> destination, const Storage& source) {
  {
    const std::lock_guard lock(mutex_);
    wait_for(source.outcome.submission);
    queue_->download(destination, source.buffer->address());
  }
  source.outcome.wait();
}

Storage Stream::borrow(std::shared_ptr<Buffer> buffer) {
  throttle();
  const std::lock_guard lock(mutex_);
  // Its fence is what other streams wait for. The caller may have queued work that has yet to fill the buffer.
  const Failure failure = submit({}, 0, [&](Submission::Unsettled&) { queue_->wait_for_lender(); });
  if (failure != nullptr) throw Error(*failure);
  return {std::move(buffer), {in_flight_.newest()}};
}

Outcome Stream::copy(Address destination, std::int64_t bytes, const Storage& source) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Buffer> staging =
      source.buffer->overlaps(destination, bytes) ? memory_->allocate(bytes, *this) : nullptr;
  const Failure failure = submit({}, 0, [&](Submission::Unsettled&) {
    wait_for(source.outcome.submission);
    if (staging != nullptr) {
      wait_to_write(*staging);
      queue_->copy(staging->address(), source.buffer->address(), bytes);
    }
    queue_->copy(destination, (staging != nullptr ? staging : source.buffer)->address(), bytes);
  });
  source.buffer->add_use(in_flight_.newest_use());
  if (staging != nullptr) staging->add_use(in_flight_.newest_use());
  if (failure != nullptr) throw Error(*failure);
  return {in_flight_.newest()};
}

std::vector<Storage> Stream::run(const std::shared_ptr<const LoadedPlan>& plan, RunArguments arguments) {
  const std::lock_guard lock(mutex_);
  RunMemory memory = RunMemory::allocate(plan->plan, arguments.buffers, arguments.given_result, *memory_, *this);

  bool started = false;
  RunLog* const log = arguments.is_trial ? nullptr : RunLog::current();
  TimedRun timed;
  Submission::Unsettled unsettled{plan, std::move(arguments.inputs), std::move(arguments.checks), {}, check_words_};
  const Failure failure = submit(std::move(unsettled), 0, [&](Submission::Unsettled& work) {
    while (work.words.size() < work.checks.size()) work.words.push_back(check_words_->acquire());
    for (const auto& [node, outcome] : work.inputs) wait_for(outcome.submission);
    work.makers = memory.makers;
    for (const auto& maker : work.makers) wait_for(maker);
    for (std::size_t i = 0; i < memory.results.size(); ++i) {
      if (!memory.is_ready(i)) wait_to_write(*memory.results[i]);
    }
    if (memory.arena != nullptr) wait_to_write(*memory.arena);
    started = true;
    if (log != nullptr) timed = {device_, plan, nullptr, std::chrono::steady_clock::now()};
    executor_.execute(*plan, memory, arguments.scalars, work.words, log != nullptr ? &work.marks : nullptr);
    timed.marks = work.marks;
  });
  const std::shared_ptr<Submission>& submission = in_flight_.newest();
  memory.add_use(in_flight_.newest_use());
  memory.update_kept_copies(plan->plan, failure == nullptr ? submission : nullptr);
  if (log != nullptr && failure == nullptr) {
    timed.submission = submission;
    log->runs.push_back(std::move(timed));
  }

  // A run that may have overwritten an input cannot be tried again, so its failure goes to its results instead.
  if (failure != nullptr && !(started && overwrites_an_input(plan->plan, executor_.steps_begun())))
    throw Error(*failure);

  return deliver(plan->plan, memory, submission);
}

void Stream::throttle() {
  const std::lock_guard lock(mutex_);
  // A device that keeps up has long finished the older half, which one question to its driver can show.
  constexpr std::size_t kHalf = kMaxInFlight / 2;
  if (in_flight_.size() >= kMaxInFlight && in_flight_[kHalf - 1].done()) in_flight_.retire(kHalf);
  while (in_flight_.size() >= kMaxInFlight || in_flight_.uploaded_bytes() > kMaxUploadedBytes) in_flight_.retire(1);
}

void Stream::synchronize() {
  const std::lock_guard lock(mutex_);
  in_flight_.retire(in_flight_.size());
}

}  // namespace sinter
