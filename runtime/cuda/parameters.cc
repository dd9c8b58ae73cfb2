#include "runtime/cuda/parameters.h"

#include <cstring>

#include "ir/tensor_map.h"
#include "runtime/cuda/driver.h"
#include "sinter/error.h"

namespace sinter::cuda {
namespace {

/// The values that Sinter uses of `CUtensorMapDataType`, `CUtensorMapInterleave`, `CUtensorMapSwizzle`,
/// `CUtensorMapL2promotion` and `CUtensorMapFloatOOBfill`.
enum class MapOption : int { kUint16 = 1, kNotInterleaved = 0, kSwizzle128 = 3, kFetch256 = 3, kFillWithZeros = 0 };

// The entries are not in `Driver`: one that is too old for Hopper lacks them.
void encode_map(const TensorMap& map, DevicePointer buffer, void* encoded) {
  using enum MapOption;
  using Longs = const std::uint64_t*;
  using Words = const std::uint32_t*;
  const DevicePointer start = buffer + (map.offset * TensorMap::kItemBytes);
  std::array<std::uint64_t, 3> strides = map.strides;
  for (std::uint64_t& stride : strides) stride *= TensorMap::kItemBytes;
  const auto lines = static_cast<std::uint32_t>(map.lines);
  const std::array<std::uint32_t, 4> steps{1, map.steps[0], map.steps[1], 1};

  if (map.kind == TensorMap::Kind::kMatrices) {
    static const Entry<void*, MapOption, unsigned, DevicePointer, Longs, Longs, Words, Words, MapOption, MapOption,
                       MapOption, MapOption>
        tiled{"cuTensorMapEncodeTiled"};
    const std::array<std::uint32_t, 3> box{TensorMap::kLineElements, lines, 1};
    tiled(encoded, kUint16, 3, start, map.extents.data(), strides.data(), box.data(), steps.data(), kNotInterleaved,
          kSwizzle128, kFetch256, kFillWithZeros);
    return;
  }
  static const Entry<void*, MapOption, unsigned, DevicePointer, Longs, Longs, const int*, const int*, unsigned,
                     unsigned, Words, MapOption, MapOption, MapOption, MapOption>
      windows{"cuTensorMapEncodeIm2col"};
  windows(encoded, kUint16, 4, start, map.extents.data(), strides.data(), map.lower.data(), map.upper.data(),
          TensorMap::kLineElements, lines, steps.data(), kNotInterleaved, kSwizzle128, kFetch256, kFillWithZeros);
}

[[noreturn]] void refuse() { throw Error(ErrorCode::kInvalidArgument, "a launch lacks its kernel's tensor maps"); }

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): most launches have no map, and need not clear the room.
Parameters::Parameters(ByteView arguments, std::uint32_t tensor_maps) {
  if (tensor_maps > kMostMaps || arguments.size() < tensor_maps * sizeof(TensorMap)) refuse();
  const ByteView block = arguments.first(arguments.size() - (tensor_maps * sizeof(TensorMap)));
  pointers_[0] = const_cast<std::byte*>(block.data());
  for (std::uint32_t i = 0; i < tensor_maps; ++i) {
    TensorMap map;
    std::memcpy(&map, &arguments[block.size() + (i * sizeof map)], sizeof map);
    DevicePointer buffer = 0;
    if (map.buffer >= block.size() / sizeof buffer) refuse();
    std::memcpy(&buffer, &block[map.buffer * sizeof buffer], sizeof buffer);
    pointers_[1 + i] = maps_[i].data();
    encode_map(map, buffer, maps_[i].data());
  }
}

}  // namespace sinter::cuda
