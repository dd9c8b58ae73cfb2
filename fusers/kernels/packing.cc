#include "fusers/kernels/packing.h"

#include <algorithm>
#include <bit>
#include <cstring>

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

}  // namespace

Bytes packing_key(const Launch& launch, const DeviceProperties& device) {
  if (device.target.kind == DeviceKind::kCpu || launch.groups > kMostGroupsPerUnit * device.compute_units ||
      most_members(launch, device) < 2) {
    return {};
  }
  Bytes key = launch.description;
  key.push_back(static_cast<std::byte>(std::bit_width(std::max(launch.groups, kFewGroups) - 1) / 2));
  return key;
}

std::vector<Launch> pack_launches(std::span<const Launch> members, const DeviceProperties& device) {
  std::vector<Launch> packs;
  while (!members.empty()) {
    const std::size_t count = std::min(members.size(), most_members(members.front(), device));
    packs.push_back(pack(members.first(count), device));
    members = members.subspan(count);
  }
  return packs;
}

}  // namespace sinter
