#include "fusers/kernels/sequence.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

class GeneratedKernels final : public Operation {
 public:
  explicit GeneratedKernels(KernelSequence sequence) : sequence_(std::move(sequence)) {}

  void run(RunContext& context) const override {
    for (int kernel = 0; kernel < std::ssize(sequence_.launches); ++kernel) {
      const Launch& launch = sequence_.launches[kernel];
      if (kernel == sequence_.copy && address(context, launch.buffers.front()) == context.output(0).value) continue;
      absl::InlinedVector<std::uint64_t, 64> block(launch.arguments.size() / 8);
      std::memcpy(block.data(), launch.arguments.data(), launch.arguments.size());
      fill_in(block.data(), launch, context);
      context.launch(kernel, launch.groups, std::as_bytes(std::span(block.data(), block.size())));
    }
  }

  [[nodiscard]] const KernelSequence& sequence() const { return sequence_; }
  [[nodiscard]] Bytes save() const override { return encode(sequence_); }

  [[nodiscard]] std::vector<Bytes> kernels() const override {
    std::vector<Bytes> descriptions;
    descriptions.reserve(sequence_.launches.size());
    for (const Launch& launch : sequence_.launches) descriptions.push_back(launch.description);
    return descriptions;
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return sequence_.scratch_bytes; }
  [[nodiscard]] bool can_overwrite(int input, int output) const override {
    return std::ranges::count(sequence_.overwrites, Overwrite{input, output}) > 0;
  }
  [[nodiscard]] std::string summary() const override { return sequence_.summary; }

 private:
  static void fill_in(std::uint64_t* block, const Launch& launch, const RunContext& context) {
    static_assert(sizeof(PackHeader) == sizeof *block);
    if (launch.members > 0) ++block;
    const std::size_t members = std::max(launch.members, 1U);
    const std::size_t buffers = launch.buffers.size() / members;
    const std::size_t scalars = launch.scalars.size() / members;
    for (std::size_t member = 0; member < members; ++member, block += launch.member_bytes / 8) {
      for (std::size_t i = 0; i < buffers; ++i) block[i] = address(context, launch.buffers[(member * buffers) + i]);
      for (std::size_t i = 0; i < scalars; ++i) {
        block[buffers + i] = context.scalar(static_cast<int>(launch.scalars[(member * scalars) + i]));
      }
    }
  }

  static std::uint64_t address(const RunContext& context, const Binding& binding) {
    const auto index = static_cast<int>(binding.index);
    switch (binding.kind) {
      case Binding::Kind::kInput:
        return context.input(index).value;
      case Binding::Kind::kOutput:
        return context.output(index).value;
      case Binding::Kind::kCheck:
        return context.check(index).value;
      default:
        return context.scratch().value + binding.index;
    }
  }

  KernelSequence sequence_;
};

bool has_room_for_arguments(const Launch& launch) {
  const std::size_t bytes = launch.arguments.size();
  const std::size_t words = launch.buffers.size() + launch.scalars.size();
  if (launch.buffers.empty() || bytes % 8 != 0) return false;
  if (launch.members == 0) return words <= bytes / 8;
  return launch.member_bytes % 8 == 0 && words / launch.members <= launch.member_bytes / 8 &&
         sizeof(PackHeader) + (std::size_t{launch.members} * launch.member_bytes) <= bytes;
}

bool fits_its_kernel(const Launch& launch) {
  const auto kernel = decode<KernelDescription>(launch.description);
  const std::size_t members = std::max(launch.members, 1U);
  const bool has_its_size =
      launch.members == 0
          ? kernel.pack_bytes == 0 &&
                launch.arguments.size() == kernel.argument_bytes() + (kernel.pipeline.maps * sizeof(TensorMap))
          : launch.arguments.size() == kernel.pack_bytes && launch.member_bytes == kernel.argument_bytes();
  return has_its_size && launch.buffers.size() == members * kernel.buffer_count &&
         launch.scalars.size() == members * kernel.scalar_count;
}

}  // namespace

std::unique_ptr<Operation> make_operation(KernelSequence sequence) {
  return std::make_unique<GeneratedKernels>(std::move(sequence));
}

bool is_generated(const Operation& operation) { return dynamic_cast<const GeneratedKernels*>(&operation) != nullptr; }

const KernelSequence& sequence_of(const Operation& operation) {
  const auto* generated = dynamic_cast<const GeneratedKernels*>(&operation);
  if (generated == nullptr) throw Error(ErrorCode::kInvalidArgument, "the operation is not from generate_kernels");
  return generated->sequence();
}

std::unique_ptr<Operation> restore_kernels(ByteView state) {
  auto sequence = decode<KernelSequence>(state);
  if (!std::ranges::all_of(sequence.launches, has_room_for_arguments)) {
    throw Error(ErrorCode::kBadFile, "a saved launch has no room for its arguments");
  }
  return make_operation(std::move(sequence));
}

bool check_generated_kernels(const Operation& operation) {
  const auto* generated = dynamic_cast<const GeneratedKernels*>(&operation);
  if (generated == nullptr) return false;
  const KernelSequence& sequence = generated->sequence();
  const auto is_in_range = [&](const Binding& binding) {
    const bool in_scratch = binding.kind == Binding::Kind::kScratch;
    return binding.kind <= Binding::Kind::kScratch && binding.index >= 0 &&
           binding.index < (in_scratch ? sequence.scratch_bytes : std::numeric_limits<int>::max());
  };
  for (const Launch& launch : sequence.launches) {
    if (!fits_its_kernel(launch)) throw Error(ErrorCode::kBadFile, "a launch's arguments are not its kernel's");
    if (!std::ranges::all_of(launch.buffers, is_in_range)) {
      throw Error(ErrorCode::kBadFile, "a launch's buffer is out of range");
    }
  }
  if (sequence.copy < -1 || sequence.copy >= std::ssize(sequence.launches)) {
    throw Error(ErrorCode::kBadFile, "a step's copy is not one of its launches");
  }
  return true;
}

}  // namespace sinter
