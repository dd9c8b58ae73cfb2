// divide, floor_divide and remainder.
#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

// Vulkan's division is approximate, and promises nothing for a divisor that is huge, tiny or infinite.
Val divide_on_vulkan(const Val& a, const Val& b) {
  // One factor on both operands moves the divisor into range. The dividend leaves the range only if the result does.
  const double step = by_type(a, 0x1p64, 0x1p512);
  const Val size = abs(b);
  const Val factor = select(size > step, 1 / step, select(size < 1 / step, step, a.constant(1)));
  // To divide by zero is to multiply by infinity, and the reverse.
  const Val zero = size == 0;
  const Val extreme = zero | (size == kInfinity);
  const Val dividend = a * select(extreme, select(zero, kInfinity, a.constant(0)), factor);
  const Val divisor = select(extreme, copysign(1, b), b * factor);

  const Val rough = a.type() == Type::kF32 ? dividend / divisor : dividend * reciprocal(divisor);
  const Val fine = quotient(dividend, divisor);
  const double least = by_type(a, 0x1p-90, 0x1p-960);
  return select((abs(dividend) > least) & (abs(fine) > least) & (abs(fine) < kInfinity), fine, rough);
}

// What is left of a division, with the quotient rounded either way.
struct Remainders {
  Val truncated;  // C's fmod.
  Val floored;
  Val differ;
};

// Long division on the mantissas, in which nothing rounds.
Remainders remainders(const Val& a, const Val& b) {
  const Decomposed dividend = decompose(abs(a));
  const Decomposed divisor = decompose(abs(b));
  const Val r = reciprocal(divisor.mantissa);
  const Val high = high_half(divisor.mantissa);
  const Val low = divisor.mantissa - high;
  const int digit_bits = fraction_bits(a) / 2 - 3;  // Few enough that a digit times `low` is well below the divisor.

  const Val defined = (abs(a) < kInfinity) & (abs(b) > 0);
  const Val divides = defined & (abs(a) >= abs(b));
  // The dividend starts one place down, so that equal exponents take a step too.
  const Vals last = repeat_while(
      {select(divides, dividend.mantissa * 0.5, 0), select(divides, dividend.exponent - divisor.exponent + 1, 0)},
      [](const Vals& state) { return state[1] > 0; },
      [&](const Vals& state) -> Vals {
        const Val places = at_most(state[1], digit_bits);
        const Val shifted = state[0] * power_of_two(whole(places));
        const Val digit = round_even(shifted * r);
        return {select(places > 0, mad(-digit, low, mad(-digit, high, shifted)), state[0]), state[1] - places};
      });
  const Val rest = select(last[0] < 0, last[0] + divisor.mantissa, last[0]);

  // Both are scaled from mantissas, so that a device which flushes a subnormal one still gets the other right.
  const Val differ = ((a < 0) ^ (b < 0)) & (select(divides, rest, a) != 0);
  const Whole exponent = whole(divisor.exponent);
  const Val truncated = select(divides, scale(rest, exponent), a);
  const Val complement = select(divides, scale(divisor.mantissa - rest, exponent), a + b);
  return {select(defined, copysign(truncated, a), kNan),
          select(defined, copysign(select(differ, complement, truncated), b), kNan), differ & defined};
}

}  // namespace

Val divide(const Val& a, const Val& b) { return has_exact_division(a) ? a / b : divide_on_vulkan(a, b); }

Val floor_divide(const Val& a, const Val& b) {
  // Small operands are lifted together, since a subnormal remainder counts even on a device that would flush it.
  const Val lift = select((abs(a) < 1) & (abs(b) < 1), 0x1p64, a.constant(1));
  const Val dividend = a * lift;
  const Val divisor = b * lift;
  const Remainders left = remainders(dividend, divisor);
  const Val truncated = divide(select(b == 0, a, dividend - left.truncated), divisor);
  const Val nearly_whole = select(left.differ, truncated - 1, truncated);
  const Val below = floor(nearly_whole);
  const Val result = select(nearly_whole - below > 0.5, below + 1, below);
  return copysign(result, bitcast(bits_of(a) ^ bits_of(b), a.type()));
}

Val remainder(const Val& a, const Val& b) { return remainders(a, b).floored; }

}  // namespace sinter::codegen::math
