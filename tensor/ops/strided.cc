// Reading and replacing the elements of any view that the caller describes.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/manipulation.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

std::string describe(const View& view) {
  return absl::StrFormat("the view of shape %s, strides %s and offset %d", to_string(view.shape),
                         to_string(view.strides), view.offset);
}

bool stays_inside(const View& view, std::int64_t elements) {
  if (view.offset < 0 || view.offset >= elements) return false;
  std::int64_t before = view.offset;
  std::int64_t after = elements - 1 - view.offset;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &reach)) return false;
    if (reach < -before || reach > after) return false;
    (reach < 0 ? before : after) -= std::abs(reach);
  }
  return true;
}

// The view, with 0 for each stride that is never taken, since such a one may be too large to multiply.
View checked_view(const Call& call, const Tensor& x, View view) {
  call.check_shape(view.shape);
  if (view.strides.size() != view.shape.size()) {
    call.fail(ErrorCode::kInvalidArgument, describe(view) + " needs one stride for each axis");
  }
  const bool is_empty = element_count(view.shape) == 0;
  if (!is_empty && !stays_inside(view, x.size())) {
    call.fail(ErrorCode::kIndexOutOfRange,
              absl::StrFormat("%s reaches outside the tensor's %d elements", describe(view), x.size()));
  }
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (is_empty || view.shape[axis] == 1) view.strides[axis] = 0;
  }
  return view;
}

// The same elements with positive strides that fall from each axis to the next, and the view of dense values of the
// given shape that lists them in that order.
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

// For an ascending view.
bool is_nested(const View& view) {
  std::int64_t span = 1;
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.strides[axis] < span) return false;
    span += (view.shape[axis] - 1) * view.strides[axis];
  }
  return true;
}

// The inverse of an ascending, nested view: `elements` in a row, which are those of `x` at the view's places and zeros
// elsewhere. From the innermost axis outward, each run is padded to the stride of the next.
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

}  // namespace

Tensor as_strided(Tensor x, const Shape& shape, const Strides& strides, std::int64_t offset, Location location) {
  const Call call("as_strided", location, {&x});
  const View view = checked_view(call, x, {shape, strides, offset});
  return call.primitive().view(std::move(x), view);
}

Tensor as_strided_scatter(Tensor x, Operand values, const Shape& shape, const Strides& strides, std::int64_t offset,
                          Location location) {
  const Call call("as_strided_scatter", location, {&x, tensor_in(values)});
  const View view = checked_view(call, x, {shape, strides, offset});
  const DType dtype = x.dtype();
  if (values.is_number) {
    call.check_fits(values.number.value, dtype);
  } else if (!broadcasts_to(values.tensor.shape(), shape)) {
    call.fail(ErrorCode::kShapeMismatch, "the values do not broadcast to " + to_string(shape));
  }
  if (element_count(shape) == 0) return x;
  const auto [places, in_order] = ascending(view);
  if (!is_nested(places)) {
    call.fail(
        ErrorCode::kInvalidArgument,
        describe(view) + " may name an element twice: each stride must step past all that the smaller ones reach");
  }

  const Recorder r = call.composition();
  const Shape whole = x.shape();
  const auto in_place = [&, &places = places](Tensor dense) {
    return r.reshape(spread(r, std::move(dense), places, element_count(whole)), whole);
  };
  Term replacement = to_term(std::move(values));
  if (replacement.tensor.defined()) {
    replacement = in_place(r.view(r.conform(std::move(replacement), dtype, shape), in_order));
  }
  return r.select(in_place(r.conform(literal(1), boolean, places.shape)), std::move(replacement), std::move(x));
}

}  // namespace sinter
