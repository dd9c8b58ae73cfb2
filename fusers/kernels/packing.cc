// Horizontal fusion: launches of one kernel that do not wait for each other, as a single launch.
#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/sequence.h"
#include "fusers/segment.h"
#include "runtime/backend.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

// A launch with more workgroups than this for each multiprocessor hides the cost of the next.
constexpr std::int64_t kMostGroupsPerUnit = 16;
// Every member gets as many workgroups as the largest. Up to this many, those that have nothing to do hardly count.
constexpr std::uint32_t kFewGroups = 16;
// A pack's argument block has this size or the device's greatest, so that two kernels serve any number of members.
constexpr std::size_t kSmallBlockBytes = 1024;

Launch pack(std::span<const Launch> members, const DeviceProperties& device) {
  const std::size_t member_bytes = members.front().arguments.size();
  const std::uint32_t span = std::ranges::max(members, {}, &Launch::groups).groups;
  const PackHeader header{span, static_cast<std::uint32_t>(span * members.size())};
  const auto most_bytes = static_cast<std::size_t>(device.max_argument_bytes) / 8 * 8;
  const bool is_small = sizeof header + (members.size() * member_bytes) <= kSmallBlockBytes;

  auto kernel = decode<KernelDescription>(members.front().description);
  kernel.pack_bytes = is_small ? std::min(kSmallBlockBytes, most_bytes) : most_bytes;
  Launch packed{.description = encode(kernel),
                .groups = header.groups,
                .arguments = Bytes(kernel.pack_bytes),
                .members = static_cast<std::uint32_t>(members.size()),
                .member_bytes = static_cast<std::uint32_t>(member_bytes)};
  std::memcpy(packed.arguments.data(), &header, sizeof header);
  std::byte* place = packed.arguments.data() + sizeof header;
  for (const Launch& member : members) {
    place = std::ranges::copy(member.arguments, place).out;
    packed.buffers.insert(packed.buffers.end(), member.buffers.begin(), member.buffers.end());
    packed.scalars.insert(packed.scalars.end(), member.scalars.begin(), member.scalars.end());
  }
  return packed;
}

std::size_t most_members(const Launch& launch, const DeviceProperties& device) {
  return (device.max_argument_bytes - sizeof(PackHeader)) / launch.arguments.size();
}

// Equal for launches that can be packed together. Empty if this one would gain nothing.
Bytes packing_key(const Launch& launch, const DeviceProperties& device) {
  if (device.target.kind == DeviceKind::kCpu || launch.groups > kMostGroupsPerUnit * device.compute_units ||
      most_members(launch, device) < 2) {
    return {};
  }
  Bytes key = launch.description;
  key.push_back(static_cast<std::byte>(std::bit_width(std::max(launch.groups, kFewGroups) - 1) / 2));
  return key;
}

// As few launches as the device's room for arguments allows. All of `members` have the same key.
std::vector<Launch> pack_launches(std::span<const Launch> members, const DeviceProperties& device) {
  std::vector<Launch> packs;
  while (!members.empty()) {
    const std::size_t count = std::min(members.size(), most_members(members.front(), device));
    packs.push_back(pack(members.first(count), device));
    members = members.subspan(count);
  }
  return packs;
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
