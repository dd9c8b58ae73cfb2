#include "ir/interpreter/scalar_ops.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "ir/interpreter/element.h"
#include "ir/interpreter/philox.h"
#include "sinter/error.h"

namespace sinter {
namespace {

[[noreturn]] void undefined_for(Op op, const char* kind) {
  throw Error(ErrorCode::kInternal, "interpreter: " + std::string(info(op).name) + " is not defined for " + kind);
}

std::uint64_t integer_power(std::int64_t base, std::int64_t exponent) {
  auto factor = static_cast<std::uint64_t>(base);
  if (exponent < 0) {
    if (base != 1 && base != -1) return 0;
    return exponent % 2 == 0 ? 1 : factor;
  }
  std::uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) power *= factor;
  }
  return power;
}

// The quotient rounded down, and what it leaves.
std::pair<std::uint64_t, std::uint64_t> integer_divmod(std::int64_t a, std::int64_t b) {
  if (b == 0) return {0, 0};
  if (b == -1) return {-static_cast<std::uint64_t>(a), 0};  // In C++ the lowest i64 would trap.
  const bool overshot = a % b != 0 && (a < 0) != (b < 0);
  return {a / b - (overshot ? 1 : 0), a % b + (overshot ? b : 0)};
}

// The result modulo 2^64.
std::uint64_t integer_op(Op op, DType dtype, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const bool shifts_all_out = b < 0 || b >= std::int64_t{8} * item_size(dtype);
  // clang-format off
  switch (op) {
    case Op::kNegative:    return -x;
    case Op::kAbs:         return a < 0 ? -x : x;
    case Op::kAdd:         return x + y;
    case Op::kSubtract:    return x - y;
    case Op::kMultiply:    return x * y;
    case Op::kFloorDivide: return integer_divmod(a, b).first;
    case Op::kRemainder:   return integer_divmod(a, b).second;
    case Op::kPow:         return integer_power(a, b);
    case Op::kMaximum:     return std::max(a, b);
    case Op::kMinimum:     return std::min(a, b);
    case Op::kNot:         return dtype == boolean ? x ^ 1 : ~x;
    case Op::kAnd:         return x & y;
    case Op::kOr:          return x | y;
    case Op::kXor:         return x ^ y;
    case Op::kShiftLeft:   return shifts_all_out ? 0 : x << b;
    case Op::kShiftRight:  return a >> (shifts_all_out ? 63 : b);
    default:               undefined_for(op, "integers");
  }
  // clang-format on
}

template <typename T>
T float_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// As in NumPy, the quotient is the one that goes with the exact remainder, and so need not be floor(a / b).
template <typename T>
T float_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  const T quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(T{0}, a / b);
  const T whole = std::floor(quotient);
  return quotient - whole > T{0.5} ? whole + 1 : whole;
}

template <typename T>
T float_maximum(T a, T b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

template <typename T>
T logaddexp(T a, T b) {
  if (a == b) return a + std::log(T{2});  // Equal infinities have no difference.
  return float_maximum(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// The ops that no dtype can do exactly. `T` is wider than the dtype.
template <typename T>
T math_function(Op op, T a, T b) {
  // clang-format off
  switch (op) {
    case Op::kPow:       return std::pow(a, b);
    case Op::kRsqrt:     return 1 / std::sqrt(a);
    case Op::kRoughExp:
    case Op::kExp:       return std::exp(a);
    case Op::kExpm1:     return std::expm1(a);
    case Op::kLog:       return std::log(a);
    case Op::kLog1p:     return std::log1p(a);
    case Op::kLog2:      return std::log2(a);
    case Op::kLog10:     return std::log10(a);
    case Op::kLogaddexp: return logaddexp(a, b);
    case Op::kRoughSigmoid:
    case Op::kSigmoid:   return 1 / (1 + std::exp(-a));
    case Op::kErf:       return std::erf(a);
    case Op::kRoughErfc:
    case Op::kErfc:      return std::erfc(a);
    case Op::kSin:       return std::sin(a);
    case Op::kCos:       return std::cos(a);
    case Op::kTan:       return std::tan(a);
    case Op::kAsin:      return std::asin(a);
    case Op::kAcos:      return std::acos(a);
    case Op::kAtan:      return std::atan(a);
    case Op::kAtan2:     return std::atan2(a, b);
    case Op::kHypot:     return std::hypot(a, b);
    case Op::kSinh:      return std::sinh(a);
    case Op::kCosh:      return std::cosh(a);
    case Op::kTanh:      return std::tanh(a);
    case Op::kAsinh:     return std::asinh(a);
    case Op::kAcosh:     return std::acosh(a);
    case Op::kAtanh:     return std::atanh(a);
    default:             undefined_for(op, "floats");
  }
  // clang-format on
}

// IEEE arithmetic is done in `T`, the type in which kernels compute the dtype, and math functions in `Wide`.
template <typename T, typename Wide>
long double float_op(Op op, long double first, long double second) {
  const auto a = static_cast<T>(first);
  const auto b = static_cast<T>(second);
  // clang-format off
  switch (op) {
    case Op::kNegative:    return -a;
    case Op::kAbs:         return std::abs(a);
    case Op::kAdd:         return a + b;
    case Op::kSubtract:    return a - b;
    case Op::kMultiply:    return a * b;
    case Op::kDivide:      return a / b;
    case Op::kFloorDivide: return float_floor_divide(a, b);
    case Op::kRemainder:   return float_remainder(a, b);
    case Op::kMaximum:     return float_maximum(a, b);
    case Op::kMinimum:     return -float_maximum(-a, -b);
    case Op::kCopysign:    return std::copysign(a, b);
    case Op::kFloor:       return std::floor(a);
    case Op::kCeil:        return std::ceil(a);
    case Op::kTrunc:       return std::trunc(a);
    case Op::kRound:       return std::nearbyint(a);
    case Op::kSqrt:        return std::sqrt(a);
    default:               return math_function<Wide>(op, a, b);
  }
  // clang-format on
}

bool compare(Op op, long double a, long double b) {
  if (op == Op::kEqual) return a == b;
  if (op == Op::kNotEqual) return a != b;
  return op == Op::kLess ? a < b : a <= b;
}

}  // namespace

std::uint64_t apply_to_element(Op op, DType result, DType operand, const std::array<std::uint64_t, 3>& bits) {
  const auto [first, second, third] = bits;
  if (op == Op::kCast) return cast_element(first, operand, result);
  if (op == Op::kBitcast || op == Op::kBarrier) return first;
  if (op == Op::kWhere) return first != 0 ? second : third;
  if (op == Op::kRandomBits) return philox(second, first / 4, third)[first % 4];

  const long double a = decode_element(first, operand);
  const long double b = decode_element(second, operand);
  if (info(op).result == ResultRule::kBool) return compare(op, a, b) ? 1 : 0;
  if (result == f64) return encode_element(float_op<double, long double>(op, a, b), result);
  if (is_floating(result)) return encode_element(float_op<float, double>(op, a, b), result);
  return wrap_integer(integer_op(op, result, decode_integer(first, operand), decode_integer(second, operand)), result);
}

}  // namespace sinter
