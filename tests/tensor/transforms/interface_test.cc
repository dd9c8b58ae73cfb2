// What the transforms take and give, and how they refuse the rest.
#include <functional>
#include <map>
#include <string>

#include "tests/runtime/throws.h"
#include "tests/tensor/transforms/cases.h"

namespace {

struct Affine {
  sinter::Tensor weight;
  std::optional<sinter::Tensor> bias;
  int power = 1;
};

}  // namespace

template <>
struct sinter::TreeTraits<Affine> {
  static auto members(auto& self) { return std::tie(self.weight, self.bias, self.power); }
};

namespace sinter::test {
namespace {

Tensor floats(const Values& values) { return tensor_of(values, f32); }
Tensor squares(const Tensor& x) { return sum(x * x); }
Tensor sine(const Tensor& x) { return sin(x); }

TEST(Grad, TakesAStructAndGivesAuxiliaryOutputs) {
  const auto loss = [](const Affine& model, const Tensor& x) {
    const Tensor y = pow((model.weight * x) + model.bias.value_or(zeros({})), model.power);
    return std::pair(sum(y), std::map<std::string, Tensor>{{"y", y}, {"best", argmax(y)}});
  };
  const auto [result, gradient] = value_and_grad(loss)(Affine{floats({1, 2}), floats({1}), 2}, floats({3, 4}));
  EXPECT_EQ(result.first.item<float>(), 97);
  EXPECT_EQ(values_of(result.second.at("y")), (Values{16, 81}));
  EXPECT_EQ(result.second.at("best").item<int>(), 1);
  EXPECT_EQ(values_of(gradient.weight), (Values{24, 72}));
  EXPECT_EQ(values_of(gradient.bias.value_or(Tensor())), (Values{26}));
  EXPECT_EQ(gradient.power, 2);
}

TEST(Grad, IsByTheChosenArgumentsAndZeroForThoseUnused) {
  const auto f = [](const Tensor& a, const char* /*name*/, const Tensor& b, const Tensor& /*unused*/) {
    return sum(a * a * b);
  };
  const auto [by_b, by_a, by_unused] = grad<2, 0, 3>(f)(floats({3}), "x", floats({5}), floats({1, 1}));
  EXPECT_EQ(values_of(by_a), Values{30});
  EXPECT_EQ(values_of(by_b), Values{9});
  EXPECT_EQ(values_of(by_unused), (Values{0, 0}));
}

TEST(Grad, TellsApartTheSameTensorAsTwoArgumentsAndAsACapture) {
  const Tensor x = floats({3});
  const List both = grad([&](const List& p) { return sum(p[0] * p[1] * p[1] * x); })(List{x, x});
  EXPECT_EQ(values_of(concat(both)), (Values{27, 54}));
  // The inner derivative is 1 whatever the outer argument is.
  const auto outer = [](const Tensor& a) { return sum(a * grad([&](const Tensor& b) { return sum(a + b); })(a)); };
  EXPECT_EQ(values_of(grad(outer)(x)), Values{1});
}

TEST(Grad, PassesUndefinedAndEmptyTensors) {
  const List gradient =
      grad([](const List& p) { return sum(concat({p[1], p[2]})); })(List{{}, zeros({0}), floats({2})});
  EXPECT_FALSE(gradient[0].defined());
  EXPECT_EQ(gradient[1].shape(), Shape{0});
  EXPECT_EQ(values_of(gradient[2]), Values{1});
}

TEST(Grad, RefusesIntegersAndResultsThatAreNoScalars) {
  EXPECT_THAT([] { grad(squares)(arange(3)); }, throws(ErrorCode::kDTypeMismatch, "grad: input tensor 0 is i64"));
  EXPECT_THAT([] { grad(sine)(ones({3})); }, throws(ErrorCode::kShapeMismatch, "must be a scalar"));
  EXPECT_THAT([] { grad(sine)(ones({3})); }, throws(ErrorCode::kShapeMismatch, "interface_test.cc"));
  EXPECT_THAT([] { grad([](const Tensor& x) { return argmax(x); })(ones({3})); },
              throws(ErrorCode::kDTypeMismatch, "floating"));
  EXPECT_THAT([] { grad([](const Tensor&) { return Tensor(); })(ones({3})); },
              throws(ErrorCode::kInvalidArgument, "undefined"));
}

TEST(Grad, RefusesToReadOrReuseAStandIn) {
  Tensor kept;
  const auto keeping = [&](const Tensor& x) { return squares(kept = x); };
  EXPECT_EQ(values_of(grad(keeping)(floats({2}))), Values{4});
  EXPECT_THAT([&] { values_of(kept); }, throws(ErrorCode::kTracedValue));
  EXPECT_THAT([&] { grad([&](const Tensor& x) { return sum(x * kept); })(floats({2})); },
              throws(ErrorCode::kTracedValue));
  EXPECT_THAT([&] { compile([&](const Tensor& x) { return x * kept; })(floats({2})); },
              throws(ErrorCode::kTracedValue));
  EXPECT_THAT([] { grad([](const Tensor& x) { return x * x.item<float>(); })(floats({2})); },
              throws(ErrorCode::kTracedValue));
  EXPECT_EQ(values_of(grad(squares)(floats({5}))), Values{10});
}

TEST(Transforms, ComposeWithCompileInEitherOrder) {
  int traces = 0;
  const auto cubes = compile([&](const Tensor& x) {
    ++traces;
    return sum(x * x * x);
  });
  const auto slopes = compile(vmap(grad(cubes)));
  EXPECT_EQ(values_of(slopes(floats({1, 2}))), (Values{3, 12}));
  EXPECT_EQ(values_of(slopes(floats({3, 4}))), (Values{27, 48}));
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(values_of(grad(grad(grad(cubes)))(floats({7}))), Values{6});
}

TEST(Vjp, ThePullbackServesManyCotangentsAndChecksEach) {
  const auto f = [](const Tensor& a, const Tensor& b) { return List{a * b, a + b, argmax(a)}; };
  const auto pullback = vjp(f, std::tuple(floats({2}), floats({3}))).second;
  EXPECT_EQ(values_of(std::get<0>(pullback({floats({1}), {}, {}}))), Values{3});
  EXPECT_EQ(values_of(std::get<1>(pullback({floats({1}), floats({10}), {}}))), Values{12});
  EXPECT_THAT([&] { pullback({floats({1})}); }, throws(ErrorCode::kInvalidArgument, "1 tensors in the cotangent"));
  EXPECT_THAT([&] { pullback({floats({1, 2}), {}, {}}); },
              throws(ErrorCode::kShapeMismatch, "tensor 0 of the cotangent"));
  EXPECT_THAT([&] { pullback({{}, ones({1}, f16), {}}); }, throws(ErrorCode::kDTypeMismatch, "f16"));
}

TEST(Taylor, ChecksItsCountAndItsDirection) {
  const Tensor x = floats({1});
  EXPECT_EQ(taylor(sine, x, x, 1).size(), 1);
  EXPECT_THAT([&] { taylor(sine, x, x, 0); }, throws(ErrorCode::kInvalidArgument, "from 1 to 32"));
  EXPECT_THAT([&] { jvp(sine, x, ones({2})); }, throws(ErrorCode::kShapeMismatch, "the direction"));
  const auto weight = [](const Affine& a) { return a.weight; };
  EXPECT_THAT([&] { jvp(weight, Affine{x, {}, 1}, Affine{x, {}, 2}); },
              throws(ErrorCode::kInvalidArgument, "plain value"));
}

TEST(StopGradient, HoldsInEveryModeAndOrder) {
  const auto f = [](const Tensor& x) { return sum(x * x * stop_gradient(x)); };
  const Tensor x = floats({3});
  EXPECT_EQ(values_of(grad(f)(x)), Values{18});
  EXPECT_EQ(values_of(grad(grad(f))(x)), Values{6});
  EXPECT_EQ(values_of(stack(taylor(f, x, floats({1}), 4))), (Values{27, 18, 3, 0}));
  EXPECT_EQ(values_of(grad([&](const Tensor& all) { return sum(vmap(f)(all)); })(floats({1, 2}))), (Values{2, 8}));
}

TEST(CustomVjp, TakesThePlaceOfTheDerivativeInEveryMode) {
  const auto rounded = custom_vjp(
      [](const Tensor& x, const Tensor& n) { return round(x) * n; },
      [](const Tensor& x, const Tensor& n, const Tensor&, const Tensor& t) { return std::tuple(t * x * n, Tensor()); });
  const auto f = [&](const Tensor& x) { return sum(rounded(x, full({}, 2))); };
  const Tensor x = floats({1.25});
  EXPECT_EQ(values_of(f(x)), Values{2});
  EXPECT_EQ(values_of(grad(f)(x)), Values{2.5});
  EXPECT_EQ(values_of(jvp(f, x, floats({2})).second), Values{5});
  EXPECT_EQ(values_of(grad(grad(f))(x)), Values{2});
}

// Its forward function has no derivative of its own.
Tensor own_exp(const Tensor& x) {
  return custom_vjp([](const Tensor& y) { return exp(stop_gradient(y)); },
                    [](const Tensor& y, const Tensor&, const Tensor& t) { return t * own_exp(y); })(x);
}

TEST(CustomVjp, MayCallItselfInItsRule) {
  EXPECT_EQ(values_of(grad(grad(grad(own_exp)))(floats({0}))), Values{1});
  EXPECT_TRUE(are_near(values_of(concat(taylor(own_exp, floats({0}), floats({1}), 4))), {1, 1, 0.5, 1.0L / 6}, 1e-7));
}

TEST(CustomVjp, ThatClipsItsCotangentServesOnlyABackwardPass) {
  const auto clipped = custom_vjp([](const Tensor& x) { return x; },
                                  [](const Tensor&, const Tensor&, const Tensor& t) { return clip(t, -1, 1); });
  EXPECT_EQ(values_of(vjp(clipped, floats({2})).second(floats({5}))), Values{1});
  EXPECT_THAT([&] { jvp(clipped, floats({2}), floats({5})); },
              throws(ErrorCode::kUnsupported, "linear in its cotangent"));
}

// The tangent at 2, along 5, by a rule that takes the point and the cotangent.
Values tangent_by(const std::function<Tensor(Tensor, Tensor)>& rule) {
  const auto ruled = custom_vjp(sine, [&](const Tensor& x, const Tensor&, const Tensor& t) { return rule(x, t); });
  return values_of(jvp(ruled, floats({2}), floats({5})).second);
}

TEST(CustomVjp, IsNotTransposedIfItOnlyLooksLinear) {
  using In = const Tensor&;
  const auto is_refused = [](const std::function<Tensor(Tensor, Tensor)>& rule, const std::string& fault) {
    EXPECT_THAT([&] { tangent_by(rule); }, throws(ErrorCode::kUnsupported, fault));
  };
  is_refused([](In x, In t) { return stop_gradient(t * x); }, "applies stop_gradient to it");
  is_refused([](In x, In) { return cos(x); }, "returns a tensor that does not depend on it");
  is_refused([](In x, In t) { return t + x; }, "gives add a term that does not depend on it");
  is_refused([](In x, In t) { return where(x > 0, t, 1); }, "gives where a term");
  is_refused([](In, In t) { return checkpoint(sine)(t); }, "applies sin to it");
}

TEST(CustomVjp, IsTransposedThroughZerosAndLinearRegions) {
  using In = const Tensor&;
  const Tensor stored_zero = floats({0});
  EXPECT_EQ(tangent_by([](In x, In t) { return where(x > 0, t * stop_gradient(x), 0); }), Values{10});
  EXPECT_EQ(tangent_by([&](In, In t) { return t + stored_zero; }), Values{5});
  EXPECT_EQ(tangent_by([](In x, In) { return zeros_like(x); }), Values{0});
  EXPECT_EQ(tangent_by([](In x, In t) { return checkpoint([](In a, In b) { return a * a * b; })(x, t); }), Values{20});
}

TEST(CustomVjp, RefusesARuleOfTheWrongShape) {
  const auto wrong = custom_vjp(squares, [](const Tensor&, const Tensor&, const Tensor& t) { return t; });
  EXPECT_THAT([&] { grad(wrong)(ones({3})); }, throws(ErrorCode::kShapeMismatch, "what backward returns"));
}

TEST(Checkpoint, RepeatsItsRandomDrawsAndKeepsLessInMemory) {
  const auto noisy = checkpoint([](const Tensor& x) { return dropout(x, 0.5); });
  const auto [value, gradient] = value_and_grad([&](const Tensor& x) {
    const Tensor y = noisy(x);
    return std::pair(sum(y), y);
  })(ones({64}));
  EXPECT_EQ(values_of(gradient), values_of(value.second));

  const Tensor weight = random_tensor({32, 32}, f32, 1, -0.2, 0.2);
  const auto block = [&](Tensor x) {
    for (int layer = 0; layer < 6; ++layer) x = tanh(matmul(x, weight));
    return x;
  };
  const Tensor input = random_tensor({4096, 32}, f32, 2);
  const auto peak_of = [&](const auto& each) {
    const Tensor slope = grad([&](Tensor x) {
      for (int i = 0; i < 6; ++i) x = each(x);
      return sum(x);
    })(input);
    reset_peak_bytes();
    const std::int64_t before = stats().live_bytes;
    eval(slope).wait();
    return stats().peak_bytes - before;
  };
  EXPECT_LT(2 * peak_of(checkpoint(block)), peak_of(block));
}

TEST(Grad, NamesTheUsersOpWhereAnIndexIsOutOfRange) {
  const auto error_of = [](const std::function<Tensor(const Tensor&)>& pick) {
    return [pick] { values_of(grad([&](const Tensor& table) { return sum(pick(table)); })(ones({3, 2}))); };
  };
  EXPECT_THAT(error_of([](const Tensor& table) { return embedding(tensor({7}), table); }),
              throws(ErrorCode::kIndexOutOfRange, "embedding: "));
  EXPECT_THAT(error_of([](const Tensor& table) { return take(table, tensor({7}), 0); }),
              throws(ErrorCode::kIndexOutOfRange, "take: "));
}

TEST(Vmap, RefusesToPassTheGreatestRank) {
  Shape deepest;
  deepest.resize(kMaxRank, 1);
  EXPECT_THAT([&] { vmap([&](const Tensor& x) { return reshape(x, deepest); })(ones({2})); },
              throws(ErrorCode::kInvalidArgument, "over 32 axes"));
}

TEST(Vmap, NestsAndPutsTheMembersWhereItIsAsked) {
  const auto product = [](const Tensor& a, const Tensor& b) { return a * b; };
  const auto row = vmap(product, {.in_axes = {std::nullopt, 0}});
  const Tensor table = vmap(row, {.in_axes = {0, std::nullopt}, .out_axis = -1})(floats({1, 2}), floats({1, 10, 100}));
  EXPECT_EQ(table.shape(), (Shape{3, 2}));
  EXPECT_EQ(values_of(table), (Values{1, 2, 10, 20, 100, 200}));
  EXPECT_EQ(values_of(vmap([](const Tensor& x) { return top_k(x, 1); })(table).values), (Values{2, 20, 200}));
  EXPECT_EQ(vmap(squares)(zeros({0, 4})).shape(), Shape{0});
  EXPECT_EQ(values_of(vmap([](const Tensor&) { return ones({}); })(zeros({2}))), (Values{1, 1}));
}

TEST(Vmap, DrawsForEachMemberUnlessThereIsAKey) {
  random::seed(5);
  const Values batched = values_of(vmap(vmap([](const Tensor&) { return random::normal({4}); }))(zeros({2, 3})));
  random::seed(5);
  EXPECT_EQ(batched, values_of(random::normal({2, 3, 4})));
  const Values keyed = values_of(vmap([](const Tensor&) { return random::uniform({}, random::key(1)); })(zeros({2})));
  EXPECT_EQ(keyed[0], keyed[1]);
}

TEST(Vmap, ChecksEachMembersIndicesAgainstItsOwnExtent) {
  const auto pick = vmap([](const Tensor& x, const Tensor& i) { return take(x, i); });
  const Tensor rows = tensor_of({1, 2, 3, 4}, {2, 2}, f32);
  EXPECT_EQ(values_of(pick(rows, tensor_of({-1, 0}, i64))), (Values{2, 3}));
  EXPECT_THAT([&] { values_of(pick(rows, tensor_of({2, 0}, i64))); }, throws(ErrorCode::kIndexOutOfRange));
}

TEST(Vmap, RefusesArgumentsThatDisagree) {
  const auto plus = [](const Tensor& a, const Tensor& b) { return a + b; };
  EXPECT_THAT([&] { vmap(plus)(ones({2}), ones({3})); }, throws(ErrorCode::kShapeMismatch, "has 3 members"));
  EXPECT_THAT([&] { vmap(plus)(ones({2}), ones({})); }, throws(ErrorCode::kInvalidArgument, "argument 1"));
  EXPECT_THAT([&] { vmap(plus, {.in_axes = {0}})(ones({2}), ones({2})); },
              throws(ErrorCode::kInvalidArgument, "in_axes"));
  EXPECT_THAT([&] { vmap(sine, {.out_axis = 1})(ones({2})); }, throws(ErrorCode::kInvalidArgument, "a result"));
  EXPECT_THAT([&] { vmap(sine, {.in_axes = {std::nullopt}})(ones({2})); },
              throws(ErrorCode::kInvalidArgument, "is batched"));
}

TEST(SparseDerivatives, RefuseWhatTheyWereNotMadeFor) {
  EXPECT_THAT([] { sparse_jacobian(sine, arange(3)); }, throws(ErrorCode::kDTypeMismatch, "sparse_jacobian"));
  EXPECT_THAT([] { sparse_hessian(sine, ones({3})); }, throws(ErrorCode::kShapeMismatch, "scalar"));
  const SparseDerivative jacobian = sparse_jacobian(sine, ones({3}));
  EXPECT_THAT([&] { jacobian(ones({4})); }, throws(ErrorCode::kShapeMismatch, "traced with"));
  EXPECT_THAT([&] { jacobian(ones({3}), ones({1})); }, throws(ErrorCode::kInvalidArgument, "2 tensors"));
}

TEST(Optimizers, ThatRefuseAStepChangeNothing) {
  List parameters = {floats({1, 2}), floats({3})};
  AdamWState state = adamw_state(parameters);
  const List gradients = {floats({1, 1}), floats({1})};
  EXPECT_THAT([&] { adamw_step(parameters, {gradients[0], gradients[0]}, state, 0.1); },
              throws(ErrorCode::kShapeMismatch, "tensor 1"));
  EXPECT_THAT([&] { adamw_step(parameters, gradients, state, -1); },
              throws(ErrorCode::kInvalidArgument, "learning rate"));
  EXPECT_THAT([&] { adamw_step(parameters, gradients, state, 1, {.beta2 = 1}); },
              throws(ErrorCode::kInvalidArgument, "beta2"));
  EXPECT_THAT([&] { sgd_step(parameters, gradients, 1, {.momentum = 0.9}); },
              throws(ErrorCode::kInvalidArgument, "sgd_state"));
  AdamWState empty;
  EXPECT_THAT([&] { adamw_step(parameters, gradients, empty, 1); }, throws(ErrorCode::kInvalidArgument, "adamw_state"));
  EXPECT_EQ(values_of(concat(parameters)), (Values{1, 2, 3}));
  EXPECT_EQ(state.steps.item<int>(), 0);
  sgd_step(parameters, {{}, gradients[1]}, 0.5);
  EXPECT_EQ(values_of(concat(parameters)), (Values{1, 2, 2.5}));
}

TEST(CrossEntropy, RefusesTargetsThatAreNoClasses) {
  for (const long double target : {3.0L, -1.0L}) {
    EXPECT_THAT([&] { values_of(cross_entropy(ones({2, 3}), tensor_of({0, target}, i32))); },
                throws(ErrorCode::kIndexOutOfRange));
  }
  EXPECT_THAT([] { cross_entropy(ones({2, 4, 3}), zeros({2, 4}, i64)); },
              throws(ErrorCode::kShapeMismatch, "along axis 1"));
  EXPECT_THAT([] { cross_entropy(ones({2, 3}, i32), zeros({2}, i64)); }, throws(ErrorCode::kDTypeMismatch));
}

}  // namespace
}  // namespace sinter::test
