// Reading and replacing the elements of any view that the caller describes.
#include <cstdlib>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/manipulation.h"
#include "tensor/ops/promotion.h"
#include "tensor/ops/spread.h"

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
