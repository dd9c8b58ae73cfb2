// Rounding of sizes and addresses, for the backends.
#pragma once

#include <cstdint>

namespace sinter {

/// The least multiple of `alignment`, a power of two, that is at least `value`.
constexpr std::uint64_t align_to(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

}  // namespace sinter
