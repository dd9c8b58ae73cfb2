#include "ir/view.h"

#include <algorithm>
#include <cstdlib>

namespace sinter {

Attributes view_attributes(const View& view) {
  Attributes attributes{view.offset};
  for (const std::int64_t stride : view.strides) attributes.push_back(stride);
  return attributes;
}

View coalesce(const View& view) {
  View result{.offset = view.offset};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    const std::int64_t extent = view.shape[axis];
    const std::int64_t stride = view.strides[axis];
    if (extent == 1) continue;
    if (!result.shape.empty() && result.strides.back() == stride * extent) {
      result.shape.back() *= extent;
      result.strides.back() = stride;
    } else {
      result.shape.push_back(extent);
      result.strides.push_back(stride);
    }
  }
  return result;
}

bool is_reshape(const View& view, std::int64_t elements) {
  std::int64_t step = 1;
  for (std::size_t axis = view.shape.size(); axis-- > 0; step *= view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != step) return false;
  }
  return view.offset == 0 && step == elements;
}

std::optional<View> invert(const View& view, std::int64_t elements) {
  const View simple = coalesce(view);
  if (simple.offset != 0 || element_count(simple.shape) != elements) return std::nullopt;
  const Strides steps = contiguous_strides(simple.shape);
  View inverse;
  for (std::int64_t stride = 1; stride < elements; stride *= inverse.shape.front()) {
    const std::size_t axis = std::ranges::find(simple.strides, stride) - simple.strides.begin();
    if (axis == simple.strides.size()) return std::nullopt;
    inverse.shape.insert(inverse.shape.begin(), simple.shape[axis]);
    inverse.strides.insert(inverse.strides.begin(), steps[axis]);
  }
  return inverse;
}

// Each axis of `outer` must walk along a single axis of `inner` without running off either end of it.
std::optional<View> compose(const View& outer, const View& inner) {
  const View base = coalesce(inner);
  const Strides steps = contiguous_strides(base.shape);
  View result{.shape = outer.shape, .offset = base.offset};

  Shape lowest;  // The least and the greatest coordinate that is reached on each axis of `base`.
  for (std::size_t axis = 0; axis < base.shape.size(); ++axis) {
    lowest.push_back(outer.offset == 0 ? 0 : outer.offset / steps[axis] % base.shape[axis]);
    result.offset += lowest.back() * base.strides[axis];
  }
  Shape highest = lowest;

  for (std::size_t axis = 0; axis < outer.shape.size(); ++axis) {
    const std::int64_t stride = outer.shape[axis] == 1 ? 0 : outer.strides[axis];
    if (stride == 0) {
      result.strides.push_back(0);
      continue;
    }
    std::size_t along = 0;
    while (along < steps.size() && steps[along] > std::abs(stride)) ++along;
    if (along == steps.size() || stride % steps[along] != 0) return std::nullopt;
    const std::int64_t step = stride / steps[along];
    (step < 0 ? lowest : highest)[along] += step * (outer.shape[axis] - 1);
    if (lowest[along] < 0 || highest[along] >= base.shape[along]) return std::nullopt;
    result.strides.push_back(step * base.strides[along]);
  }
  return result;
}

}  // namespace sinter
