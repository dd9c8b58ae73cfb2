// Every elementwise op on every dtype that it takes, at special values and at random ones.
// The ops of a test read the same inputs and are evaluated together, so that they share a few kernels.
#include <cmath>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tensor/record.h"
#include "tests/conformance/per_dtype.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

// Odd, so that a vector loop has a remainder.
constexpr std::int64_t kRandomCount = 203;

class Elementwise : public PerDType {
 protected:
  // A stored tensor of `values` and then random ones.
  static Tensor with_random(Values values, std::uint64_t seed) {
    const Values more = values_of(random_tensor({kRandomCount}, dtype(), seed));
    values.insert(values.end(), more.begin(), more.end());
    return tensor_of(values, dtype());
  }

  static Tensor operand() { return with_random(special_values(dtype()), 1); }

  // Every pair of special values.
  static std::pair<Tensor, Tensor> operands() {
    const Values specials = special_values(dtype());
    Values first;
    Values second;
    for (const long double value : specials) {
      first.insert(first.end(), specials.size(), value);
      second.insert(second.end(), specials.begin(), specials.end());
    }
    return {with_random(first, 2), with_random(second, 3)};
  }
};

class FloatingElementwise : public Elementwise {};

TEST_P(Elementwise, ExactOpsOfOneOperand) {
  const Tensor x = operand();
  std::vector<Tensor> results = {!x, isnan(x), isinf(x), isfinite(x), signbit(x)};
  if (dtype() != boolean) results.insert(results.end(), {-x, abs(x), sign(x), square(x), relu(x), clip(x, 1, 3)});
  if (is_floating(dtype())) {
    results.insert(results.end(), {floor(x), ceil(x), trunc(x), round(x)});
  } else {
    results.push_back(~x);
  }
  EXPECT_TRUE(matches_interpreter(results));
}

TEST_P(Elementwise, ArithmeticComparisonsAndBits) {
  const auto [a, b] = operands();
  std::vector<Tensor> results = {a + b, a * b, maximum(a, b), minimum(a, b), where(a < b, b, a)};
  results.insert(results.end(), {a == b, a != b, a <= b, a > b, a && b, a || b, logical_xor(a, b)});
  if (dtype() != boolean) results.insert(results.end(), {a - b, floor_divide(a, b), a % b});
  if (is_integer(dtype())) results.insert(results.end(), {pow(a, b), a << b, a >> b});
  if (is_floating(dtype())) {
    results.insert(results.end(), {a / b, copysign(a, b), nextafter(a, b)});
  } else {
    results.insert(results.end(), {a & b, a | b, a ^ b});
  }
  EXPECT_TRUE(matches_interpreter(results));
}

TEST_P(Elementwise, CastsToEveryDType) {
  // The special values of every dtype, and of each their neighbours, lie on and around the limits of every cast.
  Values values = {2049, 2051, 65519, 65520, 0x1p-25, 0x1.8p-25, 0x1.01p0, 0x1.03p0, 0x1p24 + 1, 0x1p53L + 1};
  values.insert(values.end(), {2049 + 0x1p-30, 0x1.01p0 + 0x1p-40, 0x1.01p30 + 1, 0x1.01p60L + 1});  // Near ties.
  for (const DType other : kAllDTypes) {
    for (const long double value : special_values(other)) values.insert(values.end(), {value, value - 0.75, value + 1});
  }
  const Tensor x = with_random(values, 1);
  std::vector<Tensor> results;
  for (const DType to : supported_dtypes()) results.push_back(astype(x, to));
  // Drivers rewrite the comparison of a widened value with a constant.
  results.insert(results.end(), {sign(astype(x, i64)), astype(x, i64) <= ones_like(x, i64)});
  EXPECT_TRUE(matches_interpreter(results));
}

TEST_P(Elementwise, NumbersAndFills) {
  const Tensor x = operand();
  const long double extreme = special_values(dtype()).back();
  std::vector<Tensor> results = {x * true, x + 100, x * 0.1, 3 / x, x < 2.5, where(x > 0, x, true)};
  results.insert(results.end(), {full_like(x, extreme), zeros_like(x), ones_like(x)});
  if (dtype() != boolean) results.insert(results.end(), {7 - x, x % 3, pow(x, 2), pow(x, 3)});
  EXPECT_TRUE(matches_interpreter(results));
}

TEST_P(FloatingElementwise, RootsExponentialsAndLogarithms) {
  const Tensor x = operand();
  EXPECT_TRUE(matches_interpreter({sqrt(x), rsqrt(x), reciprocal(x), pow(x, 0.5), pow(x, -0.5), exp(x), expm1(x),
                                   log(x), log1p(x), log2(x), log10(x), sigmoid(x), erf(x), erfc(x)}));
}

TEST_P(FloatingElementwise, CircularAndHyperbolicFunctions) {
  const Tensor x = operand();
  Values angles = special_values(dtype());
  std::erase_if(angles, [](long double angle) { return std::isfinite(angle) && std::abs(angle) > 1e5; });
  const Tensor angle = with_random(angles, 1);
  EXPECT_TRUE(matches_interpreter({sin(angle), cos(angle), tan(angle), asin(x), acos(x), atan(x), sinh(x), cosh(x),
                                   tanh(x), asinh(x), acosh(x), atanh(x)}));
}

TEST_P(FloatingElementwise, MathFunctionsOfTwoOperands) {
  const auto [a, b] = operands();
  EXPECT_TRUE(matches_interpreter({pow(a, b), atan2(a, b), hypot(a, b), logaddexp(a, b)}));
}

TEST_P(FloatingElementwise, Activations) {
  const Tensor x = operand();
  EXPECT_TRUE(matches_interpreter({silu(x), gelu(x), gelu(x, GeluForm::kTanh)}));
}

INSTANTIATE_TEST_SUITE_P(, Elementwise, dtypes_in(DTypeSet::kAny), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, FloatingElementwise, dtypes_in(DTypeSet::kFloating), testing::PrintToStringParamName());

TEST(Broadcasting, StretchesAnyAxesOfOperandsOfAnyDTypes) {
  const Tensor cube = random_tensor({5, 6, 16}, f32, 1);
  const Tensor row = random_tensor({16}, f16, 2);
  const Tensor column = random_tensor({6, 1}, i8, 3);
  const Tensor mask = random_tensor({5, 1, 16}, boolean, 4);
  const Tensor single = random_tensor({}, bf16, 5);
  EXPECT_TRUE(
      matches_interpreter({cube + row, cube * column, where(mask, column, single), row - column, single * single}));
}

TEST(Broadcasting, ReachesTheGreatestRank) {
  Shape odd;
  Shape even;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    odd.push_back(axis % 6 == 1 ? 2 : 1);
    even.push_back(axis % 6 == 4 ? 2 : 1);
  }
  const Tensor total = random_tensor(odd, i32, 1) + random_tensor(even, i32, 2);
  EXPECT_TRUE(matches_interpreter({total, max(total, {1, 16, 31})}));
}

// With this much work for each compute unit, a thread takes several vectors.
TEST(LongLoops, ReachEveryElement) {
  const std::int64_t count = (std::int64_t{properties(default_device()).compute_units} << 18) + 5;
  const auto pattern = [&] { return arange(count) % 251; };
  const Tensor x = astype(pattern(), f16);
  eval(x);
  const Tensor y = x + x;
  eval(y);
  EXPECT_TRUE(all(y == pattern() * 2).item<bool>());
}

TEST(Creation, RangesAndIdentities) {
  EXPECT_TRUE(matches_interpreter({arange(1000), arange(1000, f16), arange(100, -101, -3, i8), arange(-1, 2, 0.003),
                                   arange(std::int64_t{1} << 40, std::int64_t{1} << 50, std::int64_t{1} << 42),
                                   linspace(-1, 0.3, 1000), eye(17, 33, -2, u8)}));
}

// No public op gives these an f32 result, in which their error would show.
TEST(RoughMath, KeepsItsBoundOverTheWholeRange) {
  for (const Tensor& x : {random_tensor({1 << 16}, f32, 1, -110, 110), tensor_of(special_values(f32), f32)}) {
    for (const Op op : {Op::kRoughExp, Op::kRoughSigmoid, Op::kRoughErfc}) {
      Tensor operand = x;
      EXPECT_TRUE(matches_interpreter({record(op, f32, x.shape(), {&operand, 1}, {}, {})}));
    }
  }
}

}  // namespace
}  // namespace sinter::test
