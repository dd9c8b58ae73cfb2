// How Hopper's copy engine is to read an operand. A launch carries these after its argument block, and the CUDA backend
// encodes each into a parameter of the kernel.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

namespace sinter {

/// Memory as an array of 16-bit elements, from which one copy takes `lines` lines of `kLineElements`. They land in
/// shared memory with the 128-byte swizzle, and what is outside the array lands as zeros.
struct TensorMap {
  static constexpr int kItemBytes = 2;
  static constexpr int kLineElements = 64;
  static constexpr int kLineBytes = kLineElements * kItemBytes;
  /// Starts and strides are multiples of this many elements.
  static constexpr int kAlignment = 8;

  enum class Kind : std::uint32_t {
    /// Three axes: along a line, from line to line, and where the matrix starts, in steps of `kAlignment`. So any index
    /// arithmetic can choose the matrix.
    kMatrices,
    /// Four axes: channel, width, height and image. The lines are one tap of consecutive windows.
    kWindows,
  };

  Kind kind = Kind::kMatrices;
  /// The kernel's buffer that holds the array, and the element at which it starts there.
  std::uint32_t buffer = 0;
  std::uint64_t offset = 0;
  std::array<std::uint64_t, 4> extents{1, 1, 1, 1};
  /// Of the axes after the first, in elements.
  std::array<std::uint64_t, 3> strides{};
  std::uint64_t lines = 0;
  /// Windows start every `steps` from `lower` on, and before `upper` past the end of the width and the height.
  std::array<std::uint32_t, 2> steps{1, 1};
  std::array<std::int32_t, 2> lower{};
  std::array<std::int32_t, 2> upper{};
};

static_assert(std::has_unique_object_representations_v<TensorMap>, "launches are compared as bytes");

}  // namespace sinter
