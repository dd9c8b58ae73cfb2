#include "sinter/creation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

Tensor fill(const Call& call, const Shape& shape, Term value, DType dtype, std::optional<Device> device) {
  call.check_shape(shape);
  call.check_fits(value.number, dtype);
  return call.primitive(device).conform(std::move(value), dtype, shape);
}

Tensor fill_like(std::string_view name, const Tensor& x, Term value, std::optional<DType> dtype,
                 std::optional<Device> device, Location location) {
  const Call call(name, location, {&x});
  return fill(call, x.shape(), std::move(value), dtype.value_or(x.dtype()), device);
}

// How many steps from `start` fall short of `stop`.
std::int64_t count_steps(const Call& call, Number start, Number stop, Number step, bool integral) {
  if (!std::isfinite(start.value) || !std::isfinite(stop.value) || !std::isfinite(step.value) || step.value == 0) {
    call.fail(ErrorCode::kInvalidArgument, "the bounds and the step must be finite, and the step not zero");
  }
  // Floats are divided in double, as NumPy and PyTorch do it, so that the lengths agree with theirs.
  const long double distance = stop.value - start.value;
  const long double steps =
      integral ? distance / step.value : static_cast<double>(distance) / static_cast<double>(step.value);
  return static_cast<std::int64_t>(
      std::clamp<long double>(std::ceil(steps), 0, std::numeric_limits<std::int64_t>::max()));
}

}  // namespace

Tensor tensor(std::span<const std::byte> data, Shape shape, DType dtype, std::optional<Device> device,
              Location location) {
  const Call call("tensor", location);
  call.check_dtype(dtype);
  call.check_shape(shape);
  const std::int64_t count = element_count(shape);
  if (std::cmp_not_equal(data.size(), count * item_size(dtype))) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("shape %s needs %d values of %s, and the data holds %.15g", to_string(shape), count,
                              std::string(name(dtype)), static_cast<double>(data.size()) / item_size(dtype)));
  }
  Bytes truths;
  if (dtype == boolean) {
    truths.reserve(data.size());
    for (const std::byte byte : data) truths.push_back(std::min(byte, std::byte{1}));
    data = truths;
  }
  return upload(data, dtype, std::move(shape), call.primitive(device).device());
}

Tensor tensor(const std::vector<bool>& values, Shape shape, std::optional<Device> device, Location location) {
  const std::vector<std::uint8_t> bytes(values.begin(), values.end());
  return tensor(std::as_bytes(std::span(bytes)), std::move(shape), boolean, device, location);
}

Tensor zeros(const Shape& shape, std::optional<DType> dtype, std::optional<Device> device, Location location) {
  return fill(Call("zeros", location), shape, literal(0), dtype.value_or(f32), device);
}

Tensor ones(const Shape& shape, std::optional<DType> dtype, std::optional<Device> device, Location location) {
  return fill(Call("ones", location), shape, literal(1), dtype.value_or(f32), device);
}

Tensor full(const Shape& shape, Number value, std::optional<DType> dtype, std::optional<Device> device,
            Location location) {
  return fill(Call("full", location), shape, argument(value.value), dtype.value_or(value.default_dtype), device);
}

Tensor zeros_like(const Tensor& x, std::optional<DType> dtype, std::optional<Device> device, Location location) {
  return fill_like("zeros_like", x, literal(0), dtype, device, location);
}

Tensor ones_like(const Tensor& x, std::optional<DType> dtype, std::optional<Device> device, Location location) {
  return fill_like("ones_like", x, literal(1), dtype, device, location);
}

Tensor full_like(const Tensor& x, Number value, std::optional<DType> dtype, std::optional<Device> device,
                 Location location) {
  return fill_like("full_like", x, argument(value.value), dtype, device, location);
}

Tensor arange(Number stop, std::optional<DType> dtype, std::optional<Device> device, Location location) {
  return arange(0, stop, 1, dtype, device, location);
}

Tensor arange(Number start, Number stop, Number step, std::optional<DType> dtype, std::optional<Device> device,
              Location location) {
  const Call call("arange", location);
  const bool integral = start.default_dtype != f32 && stop.default_dtype != f32 && step.default_dtype != f32;
  const DType result = dtype.value_or(integral ? i64 : f32);
  call.check_dtype(result, integral ? DTypeSet::kNumeric : DTypeSet::kFloating);
  const std::int64_t count = count_steps(call, start, stop, step, integral);
  call.check_shape({count});
  const DType working = integral ? i64 : working_type(result);
  call.check_fits(step.value, working);
  if (count > 0) {
    const DType narrowest = is_floating(result) ? working : result;
    call.check_fits(start.value, narrowest);
    call.check_fits(start.value + static_cast<long double>(count - 1) * step.value, narrowest);
  }

  const Recorder r = call.composition(device);
  Tensor values = r.cast(r.iota({count}), working);
  if (step.value != 1) values = r.apply(Op::kMultiply, std::move(values), argument(step.value));
  if (start.value != 0 || step.value < 0) values = r.apply(Op::kAdd, std::move(values), argument(start.value));
  return r.cast(std::move(values), result);
}

Tensor linspace(double start, double stop, std::int64_t count, DType dtype, std::optional<Device> device,
                Location location) {
  const Call call("linspace", location);
  call.check_shape({count});
  call.check_dtype(dtype, DTypeSet::kFloating);
  const Recorder r = call.composition(device);
  if (count < 2) return r.conform(argument(start), dtype, {count});

  // Each half is measured from its own end, so that both ends are exact.
  const long double step = (static_cast<long double>(stop) - start) / static_cast<long double>(count - 1);
  const Tensor index = r.iota({count});
  const auto measured_from = [&](double end, std::int64_t end_index) {
    Tensor steps = r.cast(r.apply(Op::kSubtract, index, argument(end_index)), working_type(dtype));
    return r.apply(Op::kAdd, r.apply(Op::kMultiply, std::move(steps), argument(step)), argument(end));
  };
  const std::int64_t middle = count / 2;
  const Tensor in_first_half = r.apply(Op::kLess, index, argument(middle));
  return r.cast(r.select(in_first_half, measured_from(start, 0), measured_from(stop, count - 1)), dtype);
}

Tensor eye(std::int64_t size, DType dtype, std::optional<Device> device, Location location) {
  return eye(size, size, 0, dtype, device, location);
}

Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, std::optional<DType> dtype,
           std::optional<Device> device, Location location) {
  const Call call("eye", location);
  call.check_shape({rows, columns});
  call.check_dtype(dtype.value_or(f32));
  const Recorder r = call.composition(device);
  Tensor distance = r.apply(Op::kSubtract, r.iota({1, columns}), r.iota({rows, 1}));
  return r.cast(r.apply(Op::kEqual, std::move(distance), argument(diagonal)), dtype.value_or(f32));
}

}  // namespace sinter
