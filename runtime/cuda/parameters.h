// A launch's arguments as the driver takes them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "sinter/operation.h"

namespace sinter::cuda {

/// The argument block, and then a `CUtensorMap` for each of the `TensorMap`s in which the arguments end.
class Parameters {
 public:
  /// The arguments must outlive it. Throws `kInvalidArgument` if they do not hold so many sound maps.
  Parameters(ByteView arguments, std::uint32_t tensor_maps);
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;
  ~Parameters() = default;

  /// The driver only copies what these point to.
  [[nodiscard]] void** pointers() { return pointers_.data(); }

 private:
  static constexpr std::size_t kMostMaps = 5;
  static constexpr std::size_t kMapBytes = 128;

  alignas(kMapBytes) std::array<std::array<std::byte, kMapBytes>, kMostMaps> maps_;
  std::array<void*, 1 + kMostMaps> pointers_;
};

}  // namespace sinter::cuda
