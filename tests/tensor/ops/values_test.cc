// The ops and the reference interpreter together, against values worked out without either. The conformance suite then
// holds the backends to the interpreter.
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <sstream>

#include "gtest/gtest.h"
#include "ir/interpreter/philox.h"
#include "sinter/sinter.h"
#include "tests/support/reference.h"

namespace sinter {
namespace {

using test::interpreted;
using test::tensor_of;
using test::Values;

constexpr double kInf = HUGE_VAL;
constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();

void expect(const Tensor& x, const Values& expected, Location here = Location::current()) {
  EXPECT_TRUE(test::same_values(interpreted(x), expected)) << "line " << here.line();
}

// For expected values that are written to seven significant digits.
void expect_near(const Tensor& x, const std::vector<double>& expected, Location here = Location::current()) {
  const Values found = interpreted(x);
  ASSERT_EQ(found.size(), expected.size()) << "line " << here.line();
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_NEAR(static_cast<double>(found[i]), expected[i], 1e-6 * std::abs(expected[i])) << "line " << here.line();
  }
}

Tensor floats(const Values& values) { return tensor_of(values, f32); }
Tensor two_by_three() { return tensor_of({1, 2, 3, 4, 5, 6}, {2, 3}, f32); }

TEST(Values, OfCreation) {
  expect(arange(5, -2, -3), {5, 2, -1});
  expect(arange(3, 3), {});
  expect(arange(0, 1, 0.25), {0, 0.25, 0.5, 0.75});
  expect(arange(kHighest - 2, kHighest), {kHighest - 2, kHighest - 1});
  expect(linspace(1, 2, 5), {1, 1.25, 1.5, 1.75, 2});
  expect(slice(linspace(0.1, 0.7, 8), 0, {}, {}, 7), {0.1F, 0.7F});
  expect(linspace(3, 4, 1), {3});
  expect(eye(2), {1, 0, 0, 1});
  expect(eye(2, 3, 1, i8), {0, 1, 0, 0, 0, 1});
  const std::byte bytes[] = {std::byte{0}, std::byte{7}};
  expect(tensor(bytes, {2}, boolean), {0, 1});
}

// `x` must be on the CPU, and equal to `model` in dtype, shape and values.
void expect_same(const Tensor& x, const Tensor& model, Location here = Location::current()) {
  EXPECT_TRUE(x.dtype() == model.dtype() && x.shape() == model.shape() && x.device() == Device::cpu())
      << "line " << here.line();
  expect(x, interpreted(model), here);
}

TEST(Values, OfNumbersAndListsWithADType) {
  const Device cpu = Device::cpu();
  expect_same(tensor(3.F), full({}, 3, f32));
  expect_same(tensor(3, cpu), full({}, 3, i32));
  expect_same(tensor(0.1, bf16), full({}, 0.1, bf16));
  expect_same(tensor({3.F}), full({1}, 3, f32));
  expect_same(tensor({3.F}, {}, {}), full({}, 3, f32));
  expect_same(tensor({1, 2, 3, 4, 5, 6}, {2, 3}, f32), two_by_three());
  expect_same(tensor(std::vector<float>{-1.5, 300}, {2, 1}, i8, cpu), tensor_of({-1, 127}, {2, 1}, i8));
  expect_same(tensor(std::vector<std::uint8_t>{1, 2, 3, 4}, f32), floats({1, 2, 3, 4}));
  expect_same(tensor(std::vector<bool>{true, false}, {2}, f32), floats({1, 0}));
  expect_same(tensor({1, 2}, f16), tensor_of({1, 2}, f16));
}

TEST(Values, CreationMayLeaveOutArgumentsThatHaveDefaults) {
  const Device cpu = Device::cpu();
  expect_same(arange(0, 3, i32), tensor({0, 1, 2}));
  expect_same(arange(1, 3, cpu), tensor_of({1, 2}, i64));
  expect_same(arange(1, 2, 0.5, cpu), floats({1, 1.5}));
  expect_same(linspace(1, 2, 3, cpu), floats({1, 1.5, 2}));
  expect_same(eye(2, cpu), eye(2));
  expect_same(eye(2, 3, cpu), eye(2, 3));
  expect_same(eye(2, 3, 1, cpu), eye(2, 3, 1));
  expect_same(eye(2, 3, i8), eye(2, 3, 0, i8));
  const Tensor model = tensor({5, 6});
  expect_same(zeros_like(model, cpu), tensor({0, 0}));
  expect_same(ones_like(model, cpu), tensor({1, 1}));
  expect_same(full_like(model, 7, cpu), tensor({7, 7}));
}

TEST(Values, ADrawTakesItsParametersWithoutADType) {
  const Device cpu = Device::cpu();
  const random::Key key = random::key(9);
  const auto seeded = [](const Shape& shape) {
    random::seed(9);  // The first draw after this is that of the key.
    return shape;
  };
  expect_same(random::uniform(seeded({5}), -1, 1), random::uniform({5}, f32, -1, 1, key));
  expect_same(random::uniform(seeded({5}), -1, 1, cpu), random::uniform({5}, -1, 1, key));
  expect_same(random::uniform(seeded({5}), 0, 4, f16), random::uniform({5}, 0, 4, key, f16));
  expect_same(random::normal(seeded({5}), 3, 0.5), random::normal({5}, f32, 3, 0.5, key));
  expect_same(random::normal(seeded({5}), 3, 0.5, cpu), random::normal({5}, 3, 0.5, key));
}

TEST(Values, StatsPrintOnOneLine) {
  std::ostringstream text;
  text << Stats{1, 2, 3, 4, 5, 6, 7, 8};
  EXPECT_EQ(text.str(),
            "kernels_launched=1 kernels_compiled=2 plans_built=3 plans_restored=4 live_bytes=5 peak_bytes=6 "
            "reserved_bytes=7 plans_replayed=8");
}

TEST(Values, NumbersKeepTheirBits) {
  expect(zeros({1}, i64) + (kHighest - 1), {kHighest - 1});
  expect(ones({1}, f64) * 0.1, {0.1});
  expect(full({1}, -0.0), {-0.0});
  // In f16 these numbers would be infinity and zero.
  expect(tensor_of({0.25}, f16) * 131072, {32768});
  expect(tensor_of({16384}, f16) * 0x1p-26, {0x1p-12});
  expect(tensor_of({0.1}, f16) == 0.1, {1});
}

TEST(Values, IntegersWrapAndDivideAsInNumPy) {
  const Tensor a = tensor_of({-9, 9, -9, 7, kLowest}, i64);
  const Tensor b = tensor_of({4, -4, -4, 0, -1}, i64);
  expect(floor_divide(a, b), {-3, -3, 2, 0, kLowest});
  expect(a % b, {3, -3, -1, 0, 0});
  const Tensor small = tensor_of({127, -128, -3}, i8);
  expect(small + 1, {-128, -127, -2});
  expect(abs(small), {127, -128, 3});
  expect(-tensor_of({1}, u32), {4294967295});
  expect(pow(tensor_of({3, 2, 1, -1, -1, 0}, i8), tensor_of({5, -1, -5, -3, -2, 0}, i8)), {-13, 0, 1, -1, 1, 1});
  const Tensor counts = tensor_of({1, 8, -1}, i8);
  expect(-3 << counts, {-6, 0, 0});
  expect(-3 >> counts, {-2, -1, -1});
  expect(tensor_of({255}, u8) >> 7, {1});
  expect(~small ^ 1, {-127, 126, 3});
}

TEST(Values, BooleansAddAsOrAndMultiplyAsAnd) {
  const Tensor a = tensor({false, true, true});
  const Tensor b = tensor({false, false, true});
  expect(a + b, {0, 1, 1});
  expect(a * b, {0, 0, 1});
  expect(~a, {1, 0, 0});
  expect(logical_xor(floats({0, NAN, 0.5}), 300), {1, 0, 0});
}

TEST(Values, CastsSaturateFloatsWrapIntegersAndRoundOnce) {
  const Tensor x = floats({NAN, kInf, -kInf, -1.9, 300.5, -0.0});
  expect(astype(x, u8), {0, 255, 0, 0, 255, 0});
  expect(astype(x, i64), {0, kHighest, kLowest, -1, 300, 0});
  expect(astype(x, boolean), {1, 1, 1, 1, 1, 0});
  expect(astype(tensor_of({300, -1}, i32), u8), {44, 255});
  expect(astype(floats({2049, 2051, 65519, 65520, 0x1p-25, 0x1.8p-25}), f16), {2048, 2052, 65504, kInf, 0, 0x1p-24});
  // Rounding to f32 or f64 on the way would land on a tie, and go down.
  expect(astype(tensor_of({2049 + 0x1p-30}, f64), f16), {2050});
  expect(astype(tensor_of({0x1.01p60L + 1}, i64), bf16), {0x1.02p60});
}

TEST(Values, SpecialValuesFollowNumPy) {
  const Tensor x = floats({NAN, kInf, -kInf, -0.0, -2});
  expect(x * 0, {NAN, NAN, NAN, -0.0, -0.0});
  expect(maximum(x, -1), {NAN, kInf, -1, -0.0, -1});
  expect(clip(x, -1, 1), {NAN, 1, -1, -0.0, -1});
  expect(sign(x), {NAN, 1, -1, 0, -1});
  expect(isnan(x), {1, 0, 0, 0, 0});
  expect(isinf(x), {0, 1, 1, 0, 0});
  expect(isfinite(x), {0, 0, 0, 1, 1});
  expect(signbit(x), {0, 0, 1, 1, 1});
  expect(x >= -2, {0, 1, 0, 1, 1});
  expect(x != x, {1, 0, 0, 0, 0});
  expect(pow(x, 0.5), {NAN, kInf, kInf, 0, NAN});
  expect(pow(x, -0.5), {NAN, 0, 0, kInf, NAN});
  expect(pow(x, -1), {NAN, 0, -0.0, -kInf, -0.5});
  expect(pow(x, 3), {NAN, kInf, -kInf, -0.0, -8});
  expect(logaddexp(x, -kInf), {NAN, kInf, -kInf, 0, -2});
  expect(round(floats({0.5, 1.5, 2.5, -0.5})), {0, 2, 2, -0.0});
  const Tensor a = floats({5.5, -5.5, 1, 1, -1, 4});
  const Tensor b = floats({-2, 2, 0.1, 0, kInf, -2});
  expect(floor_divide(a, b), {-3, -3, 9, kInf, -1, -2});
  expect(a % b, {-0.5, 0.5, 1 - 9 * static_cast<long double>(0.1F), NAN, kInf, -0.0});
  expect(nextafter(floats({1, 1, -1, 0, kInf, 0, NAN}), floats({2, 0, 0, -1, 0, -0.0, 1})),
         {1 + 0x1p-23, 1 - 0x1p-24, -1 + 0x1p-24, -0x1p-149, 0x1.fffffep127, -0.0, NAN});
}

TEST(Values, EachMathFunctionIsTheOneItIsNamedFor) {
  const Tensor x = floats({0.5});
  expect_near(concat({sqrt(x), rsqrt(x), exp(x), expm1(x), log(x), log1p(x), log2(x), log10(x), sigmoid(x)}),
              {0.7071068, 1.414214, 1.648721, 0.6487213, -0.6931472, 0.4054651, -1, -0.3010300, 0.6224593});
  expect_near(concat({sin(x), cos(x), tan(x), asin(x), acos(x), atan(x), erf(x), erfc(x)}),
              {0.4794255, 0.8775826, 0.5463025, 0.5235988, 1.047198, 0.4636476, 0.5204999, 0.4795001});
  expect_near(concat({sinh(x), cosh(x), tanh(x), asinh(x), acosh(x + 1), atanh(x)}),
              {0.5210953, 1.127626, 0.4621172, 0.4812118, 0.9624237, 0.5493061});
  expect_near(concat({atan2(x, -1), hypot(x, 1.2), logaddexp(x, 1), pow(3, x), copysign(x, -1), reciprocal(x)}),
              {2.677945, 1.3, 1.474077, 1.732051, -0.5, 2});
  expect(concat({floor(-x), ceil(x), trunc(-x), square(x)}), {-1, 1, -0.0, 0.25});
}

TEST(Values, SlicesFollowPython) {
  const Tensor x = tensor({0, 1, 2, 3, 4});
  expect(slice(x, 0, 1, -1), {1, 2, 3});
  expect(slice(x, 0, -99, 99, 2), {0, 2, 4});
  expect(slice(x, 0, {}, {}, -2), {4, 2, 0});
  expect(slice(x, 0, 99, 1, -1), {4, 3, 2});
  expect(slice(x, 0, 2, -99, -1), {2, 1, 0});
  expect(slice(x, 0, 2, -1, -1), {});
  expect(slice(x, 0, 5, {}), {});
  expect(slice(x, 0, kLowest, kHighest, kHighest), {0});
  expect(slice(x, 0, kHighest, kLowest, kLowest), {4});
}

TEST(Values, OfRearrangements) {
  const Tensor x = two_by_three();
  expect(matrix_transpose(x), {1, 4, 2, 5, 3, 6});
  expect(flip(x, 1), {3, 2, 1, 6, 5, 4});
  expect(broadcast_to(slice(x, 1, 0, 1), {2, 2}), {1, 1, 4, 4});
  expect(concat({x, slice(x, 1, 1, 2)}, 1), {1, 2, 3, 2, 4, 5, 6, 5});
  expect(pad(x, 1, 1, 2, 9), {9, 1, 2, 3, 9, 9, 9, 4, 5, 6, 9, 9});
  expect(pad(zeros({0}), 0, 1, 1, 7), {7, 7});
  expect(take(x, tensor({-1, 0}), 1), {3, 1, 6, 4});
  expect(where(x > 2, 0, floats({7, 8, 9})), {7, 8, 0, 0, 0, 0});
  EXPECT_THROW(interpreted(take(x, tensor({-4}), 1)), Error);
}

TEST(Values, OfReductions) {
  const Tensor x = two_by_three();
  expect(sum(x, 0), {5, 7, 9});
  expect(prod(x, 1), {6, 120});
  expect(mean(x), {3.5});
  expect(var(x, 0), {2.25, 2.25, 2.25});
  expect(std(x + 1e6, 1, false, 1), {1, 1});
  expect(min(x, 1), {1, 4});
  expect(any(x > 5, 1), {0, 1});
  expect(all(x - 1, 1), {0, 1});
  expect(sum(full({3}, 100, i8)), {300});
  expect(sum(ones({4096}, bf16)), {4096});
  expect(mean(full({4}, 60000, f16)), {60000});
  const Tensor ties = tensor_of({1, 5, 5, 1, 9, NAN, NAN, 0}, {2, 2, 2}, f32);
  expect(max(ties, {1, 2}), {5, NAN});
  expect(argmax(ties, {1, 2}), {1, 1});
  expect(argmin(ties, {2, 1}), {0, 1});
}

TEST(Values, ReductionsOverNothingAreTheirIdentities) {
  const Tensor x = zeros({1, 0});
  expect(concat({sum(x, 1), prod(x, 1), mean(x, 1), var(x, 1), any(x, 1), all(x, 1)}), {0, 1, NAN, NAN, 0, 1});
  expect(matmul(x, zeros({0, 2})), {0, 0});
  expect(linear(x, zeros({2, 0}), floats({3, 4})), {3, 4});
}

TEST(Values, OfMatrixProducts) {
  const Tensor x = two_by_three();
  expect(matmul(x, matrix_transpose(x)), {14, 32, 32, 77});
  expect(matmul(floats({1, -1}), x), {-3, -3, -3});
  expect(matmul(reshape(x, {2, 1, 3}), reshape(x, {2, 3, 1})), {14, 77});
  expect(matmul(floats({1, 0, -1}), reshape(x, {2, 3, 1})), {-2, -2});
  expect(matmul(tensor_of({100, 100}, i8), tensor_of({2, 1}, i8)), {44});
  expect(linear(floats({1, 0, -1}), x, floats({10, 20})), {8, 18});
}

TEST(Values, OfNeuralNetworkOps) {
  const Tensor x = floats({-1, 0.5, 2});
  expect(relu(x), {0, 0.5, 2});
  expect_near(silu(x), {-0.2689414, 0.3112297, 1.761594});
  expect_near(gelu(x), {-0.1586553, 0.3457312, 1.954500});
  expect_near(gelu(x, GeluForm::kTanh), {-0.1588080, 0.3457140, 1.954598});
  expect_near(gelu(tensor_of({-10}, f64)), {-7.619853e-23});
  for (const GeluForm form : {GeluForm::kExact, GeluForm::kTanh}) {
    expect(gelu(floats({kInf, 0x1p127, -0x1p127, -0.0, NAN}), form), {kInf, 0x1p127, -0.0, -0.0, NAN});
  }
  const Tensor y = floats({1001, 1002, 1003});
  expect_near(softmax(y), {0.09003057, 0.2447285, 0.6652410});
  expect_near(log_softmax(y), {-2.407606, -1.407606, -0.4076060});
  expect(softmax(floats({0, -kInf, 0})), {0.5, 0, 0.5});
  expect_near(layer_norm(y, {3}), {-1.224736, 0, 1.224736});
  expect(layer_norm(floats({1, 7}), floats({2, 3}), floats({10, 20}), 7), {8.5, 22.25});
  expect_near(rms_norm(floats({1, 7}), floats({2, 3})), {0.4, 4.2});
}

// The known answers that the algorithm's authors publish with Random123.
TEST(Values, PhiloxGivesItsKnownAnswers) {
  using Words = std::array<std::uint32_t, 4>;
  EXPECT_EQ(philox(0, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox(~0ULL, ~0ULL, ~0ULL), (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

std::string printed(const Tensor& x) {
  std::ostringstream text;
  text << x;
  return text.str();
}

TEST(Printing, ShowsTheElementsTheDTypeAndTheShape) {
  EXPECT_EQ(printed(tensor({std::numbers::pi}, {})), "tensor(3.14159, dtype=f64, shape=())");
  EXPECT_EQ(printed(tensor({true, false})), "tensor([ true, false], dtype=boolean, shape=(2))");
  EXPECT_EQ(printed(tensor({kLowest})), "tensor([-9223372036854775808], dtype=i64, shape=(1))");
  EXPECT_EQ(printed(zeros({2, 0})), "tensor([], dtype=f32, shape=(2, 0))");
  EXPECT_EQ(printed(tensor_of({1.5, -0.0, NAN, kInf}, {2, 2}, f16)),
            "tensor([[1.5,  -0],\n"
            "        [nan, inf]], dtype=f16, shape=(2, 2))");
  EXPECT_EQ(printed(tensor_of({65, 66}, {2, 1, 1}, i8)),
            "tensor([[[65]],\n\n        [[66]]], dtype=i8, shape=(2, 1, 1))");
}

TEST(Printing, WrapsLongRowsAndAbridgesLargeTensors) {
  EXPECT_EQ(printed(tensor(std::vector<int>(8, 10000000))),
            "tensor([10000000, 10000000, 10000000, 10000000, 10000000, 10000000, 10000000,\n"
            "        10000000], dtype=i32, shape=(8))");
  EXPECT_EQ(printed(reshape(arange(2000), {2, 1000})),
            "tensor([[   0,    1,    2, ...,  997,  998,  999],\n"
            "        [1000, 1001, 1002, ..., 1997, 1998, 1999]], dtype=i64, shape=(2, 1000))");
}

}  // namespace
}  // namespace sinter
