#include "tensor/ops/window.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

namespace sinter {

Tensor pad_axis(const Recorder& r, Tensor x, int axis, std::int64_t before, std::int64_t after, long double fill) {
  if (before == 0 && after == 0) return x;
  const auto border = [&](std::int64_t width) {
    Shape shape = x.shape();
    shape[axis] = width;
    return r.conform(literal(fill), x.dtype(), shape);
  };
  std::vector<Tensor> parts = {border(before), {}, border(after)};
  parts[1] = std::move(x);
  return r.concat(std::move(parts), axis);
}

namespace {

// Follows each element along `axis` with `spacing - 1` of `fill`.
Tensor space_out(const Recorder& r, Tensor x, int axis, std::int64_t spacing, long double fill) {
  if (spacing == 1) return x;
  Shape split = x.shape();
  split.insert(split.begin() + axis + 1, 1);
  Shape spaced = x.shape();
  spaced[axis] *= spacing;
  return r.reshape(pad_axis(r, r.reshape(std::move(x), split), axis + 1, 0, spacing - 1, fill), spaced);
}

}  // namespace

int first_spatial_axis(const Call& call, const Tensor& x, int rank) {
  const int first = x.ndim() - rank;
  if (first != 1 && first != 2) {
    const char* spatial = rank == 1 ? "L" : "H, W";
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("needs an input of shape (N, C, %s) or (C, %s)", spatial, spatial));
  }
  if (count_along(x.shape(), axis_range(first, x.ndim())) == 0) {
    call.fail(ErrorCode::kShapeMismatch, "a spatial axis of the input has no elements");
  }
  return first;
}

void check_setting(const Call& call, std::string_view name, const Extents& setting, int rank, std::int64_t least) {
  check_count(call, name, setting, rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (setting[axis] >= least && setting[axis] <= kMaxSetting) continue;
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("%s (%d) must be from %d to %d", std::string(name), setting[axis], least, kMaxSetting));
  }
}

std::int64_t count_windows(const Call& call, const Slide& slide, std::int64_t extent, bool ceil_mode) {
  const std::int64_t padded = extent + 2 * slide.padding;
  const std::int64_t slack = padded - slide.span() + (ceil_mode ? slide.stride - 1 : 0);
  if (slack < 0) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("a window spans %d elements, and the padded input only %d", slide.span(), padded));
  }
  const std::int64_t last = slack / slide.stride;
  const bool starts_beyond_input = last * slide.stride >= extent + slide.padding;
  return ceil_mode && starts_beyond_input ? last : last + 1;
}

Shape slid_shape(const Call& call, Shape shape, const Slides& slides) {
  const std::size_t first = shape.size() - slides.size();
  Shape padded = shape;
  Shape all_windows(shape.begin(), shape.begin() + first);
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    padded[first + i] = std::max(shape[first + i] * slide.spacing, slide.reach()) + std::abs(slide.padding);
    shape[first + i] = slide.count;
    all_windows.push_back(slide.count);
    all_windows.push_back(slide.size);
  }
  call.check_shape(padded);
  call.check_shape(all_windows);
  return shape;
}

Tensor windows(const Recorder& r, Tensor x, int first, const Slides& slides, long double fill) {
  for (int axis = first; const Slide& slide : slides) x = space_out(r, std::move(x), axis++, slide.spacing, fill);
  // Padding that no window reaches is left out.
  for (int axis = first; const Slide& slide : slides) {
    const std::int64_t after = std::max<std::int64_t>(slide.reach() - slide.padding - x.shape()[axis], 0);
    x = pad_axis(r, std::move(x), axis++, std::max<std::int64_t>(slide.padding, 0), after, fill);
  }

  View view{x.shape(), contiguous_strides(x.shape())};
  for (int axis = first; const Slide& slide : slides) {
    const std::int64_t step = view.strides[axis];
    view.offset += std::max<std::int64_t>(-slide.padding, 0) * step;
    view.shape[axis] = slide.count;
    view.shape.push_back(slide.size);
    // A step that is never taken may be too large to multiply.
    view.strides[axis++] = slide.count > 1 ? step * slide.stride : step;
    view.strides.push_back(slide.size > 1 ? step * slide.dilation : step);
  }
  return r.view(std::move(x), view);
}

}  // namespace sinter
