// The accuracy of the math functions, against the C library in long double. Prints the worst error of each.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/creation.h"
#include "sinter/device.h"
#include "sinter/elementwise.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

using Exact = long double;

constexpr double kF32Ulps = 4;
constexpr double kF64Relative = 1e-14;
// Points in each of a sweep's kinds. The references take most of the test's time.
constexpr int kPoints = 1 << 15;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

const Target& target() { return properties(default_device()).target; }

// NumPy's definitions, which round in the operands' type.
template <typename T>
Exact numpy_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

template <typename T>
Exact numpy_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  T quotient = (a - rest) / b;
  if (std::isinf(quotient)) return Exact{a} / b;  // Unrounded, to tell a bare overflow from a gross one.
  if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
  if (quotient == 0) return std::copysign(T{0}, a / b);
  const T below = std::floor(quotient);
  return quotient - below > T{0.5} ? below + 1 : below;
}

Exact exact_logaddexp(Exact a, Exact b) {
  if (a == b) return a + std::numbers::ln2_v<Exact>;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// What sets a function apart from the rest in how it is tested.
enum class Kind : std::uint8_t { kUnary, kBinary, kPeriodic, kPower, kRemainder, kFloorDivide, kLogaddexp };

template <typename T>
struct Function {
  std::string name;
  Tensor (*compute)(const Tensor&, const Tensor&);
  Exact (*exact)(Exact, Exact);
  Kind kind;
  // Where it changes most. The sweep also covers every exponent.
  double low;
  double high;
};

// The largest angle for which docs/math.md promises accuracy.
template <typename T>
double largest_angle() {
  const bool unfused = target().kind == DeviceKind::kVulkan || target().architecture == "x86-64-v2";
  if (std::is_same_v<T, float>) return unfused ? 1e5 : 1e6;
  return unfused ? 1e8 : 1e12;
}

#define UNARY(name, reference, kind, low, high)                                                                    \
  Function<T> {                                                                                                    \
    #name, [](const Tensor& x, const Tensor&) { return name(x); }, [](Exact x, Exact) { return reference; }, kind, \
        low, high                                                                                                  \
  }
#define BINARY(name, reference, kind, low, high)                                                                    \
  Function<T> {                                                                                                     \
    #name, [](const Tensor& x, const Tensor& y) { return name(x, y); }, [](Exact x, Exact y) { return reference; }, \
        kind, low, high                                                                                             \
  }
#define LIBM(name, low, high) UNARY(name, std::name(x), Kind::kUnary, low, high)
#define PERIODIC(name) UNARY(name, std::name(x), Kind::kPeriodic, -10, 10)

// A little past where exp overflows, and where it rounds to zero.
template <typename T>
constexpr double kExpReach = std::is_same_v<T, float> ? 106 : 750;

template <typename T>
std::vector<Function<T>> functions() {
  constexpr double kReach = kExpReach<T>;
  return {
      BINARY(divide, x / y, Kind::kBinary, -100, 100),
      BINARY(floor_divide, numpy_floor_divide<T>(x, y), Kind::kFloorDivide, -100, 100),
      BINARY(remainder, numpy_remainder<T>(x, y), Kind::kRemainder, -100, 100),
      LIBM(sqrt, 0, 4),
      UNARY(rsqrt, 1 / std::sqrt(x), Kind::kUnary, 0, 4),
      BINARY(hypot, std::hypot(x, y), Kind::kBinary, -4, 4),
      LIBM(exp, -kReach, kReach),
      LIBM(expm1, -kReach, kReach),
      UNARY(sigmoid, 1 / (1 + std::exp(-x)), Kind::kUnary, -kReach, 40),
      LIBM(log, 0, 4),
      LIBM(log1p, -1, 4),
      LIBM(log2, 0, 4),
      LIBM(log10, 0, 4),
      BINARY(logaddexp, exact_logaddexp(x, y), Kind::kLogaddexp, -kReach, 40),
      BINARY(pow, std::pow(x, y), Kind::kPower, 0, 4),
      LIBM(erf, -7, 7),
      LIBM(erfc, -7, std::sqrt(kReach)),
      PERIODIC(sin),
      PERIODIC(cos),
      PERIODIC(tan),
      LIBM(asin, -1, 1),
      LIBM(acos, -1, 1),
      LIBM(atan, -8, 8),
      BINARY(atan2, std::atan2(x, y), Kind::kBinary, -4, 4),
      LIBM(sinh, -kReach, kReach),
      LIBM(cosh, -kReach, kReach),
      LIBM(tanh, -20, 20),
      LIBM(asinh, -8, 8),
      LIBM(acosh, 1, 4),
      LIBM(atanh, -1, 1),
  };
}

// The operands at which one function is checked. A unary function ignores `y`.
template <typename T>
class Sweep {
 public:
  explicit Sweep(const Function<T>& function)
      : kind_(function.kind), seed_(function.name.begin(), function.name.end()) {
    add_special_values();
    for (int i = 0; i < kPoints; ++i) {
      add(std::lerp(function.low, function.high, (i + 0.5) / kPoints), uniform(function.low, function.high));
      add(any_float(), any_float());
      add(with_sign(std::exp2(uniform(-12, 4))), with_sign(std::exp2(uniform(-12, 4))));
      add(1 + with_sign(std::exp2(uniform(-Limits::digits, 0))), uniform(-2, 2));
      if (kind_ == Kind::kPeriodic) add_angles(i);
      if (kind_ == Kind::kPower) add_powers();
    }
  }

  std::vector<T> x;
  std::vector<T> y;

 private:
  using Limits = std::numeric_limits<T>;

  void add(Exact a, Exact b) {
    if (kind_ == Kind::kPeriodic && std::isfinite(a) && std::abs(a) > largest_angle_) return;
    if (flushes_ && (is_subnormal(a) || is_subnormal(b))) return;
    x.push_back(static_cast<T>(a));
    y.push_back(static_cast<T>(b));
  }

  void add_special_values() {
    std::vector<T> values = {0, 0.5, 1, 2, 2.5, 3, 1e10, Limits::infinity(), Limits::quiet_NaN()};
    values.insert(values.end(), {Limits::max(), Limits::min(), 3 * Limits::min(), Limits::denorm_min()});
    values.insert(values.end(), {1 + Limits::epsilon(), 1 - Limits::epsilon() / 2, 1 / Limits::epsilon() + 1});
    for (const T a : values) {
      for (const T b : values) {
        for (const int signs : {0, 1, 2, 3}) add((signs & 1) != 0 ? -a : a, (signs & 2) != 0 ? -b : b);
      }
    }
  }

  // Every multiple of pi/2 up to 1e5, and then multiples and plain angles up to the limit.
  void add_angles(int i) {
    constexpr Exact kQuarter = std::numbers::pi_v<Exact> / 2;
    add(2 * i * kQuarter, 0);
    add((2 * i + 1) * kQuarter, 0);
    add(std::round(uniform(0, largest_angle_) / kQuarter) * kQuarter, 0);
    add(uniform(-largest_angle_, largest_angle_), 0);
  }

  // Results of every size, where the logarithm's error counts most, and negative bases with whole exponents.
  void add_powers() {
    for (const T base : {static_cast<T>(uniform(0.5, 2)), std::abs(any_float())}) {
      add(base, uniform(-kExpReach<T>, kExpReach<T>) / std::log(base));
    }
    add(uniform(-4, 0), std::round(uniform(-60, 60)));
  }

  static bool is_subnormal(Exact value) { return std::fpclassify(static_cast<T>(value)) == FP_SUBNORMAL; }
  double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
  double with_sign(double value) { return random_() % 2 == 0 ? value : -value; }
  T any_float() {
    return std::bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(random_()));
  }

  Kind kind_;
  double largest_angle_ = largest_angle<T>();
  bool flushes_ = !target().preserves_subnormals;
  std::seed_seq seed_;
  std::mt19937_64 random_{seed_};
};

// The error in ULPs (f32) or relative (f64), or infinity for a wrong sign or special value.
template <typename T>
double error_of(T result, Exact exact, Kind kind, T x, T y, bool flushes) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(result)) return std::isnan(exact) && std::isnan(result) ? 0 : kInfinity;
  // The two terms of logaddexp may cancel, to zero or past it. It is measured against the larger of them then.
  const bool may_cancel = kind == Kind::kLogaddexp && std::isfinite(exact);
  if (!may_cancel && std::signbit(result) != std::signbit(exact)) return kInfinity;
  if (result == exact || (std::isinf(result) && result == static_cast<T>(exact))) return 0;

  const Exact term = may_cancel ? std::max(x, y) : 0;
  const Exact size = std::max({std::abs(exact), std::abs(term), std::abs(exact - term)});
  // A device that flushes may drop a subnormal result, or in logaddexp a subnormal term.
  if (flushes && (result == 0 || may_cancel) && std::abs(result - exact) <= Limits::min() * (1 + Limits::epsilon())) {
    return 0;
  }
  const bool must_be_exact = kind == Kind::kRemainder || (kind == Kind::kFloorDivide && size < 0x1p21);
  if (must_be_exact || (exact == 0 && !may_cancel) || std::isinf(exact)) return kInfinity;

  // Infinity stands for the number after the largest, and subnormal numbers are as far apart as the least normal ones.
  const Exact value = std::isinf(result) ? std::copysign(std::ldexp(1.0L, Limits::max_exponent), exact) : result;
  const Exact normal = std::clamp<Exact>(size, Limits::min(), Limits::max());
  const Exact unit = std::is_same_v<T, float> ? std::ldexp(Exact{Limits::epsilon()}, std::ilogb(normal)) : normal;
  return static_cast<double>(std::abs(value - exact) / unit);
}

template <typename T>
class MathTest : public testing::Test {
 protected:
  void SetUp() override {
    if (std::is_same_v<T, double> && !target().has_f64) GTEST_SKIP() << "The device has no f64.";
  }
};
using FloatTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(MathTest, FloatTypes);

TYPED_TEST(MathTest, EveryFunctionIsWithinItsBoundAndHasTheRightSpecialValues) {
  using T = TypeParam;
  constexpr bool kIsF32 = std::is_same_v<T, float>;
  const bool flushes = !target().preserves_subnormals;
  for (const Function<T>& function : functions<T>()) {
    const Sweep<T> sweep(function);
    const std::vector<T> results = function.compute(tensor(sweep.x), tensor(sweep.y)).template to_vector<T>();
    std::vector<double> errors(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const T x = sweep.x[i];
      const T y = sweep.y[i];
      errors[i] = error_of(results[i], function.exact(x, y), function.kind, x, y, flushes);
    }
    const auto worst = static_cast<std::size_t>(std::ranges::max_element(errors) - errors.begin());
    std::cout << "worst " << (kIsF32 ? "f32 ULP " : "f64 relative ") << function.name << ' ' << std::setprecision(3)
              << errors[worst] << '\n';
    EXPECT_LE(errors[worst], kIsF32 ? kF32Ulps : kF64Relative)
        << function.name << " of " << sweep.x[worst] << " (and " << sweep.y[worst] << ") gave " << results[worst]
        << ", not " << function.exact(sweep.x[worst], sweep.y[worst]);
  }
}

// The values of `f` at 1, 2, ... `count`.
template <typename T>
std::vector<T> tabulate(int count, auto f) {
  std::vector<T> values;
  for (int i = 1; i <= count; ++i) values.push_back(static_cast<T>(f(i)));
  return values;
}

template <typename T>
void expect_exactly(const Tensor& result, const std::vector<T>& expected) {
  EXPECT_EQ(result.to_vector<T>(), expected);
}

TYPED_TEST(MathTest, WholeQuotientsRootsAndPowersAreExact) {
  using T = TypeParam;
  const auto column = [](auto f) { return tabulate<T>(4000, f); };
  const auto a = column([](int i) { return i; });
  const auto b = column([](int i) { return i % 61 + 1; });
  const auto squares = column([](int i) { return i * i; });
  expect_exactly(divide(tensor(column([](int i) { return i * (i % 61 + 1); })), tensor(b)), a);
  expect_exactly(sqrt(tensor(squares)), a);
  expect_exactly(pow(tensor(a), tensor(column([](int) { return 2; }))), squares);
  expect_exactly(pow(tensor(squares), tensor(column([](int) { return 0.5; }))), a);
}

TYPED_TEST(MathTest, LogarithmsOfPowersOfTheBaseAreExact) {
  using T = TypeParam;
  const auto index = [](int i) { return i; };
  expect_exactly(log2(tensor(tabulate<T>(120, [](int i) { return std::exp2(i); }))), tabulate<T>(120, index));
  expect_exactly(log10(tensor(tabulate<T>(10, [](int i) { return std::pow(10, i); }))), tabulate<T>(10, index));
}

TYPED_TEST(MathTest, SaturatingFunctionsReachTheirLimitsAndNeverPassThem) {
  using T = TypeParam;
  const Tensor x = tensor(tabulate<T>(kPoints, [](int i) { return 50.0 * i / kPoints; }));
  for (const Tensor& y : {sigmoid(x), tanh(x), erf(x)}) {
    const std::vector<T> values = y.to_vector<T>();
    EXPECT_EQ(std::ranges::max(values), 1);
    EXPECT_EQ(values.back(), 1);
  }
}

TYPED_TEST(MathTest, AnglesTooLargeToReduceStillGiveAPointOnTheCircle) {
  using T = TypeParam;
  const double largest = std::log2(std::numeric_limits<T>::max());
  const Tensor x =
      tensor(tabulate<T>(kPoints, [&](int i) { return std::exp2(std::lerp(largest, 16, 1.0 * i / kPoints)); }));
  const std::vector<T> sines = sin(x).to_vector<T>();
  const std::vector<T> cosines = cos(x).to_vector<T>();
  const std::vector<T> tangents = tan(x).to_vector<T>();
  for (std::size_t i = 0; i < sines.size(); ++i) {
    ASSERT_LE(std::max(std::abs(sines[i]), std::abs(cosines[i])), 1) << i;
    ASSERT_NEAR(std::hypot(sines[i], cosines[i]), 1, 1e-5) << i;
    ASSERT_TRUE(std::isfinite(tangents[i])) << i;
  }
}

}  // namespace
}  // namespace sinter
