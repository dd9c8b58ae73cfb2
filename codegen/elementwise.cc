#include "codegen/elementwise.h"

#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <string>

#include "codegen/builder.h"
#include "codegen/math/math.h"
#include "codegen/math/rough.h"
#include "codegen/storage.h"
#include "sinter/error.h"

namespace sinter::codegen {
namespace {

Val saturate(const Val& x, DType dtype) {
  const Type type = compute_type(dtype);
  const int value_bits = (8 * item_size(dtype)) - (is_unsigned(dtype) ? 0 : 1);
  const double limit = std::ldexp(1.0, value_bits);
  const std::uint64_t greatest = (std::uint64_t{1} << value_bits) - 1;
  const Val too_low = is_unsigned(dtype) ? x < 0 : x <= -limit;
  const Val too_high = x >= limit;
  const Val inside = convert(select(too_low | too_high | is_nan(x), 0, x), type);
  return select(too_high, greatest, select(too_low, is_unsigned(dtype) ? 0 : ~greatest, inside));
}

// An f32 that lies on the same side as `magnitude` of every f16 and bf16 tie, so that rounding it is rounding once.
Val round_to_odd(const Val& magnitude) {
  const Val nearest = convert(magnitude, Type::kF32);
  const Val back = convert(nearest, magnitude.type());
  const Val bits = bitcast(nearest, Type::kU32);
  const Val toward_zero = select(back > magnitude, bits - 1, bits);
  return bitcast(select(back != magnitude, toward_zero | 1, bits), Type::kF32);
}

Val cast(const Val& x, DType from, DType to) {
  if (is_floating(from) && is_integer(to)) return saturate(x, to);
  if (from == f64 && is_half(to)) return copysign(round_to_odd(abs(x)), convert(x, Type::kF32));
  if (to == bf16 && is_integer(from) && item_size(from) >= 4) {
    const Val wide = convert(x, Type::kI64);
    const Val magnitude = round_to_odd(bitcast(abs(wide), Type::kU64));
    return select(wide < 0, -magnitude, magnitude);
  }
  return convert(x, compute_type(to));
}

// Through unsigned division, which is defined on every target for every operand but a zero divisor.
Val floor_divide_integers(const Val& a, const Val& b) {
  const Type bits = unsigned_type(a.type());
  const Val dividend = bitcast(abs(a), bits);
  const Val divisor = max(bitcast(abs(b), bits), 1);
  Val quotient = dividend / divisor;
  if (is_signed(a.type())) {
    const Val inexact = convert(quotient * divisor != dividend, bits);
    quotient = select((a ^ b) < 0, -(quotient + inexact), quotient);
  }
  return select(b == 0, 0, bitcast(quotient, a.type()));
}

Val power_of_integers(const Val& base, const Val& exponent) {
  const Val count = bitcast(abs(exponent), unsigned_type(exponent.type()));
  const Vals last = repeat_while(
      {base.constant(1), base, count}, [](const Vals& state) { return state[2] != 0; },
      [](const Vals& state) {
        const Val& square = state[1];
        return Vals{select((state[2] & 1) != 0, state[0] * square, state[0]), square * square, state[2] >> 1};
      });
  return is_signed(base.type()) ? select((exponent < 0) & (abs(base) != 1), 0, last[0]) : last[0];
}

Val shift(Op op, const Val& a, const Val& count, DType dtype) {
  const int width = 8 * item_size(dtype);
  const Val fits = bitcast(count, unsigned_type(count.type())) < width;
  const Val safe = select(fits, count, width - 1);
  if (op == Op::kShiftRight && is_signed(a.type())) return a >> safe;
  // Were the result selected and not the operand, LLVM would use PTX's clamping shift, on the count's low 32 bits.
  const Val kept = select(fits, a, 0);
  return op == Op::kShiftLeft ? kept << safe : kept >> safe;
}

// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
Val random_bits(const Val& position, const Val& key, const Val& counter) {
  constexpr int kRounds = 10;
  constexpr std::array<std::uint32_t, 2> kMultipliers = {0xd2511f53, 0xcd9e8d57};
  constexpr std::array<std::uint32_t, 2> kKeySteps = {0x9e3779b9, 0xbb67ae85};
  const auto low = [](const Val& a) { return convert(a, Type::kU32); };
  const auto high = [](const Val& a) { return convert(a >> 32, Type::kU32); };

  const Val block = position >> 2;
  std::array<Val, 4> x = {low(block), high(block), low(counter), high(counter)};
  std::array<Val, 2> k = {low(key), high(key)};
  for (int round = 0; round < kRounds; ++round) {
    x = {multiply_high(x[2], x[2].constant(kMultipliers[1])) ^ x[1] ^ k[0], x[2] * kMultipliers[1],
         multiply_high(x[0], x[0].constant(kMultipliers[0])) ^ x[3] ^ k[1], x[0] * kMultipliers[0]};
    k = {k[0] + kKeySteps[0], k[1] + kKeySteps[1]};
  }
  const Val even = (low(position) & 1) == 0;
  return select((low(position) & 2) == 0, select(even, x[0], x[1]), select(even, x[2], x[3]));
}

Val compute(Op op, DType dtype, DType operand_dtype, const Vals& operands) {
  const Val& a = operands.front();
  const Val& b = operands.back();
  const bool floats = is_floating(dtype);
  switch (op) {
      // clang-format off
    case Op::kCast: return cast(a, operand_dtype, dtype);
    case Op::kBitcast: return from_bits(to_bits(a, operand_dtype), dtype);
    case Op::kWhere: return select(a, operands[1], b);
    case Op::kRandomBits: return random_bits(a, operands[1], b);
    case Op::kNegative: return -a;
    case Op::kAbs: return abs(a);
    case Op::kAdd: return a + b;
    case Op::kSubtract: return a - b;
    case Op::kMultiply: return a * b;
    case Op::kDivide: return math::divide(a, b);
    case Op::kFloorDivide: return floats ? math::floor_divide(a, b) : floor_divide_integers(a, b);
    case Op::kRemainder: return floats ? math::remainder(a, b) : select(b == 0, 0, a - (floor_divide_integers(a, b) * b));
    case Op::kPow: return floats ? math::pow(a, b) : power_of_integers(a, b);
    case Op::kMaximum: return extreme(Extreme::kGreatest, operands);
    case Op::kMinimum: return extreme(Extreme::kLeast, operands);
    case Op::kCopysign: return copysign(a, b);
    case Op::kEqual: return a == b;
    case Op::kNotEqual: return a != b;
    case Op::kLess: return a < b;
    case Op::kLessEqual: return a <= b;
    case Op::kNot: return ~a;
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    case Op::kShiftLeft:
    case Op::kShiftRight: return shift(op, a, b, dtype);
    case Op::kFloor: return floor(a);
    case Op::kCeil: return ceil(a);
    case Op::kTrunc: return trunc(a);
    case Op::kRound: return round_even(a);
    case Op::kSqrt: return math::sqrt(a);
    case Op::kRsqrt: return math::rsqrt(a);
    case Op::kExp: return is_half(dtype) ? math::rough_exp(a) : math::exp(a);
    case Op::kExpm1: return math::expm1(a);
    case Op::kLog: return math::log(a);
    case Op::kLog1p: return math::log1p(a);
    case Op::kLog2: return math::log2(a);
    case Op::kLog10: return math::log10(a);
    case Op::kLogaddexp: return math::logaddexp(a, b);
    case Op::kSigmoid: return is_half(dtype) ? math::rough_sigmoid(a) : math::sigmoid(a);
    case Op::kErf: return math::erf(a);
    case Op::kErfc: return math::erfc(a);
    case Op::kSin: return math::sin(a);
    case Op::kCos: return math::cos(a);
    case Op::kTan: return math::tan(a);
    case Op::kAsin: return math::asin(a);
    case Op::kAcos: return math::acos(a);
    case Op::kAtan: return math::atan(a);
    case Op::kAtan2: return math::atan2(a, b);
    case Op::kHypot: return math::hypot(a, b);
    case Op::kSinh: return math::sinh(a);
    case Op::kCosh: return math::cosh(a);
    case Op::kTanh: return math::tanh(a);
    case Op::kAsinh: return math::asinh(a);
    case Op::kAcosh: return math::acosh(a);
    case Op::kAtanh: return math::atanh(a);
    case Op::kRoughExp: return math::rough_exp(a);
    case Op::kRoughSigmoid: return math::rough_sigmoid(a);
    case Op::kRoughErfc: return math::rough_erfc(a);
    // clang-format on
    default:
      throw Error(ErrorCode::kInternal, std::string(info(op).name) + " is not an elementwise op");
  }
}

}  // namespace

Val extreme(Extreme which, const Vals& values) {
  const bool greatest = which == Extreme::kGreatest;
  Val best = values.front();
  const auto rest = std::span(values).subspan(1);
  if (!is_float(best.type()) || best.builder().target().kind == DeviceKind::kCuda) {
    for (const Val& value : rest) best = greatest ? max(best, value) : min(best, value);
    return best;
  }

  // Elsewhere NaN and the sign of zero are settled once for all the values. The greatest is negative only if all are,
  // and the least if any is.
  const Type bits = unsigned_type(best.type());
  Val signs = bitcast(best, bits);
  for (const Val& value : rest) {
    best = select(greatest ? value > best : value < best, value, best);
    signs = greatest ? signs & bitcast(value, bits) : signs | bitcast(value, bits);
  }
  Val has_nan = is_nan(values.back());
  for (std::size_t i = 1; i + 1 < values.size(); ++i) has_nan = has_nan | is_nan(values[i]);
  return select(has_nan, std::numeric_limits<double>::quiet_NaN(), copysign(best, bitcast(signs, best.type())));
}

Val apply(Op op, DType dtype, DType operand_dtype, const Vals& operands) {
  const Val result = compute(op, dtype, operand_dtype, operands);
  return is_integer(dtype) ? round_to(result, dtype) : result;
}

}  // namespace sinter::codegen
