// What convolution, pooling and upsampling share: inputs with spatial axes, and windows that slide along those.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/strings/str_format.h"
#include "sinter/per_axis.h"
#include "tensor/ops/call.h"

namespace sinter {

/// The most that a size, a step or a padding may be, so that sums of a few products of two cannot overflow.
inline constexpr std::int64_t kMaxSetting = (std::int64_t{1} << 30) - 1;

/// How windows lie along one axis.
struct Slide {
  /// From a window's first element to its last, both included.
  [[nodiscard]] std::int64_t span() const { return (size - 1) * dilation + 1; }
  /// From the first window's first element to the last one's last.
  [[nodiscard]] std::int64_t reach() const { return (count - 1) * stride + span(); }

  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  /// How far before the input the first window starts. If negative, it starts inside.
  std::int64_t padding = 0;
  /// How many windows there are.
  std::int64_t count = 1;
  /// The input's elements are first moved this far apart, with fill between them.
  std::int64_t spacing = 1;
};

/// One for each spatial axis.
using Slides = SmallVector<Slide, 2>;

/// Checks that `x` has `rank` spatial axes, none empty, after its channels and perhaps a batch. Returns the first.
int first_spatial_axis(const Call& call, const Tensor& x, int rank);

/// Fails if `setting` is a pair and there is one spatial axis.
template <typename T>
void check_count(const Call& call, std::string_view name, const PerAxis<T>& setting, int rank) {
  if (rank == 1 && setting.is_pair()) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("%s must be one number, not a pair", std::string(name)));
  }
}

/// The same, and also unless each number is from `least` to `kMaxSetting`.
void check_setting(const Call& call, std::string_view name, const Extents& setting, int rank, std::int64_t least);

/// How many windows fit an axis of `extent` elements that is padded at both ends. Fails if none does.
std::int64_t count_windows(const Call& call, const Slide& slide, std::int64_t extent, bool ceil_mode = false);

/// `shape` with the counts of the windows as its last extents. Fails if `windows` would make too large a tensor.
Shape slid_shape(const Call& call, Shape shape, const Slides& slides);

/// `x` with this many of `fill` at either end of an axis.
Tensor pad_axis(const Recorder& r, Tensor x, int axis, std::int64_t before, std::int64_t after, long double fill);

/// The windows along the axes from `first` on, as an overlapping view of `x` padded with `fill`. Those axes come to
/// number the windows, and one more axis for each, at the end, runs through a window.
Tensor windows(const Recorder& r, Tensor x, int first, const Slides& slides, long double fill);

}  // namespace sinter
