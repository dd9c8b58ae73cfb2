#include "runtime/executor.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "runtime/counters.h"

namespace sinter {
namespace {

// Operations may be a user's, so every number that one passes is checked.
template <typename Sequence>
const auto& checked(const Sequence& sequence, int index, const char* what) {
  if (index < 0 || index >= std::ssize(sequence)) {
    throw Error(ErrorCode::kProviderFailed,
                absl::StrCat("it asked for ", what, " ", index, " but has ", sequence.size()));
  }
  return sequence[static_cast<std::size_t>(index)];
}

class StepContext final : public RunContext {
 public:
  StepContext(const LoadedPlan& plan, const RunMemory& memory, std::span<const std::uint64_t> scalars,
              std::span<const MappedMemory> check_words, Queue& queue)
      : plan_(&plan), memory_(&memory), scalars_(scalars), check_words_(check_words), queue_(&queue) {}

  void run_step(std::size_t index) {
    index_ = index;
    try {
      step().operation->run(*this);
    } catch (...) {
      const Failure failure = current_failure(ErrorCode::kProviderFailed);
      throw Error(failure->code(),
                  absl::StrCat("a step of provider '", step().provider, "' failed: ", failure->what()));
    }
  }

  [[nodiscard]] Address input(int index) const override { return address(checked(step().inputs, index, "input")); }
  [[nodiscard]] Address output(int index) const override { return address(checked(step().outputs, index, "output")); }
  [[nodiscard]] Address scratch() const override {
    return memory_->arena == nullptr ? Address{} : address({Place::Kind::kArena, step().scratch_offset});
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
    queue_->launch(*checked(plan_->kernels[index_], kernel, "kernel"), groups, arguments);
    ++counters.kernels_launched;
  }
  void call_on_host(std::function<void()> function) override { queue_->call_on_host(std::move(function)); }

 private:
  [[nodiscard]] const Step& step() const { return plan_->plan.steps[index_]; }
  [[nodiscard]] Address address(Place place) const {
    const auto offset = static_cast<std::uint64_t>(place.kind == Place::Kind::kArena ? place.index : 0);
    return {memory_->buffer(place)->address().value + offset};
  }

  const LoadedPlan* plan_;
  const RunMemory* memory_;
  std::span<const std::uint64_t> scalars_;
  std::span<const MappedMemory> check_words_;
  Queue* queue_;
  std::size_t index_ = 0;
};

}  // namespace

RunMemory RunMemory::allocate(const Plan& plan, std::vector<std::shared_ptr<Buffer>> inputs, const GivenResult& given,
                              MemoryPool& pool, const Stream& stream) {
  RunMemory memory{.inputs = std::move(inputs)};
  memory.results.reserve(plan.results.size());
  for (const auto& [bytes, reused_input] : plan.results) {
    if (given.buffer != nullptr && given.index == memory.results.size()) {
      memory.results.push_back(given.buffer);
      continue;
    }
    memory.results.push_back(reused_input ? memory.inputs[*reused_input] : pool.allocate(bytes, stream));
  }
  if (plan.arena_bytes != 0) memory.arena = pool.allocate(plan.arena_bytes, stream);
  return memory;
}

const std::shared_ptr<Buffer>& RunMemory::buffer(Place place) const {
  if (place.kind == Place::Kind::kArena) return arena;
  return (place.kind == Place::Kind::kInput ? inputs : results)[static_cast<std::size_t>(place.index)];
}

void RunMemory::add_use(const std::shared_ptr<Submission>& submission) const {
  for (const auto& input : inputs) input->add_use(submission);
  for (const auto& result : results) result->add_use(submission);
  if (arena != nullptr) arena->add_use(submission);
}

void execute(const LoadedPlan& plan, const RunMemory& memory, std::span<const std::uint64_t> scalars,
             std::span<const MappedMemory> check_words, Queue& queue) {
  StepContext context(plan, memory, scalars, check_words, queue);
  for (std::size_t step = 0; step < plan.plan.steps.size(); ++step) context.run_step(step);
}

}  // namespace sinter
