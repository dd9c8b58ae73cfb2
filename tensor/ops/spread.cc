#include "tensor/ops/spread.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace sinter {

std::pair<View, View> ascending(const View& view) {
  AxisList order = axis_range(0, static_cast<int>(view.shape.size()));
  std::ranges::sort(order, std::greater(), [&](int axis) { return std::abs(view.strides[axis]); });
  const Strides dense = contiguous_strides(view.shape);
  View places{.offset = view.offset};
  View values;
  for (const int axis : order) {
    const std::int64_t last = view.shape[axis] - 1;
    if (last == 0) continue;
    const bool backward = view.strides[axis] < 0;
    places.shape.push_back(view.shape[axis]);
    places.strides.push_back(std::abs(view.strides[axis]));
    values.strides.push_back(backward ? -dense[axis] : dense[axis]);
    if (backward) {
      places.offset += last * view.strides[axis];
      values.offset += last * dense[axis];
    }
  }
  values.shape = places.shape;
  return {places, values};
}

bool is_nested(const View& view) {
  std::int64_t span = 1;
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.strides[axis] < span) return false;
    span += (view.shape[axis] - 1) * view.strides[axis];
  }
  return true;
}

// From the innermost axis outward, each run is padded to the stride of the next.
Tensor spread(const Recorder& r, Tensor x, const View& places, std::int64_t elements) {
  const DType dtype = x.dtype();
  std::int64_t runs = x.size();
  std::int64_t span = 1;
  const auto pad_runs = [&](std::int64_t before, std::int64_t length) {
    std::vector<Tensor> parts = {r.conform(literal(0), dtype, {runs, before}), r.reshape(std::move(x), {runs, span}),
                                 r.conform(literal(0), dtype, {runs, length - before - span})};
    x = r.concat(std::move(parts), 1);
  };
  for (std::size_t axis = places.shape.size(); axis-- > 0;) {
    const std::int64_t extent = places.shape[axis];
    const std::int64_t stride = places.strides[axis];
    pad_runs(0, stride);
    runs /= extent;
    span += (extent - 1) * stride;
    x = r.view(std::move(x), {{runs, span}, {extent * stride, 1}});
  }
  pad_runs(places.offset, elements);
  return x;
}

}  // namespace sinter
