#include "runtime/executor.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "runtime/counters.h"
#include "runtime/provider_scope.h"

namespace sinter {
namespace {

constexpr const char* kInsideRun = "inside Operation::run";

[[noreturn]] void throw_bad_index(const char* what, int index, std::size_t count) {
  throw Error(ErrorCode::kProviderFailed, absl::StrCat("it asked for ", what, " ", index, " but has ", count));
}

// Operations may be a user's, so every number that one passes is checked.
template <typename Sequence>
const auto& checked(const Sequence& sequence, int index, const char* what) {
  if (static_cast<std::size_t>(index) >= sequence.size()) throw_bad_index(what, index, sequence.size());
  return sequence[static_cast<std::size_t>(index)];
}

// The addresses of a run's places. Reading them all in one loop lets the cache misses overlap.
class AddressTable {
 public:
  // It keeps them in `addresses`.
  AddressTable(const RunMemory& memory, std::vector<Address>& addresses)
      : arena_(memory.arena == nullptr ? Address{} : memory.arena->address()) {
    addresses.resize(memory.inputs.size() + memory.results.size());
    const auto address_of = [](const std::shared_ptr<Buffer>& buffer) { return buffer->address(); };
    inputs_ = addresses.data();
    results_ = std::ranges::transform(memory.inputs, inputs_, address_of).out;
    std::ranges::transform(memory.results, results_, address_of);
  }

  [[nodiscard]] Address operator[](Place place) const {
    if (place.kind == Place::Kind::kArena) return {arena_.value + static_cast<std::uint64_t>(place.index)};
    return (place.kind == Place::Kind::kInput ? inputs_ : results_)[place.index];
  }
  [[nodiscard]] bool has_arena() const { return arena_.value != 0; }

 private:
  Address arena_;
  Address* inputs_;
  Address* results_;
};

class StepContext final : public RunContext {
 public:
  // Launches go to `collected` in place of the queue, unless it is null.
  StepContext(const LoadedPlan& plan, AddressTable addresses, std::span<const std::uint64_t> scalars,
              std::span<const MappedMemory> check_words, Queue& queue, LaunchList* collected)
      : plan_(&plan),
        addresses_(addresses),
        scalars_(scalars),
        check_words_(check_words),
        queue_(&queue),
        collected_(collected) {}

  void run_step(std::size_t index) {
    step_ = &plan_->plan.steps[index];
    kernels_ = plan_->kernels[index];
    with_provider(step().provider, "a step", kInsideRun, [this] { step().operation->run(*this); });
  }

  [[nodiscard]] Address input(int index) const override { return addresses_[checked(step().inputs, index, "input")]; }
  [[nodiscard]] Address output(int index) const override {
    return addresses_[checked(step().outputs, index, "output")];
  }
  [[nodiscard]] Address scratch() const override {
    return addresses_.has_arena() ? addresses_[{Place::Kind::kArena, step().scratch_offset}] : Address{};
  }
  [[nodiscard]] std::uint64_t scalar(int index) const override {
    return scalars_[checked(step().scalars, index, "scalar")];
  }
  [[nodiscard]] Address check(int index) const override {
    return check_words_[checked(step().checks, index, "check")].device;
  }

  void launch(int kernel, std::uint32_t groups, ByteView arguments) override {
    if (groups == 0 || groups > std::numeric_limits<std::int32_t>::max() || arguments.size() % 8 != 0) {
      throw Error(ErrorCode::kProviderFailed,
                  absl::StrCat("it launched ", groups, " workgroups with ", arguments.size(),
                               " bytes of arguments; a launch has 1 to 2^31 - 1, and a multiple of 8 bytes"));
    }
    const LoadedKernel& loaded = *checked(kernels_, kernel, "kernel");
    if (collected_ != nullptr) {
      collected_->add(loaded, groups, arguments);
    } else {
      queue_->launch(loaded, groups, arguments);
      ++counters.kernels_launched;
    }
  }
  void call_on_host(std::function<void()> function) override {
    // The run holds the plan, and so the step, until its work is done.
    queue_->call_on_host([&step = step(), function = std::move(function)] {
      with_provider(step.provider, "a host call", "inside a host call", function);
    });
  }
  void call_with_stream(const std::function<void(void*)>& function) override {
    // Its launches might be held back for a replay, and the library's work would overtake them.
    if (!kernels_.empty()) {
      throw Error(ErrorCode::kProviderFailed,
                  "a step that has kernels may not also put a library's work on the stream");
    }
    queue_->call_with_stream(function);
    ++counters.kernels_launched;
  }

 private:
  [[nodiscard]] const Step& step() const { return *step_; }

  const LoadedPlan* plan_;
  AddressTable addresses_;
  std::span<const std::uint64_t> scalars_;
  std::span<const MappedMemory> check_words_;
  Queue* queue_;
  LaunchList* collected_;
  const Step* step_ = nullptr;
  std::span<const std::shared_ptr<const LoadedKernel>> kernels_;
};

std::size_t kept_result(const Step& step) { return static_cast<std::size_t>(step.outputs.front().index); }

// A source is null if it is a result that has no buffer yet.
absl::InlinedVector<Buffer*, 4> sources_of(const Step& step, const RunMemory& memory) {
  absl::InlinedVector<Buffer*, 4> sources;
  for (const Place place : step.inputs) sources.push_back(memory.buffer(place).get());
  return sources;
}

void find_kept_copies(const Plan& plan, RunMemory& memory) {
  for (const Step& step : plan.steps) {
    if (step.keep_as.empty()) continue;
    const auto sources = sources_of(step, memory);
    if (std::ranges::count(sources, nullptr) != 0) continue;
    auto [buffer, maker] = KeptCopies::find(step.keep_as, sources);
    if (buffer == nullptr) continue;
    memory.results[kept_result(step)] = std::move(buffer);
    memory.ready.resize(plan.results.size());
    memory.ready[kept_result(step)] = true;
    if (maker != nullptr && std::ranges::count(memory.makers, maker) == 0) memory.makers.push_back(std::move(maker));
  }
}

}  // namespace

RunMemory RunMemory::allocate(const Plan& plan, const InputBuffers& inputs, const GivenResult& given, MemoryPool& pool,
                              const Stream& stream) {
  RunMemory memory{.inputs = inputs};
  memory.results.resize(plan.results.size());
  if (given.buffer != nullptr) memory.results[given.index] = given.buffer;
  find_kept_copies(plan, memory);
  MemoryPool::Batch batch(pool, stream);  // If it throws, it ends before `memory` gives its buffers back.
  for (std::size_t i = 0; i < plan.results.size(); ++i) {
    if (memory.results[i] != nullptr) continue;
    const auto& [bytes, reused_input] = plan.results[i];
    if (reused_input) {
      memory.results[i] = memory.inputs[*reused_input];
    } else {
      memory.results[i] = batch.allocate(bytes);
    }
  }
  if (plan.arena_bytes != 0) memory.arena = batch.allocate(plan.arena_bytes);
  return memory;
}

const std::shared_ptr<Buffer>& RunMemory::buffer(Place place) const {
  if (place.kind == Place::Kind::kArena) return arena;
  const auto index = static_cast<std::size_t>(place.index);
  return place.kind == Place::Kind::kInput ? inputs[index].get() : results[index];
}

void RunMemory::add_use(Use use) const {
  for (const std::shared_ptr<Buffer>& input : inputs) input->add_use(use);
  for (const auto& result : results) result->add_use(use);
  if (arena != nullptr) arena->add_use(use);
}

void RunMemory::update_kept_copies(const Plan& plan, const std::shared_ptr<Submission>& maker) const {
  for (const Step& step : plan.steps) {
    if (maker == nullptr || step.keep_as.empty() || is_ready(kept_result(step))) continue;
    KeptCopies::add(step.keep_as, sources_of(step, *this), {results[kept_result(step)], maker});
  }
  for (const ResultBuffer& result : plan.results) {
    if (result.reused_input) inputs[*result.reused_input].get()->kept().clear();
  }
}

void Executor::execute(const LoadedPlan& plan, const RunMemory& memory, std::span<const std::uint64_t> scalars,
                       std::span<const MappedMemory> check_words, StepMarks* marks) {
  steps_begun_ = 0;
  const bool collects = marks == nullptr && recordings_.suits(plan);
  collected_.clear();
  step_ends_.clear();
  StepContext context(plan, AddressTable(memory, addresses_), scalars, check_words, *queue_,
                      collects ? &collected_ : nullptr);
  if (marks != nullptr) marks->times.push_back(queue_->timestamp());
  for (std::size_t index = 0; index < plan.plan.steps.size(); ++index) {
    const Step& step = plan.plan.steps[index];
    const bool runs = step.keep_as.empty() || !memory.is_ready(kept_result(step));
    steps_begun_ = index + 1;
    if (runs) context.run_step(index);
    if (collects) step_ends_.push_back(collected_.size());
    if (!runs || marks == nullptr) continue;
    marks->steps.push_back(index);
    marks->times.push_back(queue_->timestamp());
  }
  if (collects) enqueue_collected(plan);
}

void Executor::enqueue_collected(const LoadedPlan& plan) {
  if (recordings_.replay(plan, collected_)) {
    counters.kernels_launched += static_cast<std::int64_t>(collected_.size());
    ++counters.plans_replayed;
    return;
  }
  std::size_t next = 0;
  for (std::size_t index = 0; index < step_ends_.size(); ++index) {
    with_provider(plan.plan.steps[index].provider, "a step", kInsideRun, [&] {
      for (; next < step_ends_[index]; ++next) {
        const auto [kernel, groups, arguments] = collected_[next];
        queue_->launch(*kernel, groups, arguments);
        ++counters.kernels_launched;
      }
    });
  }
}

}  // namespace sinter
