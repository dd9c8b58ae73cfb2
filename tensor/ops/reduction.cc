#include "sinter/reduction.h"

#include <cmath>
#include <utility>

#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

// A sum or a product.
Tensor accumulate(Op op, Tensor x, const Axes& axes, bool keepdims, Location location) {
  const Call call(info(op).name, location, {&x});
  const AxisList list = call.axes(axes, x.ndim());
  const DType dtype = is_floating(x.dtype()) ? x.dtype() : i64;
  const Recorder r = call.primitive();
  return r.reduce(op, r.cast(std::move(x), dtype), list, keepdims);
}

// A reduction that picks one element.
Tensor pick(Op op, Tensor x, const Axes& axes, bool keepdims, Location location) {
  const Call call(info(op).name, location, {&x});
  const AxisList list = call.axes(axes, x.ndim());
  if (count_along(x.shape(), list) == 0) call.fail(ErrorCode::kShapeMismatch, "a reduced axis has no elements");
  return call.primitive().reduce(op, std::move(x), list, keepdims);
}

Tensor quantify(std::string_view name, Op op, Tensor x, const Axes& axes, bool keepdims, Location location) {
  const Call call(name, location, {&x});
  const AxisList list = call.axes(axes, x.ndim());
  const Recorder r = call.composition();
  return r.reduce(op, r.cast(std::move(x), boolean), list, keepdims);
}

enum class Spread : std::uint8_t { kVariance, kDeviation };

// In two passes: the mean of the squares less the square of the mean loses every digit when the mean is large.
Tensor spread(Spread kind, Tensor x, const Axes& axes, bool keepdims, double correction, Location location) {
  const Call call(kind == Spread::kVariance ? "var" : "std", location, {&x});
  const AxisList list = call.axes(axes, x.ndim());
  if (!std::isfinite(correction)) call.fail(ErrorCode::kInvalidArgument, "the correction must be finite");
  const DType dtype = floating_type(x.dtype());
  const Recorder r = call.composition();
  const Tensor wide = r.cast(std::move(x), working_type(dtype));
  const Tensor centred = r.apply(Op::kSubtract, wide, r.mean(wide, list, true));
  Tensor result = r.mean(r.apply(Op::kMultiply, centred, centred), list, keepdims, correction);
  if (kind == Spread::kDeviation) result = r.apply(Op::kSqrt, std::move(result));
  return r.cast(std::move(result), dtype);
}

}  // namespace

#define SINTER_REDUCTION(function, form, ...)                                     \
  Tensor function(Tensor x, const Axes& axes, Flag keepdims, Location location) { \
    return form(__VA_ARGS__, std::move(x), axes, keepdims, location);             \
  }

SINTER_REDUCTION(sum, accumulate, Op::kSum)
SINTER_REDUCTION(prod, accumulate, Op::kProd)
SINTER_REDUCTION(max, pick, Op::kMax)
SINTER_REDUCTION(min, pick, Op::kMin)
SINTER_REDUCTION(argmax, pick, Op::kArgMax)
SINTER_REDUCTION(argmin, pick, Op::kArgMin)
SINTER_REDUCTION(any, quantify, "any", Op::kMax)
SINTER_REDUCTION(all, quantify, "all", Op::kMin)

#undef SINTER_REDUCTION

Tensor mean(Tensor x, const Axes& axes, Flag keepdims, Location location) {
  const Call call("mean", location, {&x});
  const AxisList list = call.axes(axes, x.ndim());
  const DType dtype = floating_type(x.dtype());
  const Recorder r = call.composition();
  return r.cast(r.mean(r.cast(std::move(x), working_type(dtype)), list, keepdims), dtype);
}

Tensor var(Tensor x, const Axes& axes, Flag keepdims, double correction, Location location) {
  return spread(Spread::kVariance, std::move(x), axes, keepdims, correction, location);
}

Tensor std(Tensor x, const Axes& axes, Flag keepdims, double correction, Location location) {
  return spread(Spread::kDeviation, std::move(x), axes, keepdims, correction, location);
}

}  // namespace sinter
