#include "fusers/kernels/sequence.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "fusers/kernels/packing.h"
#include "fusers/kernels/scheduling.h"
#include "fusers/segment.h"
#include "runtime/backend.h"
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

const KernelSequence& sequence_of(const Operation& operation) {
  const auto* generated = dynamic_cast<const GeneratedKernels*>(&operation);
  if (generated == nullptr) throw Error(ErrorCode::kInvalidArgument, "the operation is not from generate_kernels");
  return generated->sequence();
}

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

// A member's kernels, with its buffers and scalars numbered as in the whole, and its scratch moved up by `offset`.
KernelSequence renumber(const PackMember& member, const Segment& whole, std::int64_t offset) {
  const auto in_whole = [&](std::vector<NodeId> Segment::* list, std::int64_t index) {
    const std::vector<NodeId>& own = member.segment->*list;
    if (index >= std::ssize(own) || !is_among(whole.*list, own[index])) {
      throw Error(ErrorCode::kInvalidArgument, "pack_kernels: the whole lacks a buffer or a scalar of a member");
    }
    return std::ranges::lower_bound(whole.*list, own[index]) - (whole.*list).begin();
  };
  KernelSequence sequence = sequence_of(*member.operation);
  for (Launch& launch : sequence.launches) {
    for (std::uint32_t& scalar : launch.scalars) scalar = in_whole(&Segment::scalars, scalar);
    for (Binding& buffer : launch.buffers) {
      if (buffer.kind == Binding::Kind::kInput) buffer.index = in_whole(&Segment::inputs, buffer.index);
      if (buffer.kind == Binding::Kind::kOutput) buffer.index = in_whole(&Segment::outputs, buffer.index);
      if (buffer.kind == Binding::Kind::kCheck) buffer.index = in_whole(&Segment::checks, buffer.index);
      if (buffer.kind == Binding::Kind::kScratch) buffer.index += offset;
    }
  }
  for (auto& [input, output] : sequence.overwrites) {
    input = in_whole(&Segment::inputs, input);
    output = in_whole(&Segment::outputs, output);
  }
  return sequence;
}

}  // namespace

std::unique_ptr<Operation> make_operation(KernelSequence sequence) {
  return std::make_unique<GeneratedKernels>(std::move(sequence));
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

Bytes kernels_packing_key(const Operation& operation, const DeviceProperties& device) {
  const KernelSequence& sequence = sequence_of(operation);
  if (!sequence.is_plain || sequence.copy >= 0) return {};
  ArchiveWriter key;
  for (const Launch& launch : sequence.launches) {
    const Bytes own = launch.members == 0 ? packing_key(launch, device) : Bytes();
    if (own.empty()) return {};
    key(own);
  }
  return key.take();
}

std::unique_ptr<Operation> pack_kernels(const Segment& whole, std::span<const PackMember> members,
                                        const DeviceProperties& device) {
  const auto key_of = [&](const PackMember& member) { return kernels_packing_key(*member.operation, device); };
  const Bytes key = members.empty() ? Bytes() : key_of(members.front());
  if (key.empty() || !std::ranges::all_of(members, [&](const PackMember& member) { return key_of(member) == key; })) {
    throw Error(ErrorCode::kInvalidArgument, "pack_kernels: the members must have one packing key, which is not empty");
  }
  const KernelSequence& first = sequence_of(*members.front().operation);
  KernelSequence packed{.summary = absl::StrCat(members.size(), " packed, each a ", first.summary)};
  std::vector<std::vector<Launch>> stages(first.launches.size());
  std::vector<NodeId> reads;
  for (const PackMember& member : members) {
    KernelSequence own = renumber(member, whole, packed.scratch_bytes);
    packed.scratch_bytes += round_up(own.scratch_bytes, kBufferAlignment);
    for (std::size_t i = 0; i < stages.size(); ++i) stages[i].push_back(std::move(own.launches[i]));
    packed.overwrites.insert(packed.overwrites.end(), own.overwrites.begin(), own.overwrites.end());
    reads.insert(reads.end(), member.segment->inputs.begin(), member.segment->inputs.end());
  }
  // Members run in no particular order, so none may overwrite what another reads.
  std::erase_if(packed.overwrites, [&](const Overwrite& overwrite) {
    return std::ranges::count(reads, whole.inputs[overwrite.input]) > 1;
  });
  for (const std::vector<Launch>& stage : stages) {
    std::ranges::move(pack_launches(stage, device), std::back_inserter(packed.launches));
  }
  return make_operation(std::move(packed));
}

}  // namespace sinter
