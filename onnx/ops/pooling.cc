// Pooling over any number of axes.
#include <algorithm>
#include <limits>

#include "onnx/ops/ops.h"
#include "onnx/ops/windows.h"

namespace sinter::onnx {
namespace {

constexpr double kLeast = -std::numeric_limits<double>::infinity();

class Pool {
 public:
  explicit Pool(const Call& call)
      : x(call.ranked(0, 3)),
        windows(windows_over(call, x.shape(), call.attribute("kernel_shape").integers)),
        rounds_up(call.flag("ceil_mode") && auto_pad_of(call) == "NOTSET") {}

  /// Whether Sinter's own pooling has such windows. It keeps the layout of the convolutions around it.
  [[nodiscard]] bool is_plain() const {
    const auto is_narrow = [](const Window& window) {
      return window.before <= window.size / 2 && window.dilation == 1;
    };
    return windows.size() == 2 && is_symmetric(windows) && std::ranges::all_of(windows, is_narrow);
  }
  [[nodiscard]] Extents of(std::int64_t Window::* member) const { return extents_of(windows, member); }

  /// The elements of each window along one further axis, for a tensor with the spatial axes of `x`. The pads hold
  /// `padding`, and what a last window has past them `beyond`.
  [[nodiscard]] Tensor elements(Tensor source, Number padding, Number beyond) const {
    Shape shape = source.shape();
    for (int axis = 2; const Window& window : windows) {
      shape[axis] = count(window, shape[axis]);
      source = pad(source, axis, window.before, window.after, padding);
      const std::int64_t reached = ((shape[axis] - 1) * window.stride) + window.reach();
      source = pad(source, axis, 0, std::max<std::int64_t>(0, reached - source.shape()[axis]), beyond);
      ++axis;
    }
    Shape flat = shape;
    flat.push_back(1);
    Strides strides = contiguous_strides(source.shape());
    for (int axis = 2; const Window& window : windows) {
      shape.push_back(window.size);
      strides.push_back(stride_of(window.size, strides[axis], window.dilation));
      strides[axis] = stride_of(shape[axis], strides[axis], window.stride);
      ++axis;
    }
    const Tensor all = as_strided(source, shape, strides);
    flat.back() = extent_of(shape, x.ndim(), all.ndim());
    return reshape(all, flat);
  }

  Tensor x;
  Windows windows;
  bool rounds_up;

 private:
  // No window starts in the padding at the end.
  [[nodiscard]] std::int64_t count(const Window& window, std::int64_t extent) const {
    const std::int64_t room =
        extent + window.before + window.after - window.reach() + (rounds_up ? window.stride - 1 : 0);
    Call::require(room >= 0, "its kernel must not be larger than its padded input");
    const std::int64_t last = room / window.stride;
    return rounds_up && last * window.stride >= extent + window.before ? last : last + 1;
  }
};

// The position in the whole input of the first of each window's greatest elements.
Tensor positions_of(const Call& call, const Pool& pool, const Tensor& greatest) {
  const Tensor& x = pool.x;
  const Tensor by_rows = pool.elements(reshape(arange(x.size(), x.device()), x.shape()), -1, -1);
  const Tensor all = pool.elements(x, 0, 0);
  const Tensor is_greatest = by_rows >= 0 && (equal(all, expand_dims(greatest, -1)) || not_equal(all, all));
  Tensor first = min(where(is_greatest, by_rows, x.size()), -1);
  if (!call.flag("storage_order")) return first;
  const std::int64_t plane = extent_of(x.shape(), 2, x.ndim());
  Tensor by_columns = first - remainder(first, plane);
  for (int axis = 2; axis < x.ndim(); ++axis) {
    const Tensor coordinate = remainder(floor_divide(first, extent_of(x.shape(), axis + 1, x.ndim())), x.shape()[axis]);
    by_columns = by_columns + (coordinate * extent_of(x.shape(), 2, axis));
  }
  return by_columns;
}

Tensors max_pool(const Call& call) {
  const Pool pool(call);
  const Tensor& x = pool.x;
  const Number least = is_floating(x.dtype()) ? Number(kLeast) : Number(x.dtype() == i8 ? -128 : 0);
  Call::require(is_floating(x.dtype()) || x.dtype() == i8 || x.dtype() == u8, "its input must be of floats or bytes");
  const Tensor y =
      pool.is_plain()
          ? max_pool2d(
                x, pool.of(&Window::size),
                {.stride = pool.of(&Window::stride), .padding = pool.of(&Window::before), .ceil_mode = pool.rounds_up})
          : max(pool.elements(x, least, least), -1);
  if (!call.wants(1)) return {y};
  return {y, positions_of(call, pool, y)};
}

Tensor average_pool(const Call& call) {
  const Pool pool(call);
  const bool counts_pads = call.flag("count_include_pad");
  if (pool.is_plain()) {
    return avg_pool2d(pool.x, pool.of(&Window::size),
                      {pool.of(&Window::stride), pool.of(&Window::before), pool.rounds_up, counts_pads});
  }
  const DType wide = working_type(pool.x.dtype());
  Shape plane = pool.x.shape();
  plane[0] = plane[1] = 1;
  const Tensor counts = sum(pool.elements(ones(plane, wide, call.device()), counts_pads ? 1 : 0, 0), -1);
  return astype(sum(pool.elements(astype(pool.x, wide), 0, 0), -1) / counts, pool.x.dtype());
}

template <typename Sum>
Tensor norm_by(const Call& call, const Sum& sum_of) {
  const auto order = static_cast<double>(call.integer("p", 2));
  const DType dtype = call.value(0).dtype;
  return astype(pow(sum_of(pow(abs(astype(call[0], working_type(dtype))), order)), 1 / order), dtype);
}

Tensor norm_pool(const Call& call) {
  return norm_by(call, [pool = Pool(call)](const Tensor& powers) { return sum(pool.elements(powers, 0, 0), -1); });
}

std::vector<int> spatial_axes(const Call& call) {
  const std::vector<int> all = Call::places({}, call.ranked(0, 2).ndim());
  return {all.begin() + 2, all.end()};
}

Tensor global_average(const Call& call) { return mean(call[0], spatial_axes(call), true); }
Tensor global_max(const Call& call) { return max(call[0], spatial_axes(call), true); }

Tensor global_norm(const Call& call) {
  return norm_by(call, [&](const Tensor& powers) { return sum(powers, spatial_axes(call), true); });
}

}  // namespace

OpTable pooling_ops() {
  return {{"AveragePool", one<average_pool>}, {"GlobalAveragePool", one<global_average>},
          {"GlobalLpPool", one<global_norm>}, {"GlobalMaxPool", one<global_max>},
          {"LpPool", one<norm_pool>},         {"MaxPool", max_pool}};
}

}  // namespace sinter::onnx
