// Recognising the operands that Hopper's copy engine can read, from the index arithmetic of a draft.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fusers/kernels/draft.h"

namespace sinter {

/// The copy engine's coordinates are signed 32-bit numbers, and a tile may reach past the end.
inline constexpr std::int64_t kMostMapExtent = (std::int64_t{1} << 31) - 1024;

/// The maps' `lines` are left for the schedule to fill in.
struct MatrixMap {
  TensorMap map;
  /// The dimension along which it is contiguous.
  Dim fast = Dim::kReduced;
};

struct WindowMap {
  TensorMap map;
  std::vector<WindowAxis> axes;
};

/// For an operand that is a load of f16 or bf16 matrices over these dimensions, whose lines are contiguous and aligned.
std::optional<MatrixMap> map_matrices(const KernelDraft& draft, ExprId operand, Dim outer, Dim summed);

/// For a left operand whose rows are the windows of images that are stored channels-last and padded with zeros.
std::optional<WindowMap> map_windows(const KernelDraft& draft, ExprId operand);

}  // namespace sinter
