// Small functions that between them use every differentiable op, and what the tests of the transforms do with them.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/support/reference.h"

namespace sinter::test {

using List = std::vector<Tensor>;
using Function = std::function<Tensor(const List&)>;

inline constexpr Device kHost{};

struct Case {
  struct Input {
    Shape shape;
    double low = -2;
    double high = 2;
  };

  /// Random inputs in their ranges. One seed gives the same f32 values in any dtype and on any device.
  [[nodiscard]] List point(std::uint64_t seed, DType dtype = f64, Device device = kHost) const;
  /// The function, reduced to a scalar with unequal weights, and bent so that it has second derivatives.
  [[nodiscard]] Function scalar() const;

  friend std::ostream& operator<<(std::ostream& out, const Case& c) { return out << c.name; }

  std::string name;
  std::vector<Input> inputs;
  Function function;
};

const std::vector<Case>& cases();

/// Random f32 values in [-1, 1), in a tensor like `x`.
Tensor noise_like(const Tensor& x, std::uint64_t seed);
List noise_like(const List& xs, std::uint64_t seed);

/// The interpreter's central difference of `function` along `direction`.
Values difference(const Function& function, const List& point, const List& direction);

/// The sum of the products of all the elements, which `read` gives.
long double dot(const List& a, const List& b, Values (*read)(const Tensor&));

/// Whether each number is within `tolerance` times one more than the greatest expected magnitude.
testing::AssertionResult are_near(const Values& actual, const Values& expected, double tolerance);

/// How many kernels it takes to evaluate the results. It fails the test unless they match the interpreter.
std::int64_t kernels_for(const List& results);

/// f64 if the default device has it, and otherwise f32.
DType widest_float();

}  // namespace sinter::test
