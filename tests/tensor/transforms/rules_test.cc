// Each op's derivative on the device, in both directions, against finite differences in f64.
#include <set>

#include "tensor/record.h"
#include "tests/tensor/transforms/cases.h"

namespace sinter::test {
namespace {

// A central difference with a step of 2^-20 has about ten digits.
double tolerance() { return widest_float() == f64 ? 1e-8 : 1e-4; }

// The gradient of `sum(function * weights)` by one input, an element at a time.
Values differences(const Case& c, const List& point, std::size_t input) {
  const auto weighted = [&](const List& x) {
    const Tensor y = c.function(x);
    return sum(y * noise_like(y, 2));
  };
  Values gradient;
  List direction;
  for (const Tensor& x : point) direction.push_back(zeros_like(x));
  for (std::int64_t k = 0; k < point[input].size(); ++k) {
    Values unit(point[input].size());
    unit[k] = 1;
    direction[input] = tensor_of(unit, point[input].shape(), f64, kHost);
    gradient.push_back(difference(weighted, point, direction)[0]);
  }
  return gradient;
}

class Rule : public testing::TestWithParam<Case> {};

TEST_P(Rule, MatchesFiniteDifferencesInBothDirections) {
  const Case& c = GetParam();
  const List exact = c.point(1);
  const List point = c.point(1, widest_float(), default_device());
  const List direction = noise_like(point, 3);
  const Tensor tangent = jvp(c.function, point, direction).second;
  const Tensor cotangent = noise_like(tangent, 2);
  const List gradient = vjp(c.function, point).second(cotangent);
  List all = gradient;
  all.push_back(tangent);
  eval(all);

  EXPECT_TRUE(are_near(values_of(tangent), difference(c.function, exact, noise_like(exact, 3)), tolerance()));
  for (std::size_t i = 0; i < point.size(); ++i) {
    EXPECT_EQ(gradient[i].shape(), point[i].shape());
    EXPECT_TRUE(are_near(values_of(gradient[i]), differences(c, exact, i), tolerance())) << "input " << i;
  }
  EXPECT_TRUE(are_near({dot({cotangent}, {tangent}, values_of)}, {dot(gradient, direction, values_of)},
                       widest_float() == f64 ? 1e-13 : 1e-4));
}

INSTANTIATE_TEST_SUITE_P(Ops, Rule, testing::ValuesIn(cases()), testing::PrintToStringParamName());

TEST(Rules, EveryPrimitiveFromFloatsToFloatsIsInACase) {
  std::set<Op> used;
  for (const Case& c : cases()) {
    const Tensor result = c.function(c.point(1));
    for (const Node& node : snapshot(std::span(&result, 1)).graph.nodes) {
      if (is_floating(node.dtype)) used.insert(node.op);
    }
  }
  for (const Op op : kAllOps) {
    const OpInfo& row = info(op);
    // Named ops are differentiated through their decompositions, which the tests of extensions check.
    if (row.op_class == OpClass::kSource || row.op_class == OpClass::kNamed || !contains(row.dtypes, f64)) continue;
    if (row.result == ResultRule::kBool || op == Op::kArgMax || op == Op::kArgMin) continue;
    EXPECT_TRUE(used.contains(op)) << "no case checks the derivative of " << row.name;
  }
}

Values slope(const std::function<Tensor(const Tensor&)>& function, const Values& at) {
  return values_of(grad([&](const Tensor& x) { return sum(function(x)); })(tensor_of(at, f32)));
}

TEST(Rules, TiesAndSingularPointsFollowPyTorch) {
  EXPECT_EQ(slope([](const Tensor& x) { return max(x); }, {5, 5, 1}), (Values{0.5, 0.5, 0}));
  EXPECT_EQ(slope([](const Tensor& x) { return maximum(x, 1); }, {0, 1, 2}), (Values{0, 0.5, 1}));
  EXPECT_EQ(slope([](const Tensor& x) { return relu(x); }, {-1, 0, 1}), (Values{0, 0, 1}));
  EXPECT_EQ(slope([](const Tensor& x) { return abs(x); }, {-1, 0, 1}), (Values{-1, 0, 1}));
  EXPECT_EQ(slope([](const Tensor& x) { return clip(x, 0, 1); }, {-1, 0, 1, 2}), (Values{0, 1, 1, 0}));
  EXPECT_EQ(slope([](const Tensor& x) { return max_pool1d(reshape(x, {1, 4}), 2); }, {3, 3, 1, 2}),
            (Values{1, 0, 0, 1}));
  EXPECT_EQ(slope([](const Tensor& x) { return prod(x); }, {2, 0, 3}), (Values{0, 6, 0}));
  EXPECT_EQ(slope([](const Tensor& x) { return pow(x, 0) + pow(x, 2); }, {0, 1}), (Values{0, 2}));
  EXPECT_EQ(slope([](const Tensor& x) { return std(x); }, {2, 2}), (Values{0, 0}));
  EXPECT_EQ(slope([](const Tensor& x) { return elu(x); }, {200, 1}), (Values{1, 1}));
  EXPECT_TRUE(are_near(slope([](const Tensor& p) { return pow(tensor({0.F, 3.F}), p); }, {2, 2}), {0, 9.88751}, 1e-6));
}

TEST(Rules, HoldWhereTheSquareOfAnOperandIsOutOfRange) {
  for (const long double x : {1e20L, 1e-25L}) {
    const auto angle = [&](const Tensor& y) { return atan2(y, x); };
    EXPECT_TRUE(are_near({slope(angle, {x})[0] * x}, {0.5}, 1e-6)) << x;
  }
  EXPECT_TRUE(are_near({slope([](const Tensor& x) { return asinh(x); }, {1e20})[0] * 1e20}, {1}, 1e-6));
  EXPECT_TRUE(are_near({slope([](const Tensor& x) { return acosh(x); }, {1e20})[0] * 1e20}, {1}, 1e-6));
}

TEST(Rules, TheTangentOfAMaximumFitsAHalfHoweverManyTie) {
  const Tensor x = zeros({100, 100}, f16);
  EXPECT_EQ(jvp([](const Tensor& y) { return max(y); }, x, x + 10).second.item<double>(), 10);
}

TEST(Rules, ABiasThatHidesAWholeRowHasTheSecondDerivativesOfAMask) {
  const Tensor x = random_tensor({2, 3}, f32, 1);
  const Tensor visible = tensor({false, false, true, true}, {2, 2});
  const auto curvature = [&](const Tensor& mask) {
    const auto loss = [&](const Tensor& y) { return sum(scaled_dot_product_attention(y, y, y, {.attn_mask = mask})); };
    return values_of(grad([&](const Tensor& y) { return jvp(loss, y, ones_like(y)).second; })(x));
  };
  EXPECT_TRUE(are_near(curvature(log(astype(visible, f32))), curvature(visible), 1e-6));
}

TEST(Rules, HalfPrecisionGradientsKeepTheirDTypeAndAreCloseToThoseInF32) {
  const auto loss = [](const List& p) {
    const Tensor hidden = gelu(layer_norm(linear(p[0], p[1]), p[2]));
    return cross_entropy(astype(hidden, f32), tensor_of({3, 0, 7, 1}, i64));
  };
  for (const DType dtype : {f16, bf16}) {
    const List narrow = {random_tensor({4, 16}, dtype, 1), random_tensor({8, 16}, dtype, 2),
                         random_tensor({8}, dtype, 3)};
    const List expected = grad(loss)(List{astype(narrow[0], f32), astype(narrow[1], f32), astype(narrow[2], f32)});
    const List actual = grad(loss)(narrow);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(actual[i].dtype(), dtype);
      EXPECT_TRUE(are_near(values_of(actual[i]), interpreted(expected[i]), dtype == f16 ? 0x1p-10 : 0x1p-7));
    }
  }
}

}  // namespace
}  // namespace sinter::test
