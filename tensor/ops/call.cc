#include "tensor/ops/call.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_format.h"
#include "ir/interpreter/element.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

// Few enough that a size in bytes, of any dtype, fits in a signed 64-bit integer.
constexpr std::int64_t kMaxElements = (std::int64_t{1} << 60) - 1;
// A concat may have thousands of operands; its message says which one is at fault.
constexpr std::size_t kMaxOperandsShown = 8;

const char* describe(DTypeSet set) {
  constexpr const char* kDescriptions[] = {"any", "a numeric", "a floating", "an integer", "an integer or boolean"};
  return kDescriptions[static_cast<std::size_t>(set)];
}

std::string describe(const Tensor& tensor) {
  if (!tensor.defined()) return "undefined";
  return std::string(name(tensor.dtype())) + " " + to_string(tensor.shape());
}

}  // namespace

Call::Call(std::string_view name, Location location, std::initializer_list<const Tensor*> operands)
    : name_(name), location_(location) {
  for (const Tensor* operand : operands) {
    if (operand != nullptr) operands_.push_back(operand);
  }
  check_operands();
}

Call::Call(std::string_view name, Location location, std::span<const Tensor> operands)
    : name_(name), location_(location) {
  for (const Tensor& operand : operands) operands_.push_back(&operand);
  check_operands();
}

void Call::check_operands() {
  for (const Tensor* operand : operands_) {
    if (!operand->defined()) {
      fail(ErrorCode::kInvalidArgument, "an operand is undefined: it was default-constructed or moved from");
    }
    const Device device = operand->device();
    if (device_ && device != *device_) {
      fail(ErrorCode::kDeviceMismatch, absl::StrFormat("the operands are on %s and %s; move one with to()",
                                                       to_string(*device_), to_string(device)));
    }
    device_ = device;
  }
}

void Call::fail(ErrorCode code, std::string_view problem) const {
  std::string message = std::string(name_).append(": ").append(problem);
  for (std::size_t i = 0; i < std::min(operands_.size(), kMaxOperandsShown); ++i) {
    message.append(i == 0 ? "; given " : ", ").append(describe(*operands_[i]));
  }
  if (operands_.size() > kMaxOperandsShown) message += ", ...";
  throw Error(code, absl::StrFormat("%s; at %s:%d", message, location_.file_name(), location_.line()));
}

int Call::axis(Axis given, int rank) const {
  const std::int64_t axis = given.value();
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::kInvalidArgument, absl::StrFormat("axis %d is out of range for rank %d", axis, rank));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisList Call::axes(const Axes& axes, int rank) const {
  if (axes.is_all()) return axis_range(0, rank);
  AxisList list;
  for (const std::int64_t given : axes.list()) {
    const int next = axis(given, rank);
    if (has_axis(list, next)) fail(ErrorCode::kInvalidArgument, absl::StrFormat("axis %d is named twice", next));
    list.push_back(next);
  }
  return list;
}

Shape Call::broadcast(const Shape& a, const Shape& b) const {
  if (a == b || broadcasts_to(b, a)) return a;
  Shape shape = broadcast_shapes(a, b);
  if (!broadcasts_to(a, shape) || !broadcasts_to(b, shape)) {
    fail(ErrorCode::kShapeMismatch, absl::StrFormat("shapes %s and %s do not broadcast", to_string(a), to_string(b)));
  }
  check_shape(shape);
  return shape;
}

void Call::check_shape(const Shape& shape) const {
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::kInvalidArgument,
         absl::StrFormat("the result would have %d axes, and the most is %d", shape.size(), kMaxRank));
  }
  // An extent of 0 does not excuse the others: they are still multiplied, for strides and by reductions.
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorCode::kInvalidArgument, "shape " + to_string(shape) + " has a negative extent");
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) || count > kMaxElements) {
      fail(ErrorCode::kInvalidArgument, "shape " + to_string(shape) + " has too many elements");
    }
  }
}

void Call::check_dtype(DType dtype) const {
  if (!is_valid(dtype))
    fail(ErrorCode::kInvalidArgument, absl::StrFormat("%d is not a dtype", static_cast<int>(dtype)));
}

void Call::check_dtype(DType dtype, DTypeSet allowed) const {
  check_dtype(dtype);
  if (contains(allowed, dtype)) return;
  fail(ErrorCode::kDTypeMismatch,
       absl::StrFormat("needs %s dtype, not %s", describe(allowed), std::string(name(dtype))));
}

void Call::check_fits(long double number, DType dtype) const {
  check_dtype(dtype);
  if (is_floating(dtype) || decode_element(encode_element(number, dtype), dtype) == number) return;
  const int digits = number == std::trunc(number) ? 20 : 9;  // Every digit of a 64-bit integer.
  fail(ErrorCode::kInvalidArgument,
       absl::StrFormat("%s cannot hold the number %.*g", std::string(name(dtype)), digits, number));
}

Device Call::device_for(std::optional<Device> requested) const {
  if (requested) return *requested;
  return device_ ? *device_ : default_device();
}

Recorder Call::primitive(std::optional<Device> device) const { return {device_for(device), {location_}}; }

Recorder Call::composition(std::optional<Device> device) const { return {device_for(device), {location_, name_}}; }

}  // namespace sinter
