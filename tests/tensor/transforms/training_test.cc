// What a training step costs on the device: its kernels and its memory.
#include "tests/tensor/transforms/cases.h"

namespace sinter::test {
namespace {

// Enough rows to fill a large GPU would take the interpreter minutes. The values of such kernels are `fusion_test`'s.
constexpr std::int64_t kMostInterpreted = 1 << 19;

// The forward pass is computed first, and keeps what the backward pass needs.
std::int64_t backward_kernels(const Function& function, const List& point) {
  const auto [result, pullback] = vjp(function, point);
  eval(result);
  const List cotangents = pullback(noise_like(result, 1));
  if (result.size() <= kMostInterpreted) return kernels_for(cotangents);
  const std::int64_t before = stats().kernels_launched;
  eval(cotangents).wait();
  return stats().kernels_launched - before;
}

TEST(BackwardPasses, OfSoftmaxNormsAndCrossEntropyTakeAtMostTwoKernels) {
  for (const auto& [rows, length, dtype] : {std::tuple(2, 96, f32),
                                            {64, 7, bf16},
                                            {300, 64, f32},
                                            {1100, 64, bf16},
                                            {2000, 33, f32},
                                            {20000, 64, f32},
                                            {9001, 5, f32},
                                            {64, 8200, bf16}}) {
    SCOPED_TRACE(testing::Message() << rows << " by " << length);
    const Tensor x = random_tensor({rows, length}, dtype, 1);
    const Tensor weight = random_tensor({length}, dtype, 2);
    const Tensor target = random_tensor({rows}, i64, 3, 0, length);
    EXPECT_LE(backward_kernels([](const List& p) { return softmax(p[0]); }, {x}), 2);
    EXPECT_LE(backward_kernels([](const List& p) { return layer_norm(p[0], p[1], p[2]); }, {x, weight, weight}), 2);
    EXPECT_LE(backward_kernels([](const List& p) { return rms_norm(p[0], p[1]); }, {x, weight}), 2);
    EXPECT_LE(backward_kernels([&](const List& p) { return cross_entropy(p[0], target); }, {x}), 2);
  }
}

List many_tensors(std::uint64_t seed) {
  List all;
  for (std::int64_t i = 0; i < 24; ++i) all.push_back(random_tensor({8 * (i + 1), 8 + (8 * (i % 3))}, f32, seed + i));
  return all;
}

TEST(Optimizers, StepAllParametersInFewKernelsAndInPlace) {
  List parameters = many_tensors(0);
  const List gradients = many_tensors(100);
  AdamWState adamw = adamw_state(parameters);
  SgdState sgd = sgd_state(parameters);
  const auto run = [&](const std::function<void()>& step) {
    const auto finish = [&] {
      step();
      List all;
      for_each_tensor(std::tuple(parameters, adamw, sgd), [&](const Tensor& tensor) { all.push_back(tensor); });
      eval(all).wait();
    };
    finish();
    reset_peak_bytes();
    const Stats before = stats();
    finish();
    // A CPU's launch is a function call, so it packs none.
    EXPECT_LE(stats().kernels_launched - before.kernels_launched, default_device() == Device::cpu() ? 25 : 3);
    EXPECT_LT(stats().peak_bytes - before.live_bytes, 4096);
  };
  run([&] { adamw_step(parameters, gradients, adamw, 0.01); });
  run([&] { sgd_step(parameters, gradients, sgd, 0.01, {.momentum = 0.9}); });
}

TEST(Training, UpdatesInPlaceAfterABackwardPass) {
  const Tensor x = random_tensor({16, 256}, f32, 1);
  const auto loss = [&](const List& p) { return sum(square(linear(tanh(linear(x, p[0])), p[1]))); };
  const auto step = compile([&](List p, AdamWState state) {
    adamw_step(p, grad(loss)(p), state, 0.01);
    return std::pair(std::move(p), std::move(state));
  });
  List parameters = {random_tensor({256, 256}, f32, 2), random_tensor({256, 256}, f32, 3)};
  AdamWState state = adamw_state(parameters);
  std::int64_t before = 0;
  for (int i = 0; i < 2; ++i) {
    reset_peak_bytes();
    before = stats().live_bytes;
    std::tie(parameters, state) = step(std::exchange(parameters, {}), std::exchange(state, {}));
    eval(parameters).wait();
  }
  // The two gradients, and less than one more.
  EXPECT_LT(stats().peak_bytes - before, 3 * 256 * 256 * 4);
}

TEST(Training, LayersThatShareACausalMaskEachStoreNoScores) {
  const auto loss = [](const List& values) {
    Tensor x = values[0];
    for (const Tensor& value : values) x = x + scaled_dot_product_attention(x, x, value, {.is_causal = true});
    return sum(square(x));
  };
  const Explanation plan = explain(grad(loss)(List(6, random_tensor({4, 128, 32}, f32, 1))));
  EXPECT_EQ(std::ranges::count(plan.segments, "attention", &ExplainedSegment::provider), 6 * 4) << plan;
}

TEST(Training, AttentionStoresNoScoresWithDropoutOrAnyHeads) {
  constexpr std::int64_t kTokens = 1024;
  for (const auto& [key_size, value_size, dropout_p, dtype] : {std::tuple(32, 32, 0.25, f32),
                                                               {64, 64, 0.25, bf16},
                                                               {256, 256, 0.0, bf16},
                                                               {512, 32, 0.25, f32},
                                                               {320, 320, 0.25, bf16},
                                                               {96, 64, 0.0, f16}}) {
    const List point{random_tensor({1, kTokens, key_size}, dtype, 1),
                     random_tensor({1, kTokens, value_size}, dtype, 2)};
    const auto attend = [p = dropout_p](const List& x) {
      return scaled_dot_product_attention(x[0], x[0], x[1], {.dropout_p = p, .is_causal = true});
    };
    const auto expect_no_scores = [](const Explanation& plan) {
      for (const ExplainedSegment& segment : plan.segments) {
        for (const NodeId id : segment.outputs) EXPECT_LT(plan.graph[id].elements(), kTokens * kTokens) << plan;
      }
    };
    expect_no_scores(explain(grad([&](const List& x) { return sum(square(attend(x))); })(point)));
    if (key_size > 32) continue;
    const auto [result, pullback] = vjp(attend, point);
    eval(result);
    expect_no_scores(explain(pullback(result)));
  }
}

TEST(Training, ABackwardPassDrawsAttentionsDropoutAgain) {
  const List point{random_tensor({3, 70, 8}, f32, 1), random_tensor({3, 90, 8}, f32, 2),
                   random_tensor({3, 90, 5}, f32, 3)};
  const auto whole = [](const List& x) {
    return sum(square(scaled_dot_product_attention(x[0], x[1], x[2], {.dropout_p = 0.3, .scale = 0.25})));
  };
  const auto by_hand = [](const List& x) {
    return sum(square(matmul(dropout(softmax(matmul(x[0], matrix_transpose(x[1])) * 0.25), 0.3), x[2])));
  };
  const auto expect_alike = [&](const auto& found, const auto& expected) {
    random::seed(5);
    const std::vector<List> calls{found(point), found(point)};
    random::seed(5);
    for (const List& gradients : calls) {
      const List wanted = expected(point);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        EXPECT_LT((max(abs(gradients[i] - wanted[i])) / max(abs(wanted[i]))).item<double>(), 1e-5) << i;
      }
    }
  };
  expect_alike(grad(whole), grad(by_hand));
  expect_alike(compile(grad(whole)), grad(by_hand));
  expect_alike(vmap(grad(whole)), vmap(grad(by_hand)));
}

TEST(Training, AGpuStoresAttentionsResultInOneOrder) {
  if (default_device() == Device::cpu()) GTEST_SKIP() << "its matmuls pack their operands in any case";
  const auto loss = [](const List& p) {
    const Tensor heads = scaled_dot_product_attention(p[0], p[0], p[0]);
    return sum(square(linear(reshape(moveaxis(heads, 1, 2), {2, 40, 48}), p[1])));
  };
  const List gradients = grad(loss)(List{random_tensor({2, 3, 40, 16}, f32, 1), random_tensor({8, 48}, f32, 2)});
  const Explanation plan = explain(gradients);
  const auto forward = std::ranges::find(plan.segments, "attention", &ExplainedSegment::provider);
  ASSERT_NE(forward, plan.segments.end()) << plan;
  const auto is_result = [&](NodeId id) { return plan.graph[id].elements() == 2 * 40 * 48; };
  EXPECT_EQ(std::ranges::count_if(forward->outputs, is_result), 1) << plan;
  EXPECT_TRUE(matches_interpreter(gradients));
}

TEST(Training, KeepsMemoryFlatOverTenThousandSteps) {
  const Tensor x = random_tensor({8, 4}, f32, 1);
  const Tensor target = random_tensor({8}, i64, 2, 0, 3);
  const auto loss = [&](const List& p) { return cross_entropy(linear(tanh(linear(x, p[0])), p[1]), target); };
  const auto step = [&](List p, AdamWState state) {
    auto [value, gradients] = value_and_grad(loss)(p);
    adamw_step(p, std::move(gradients), state, 0.01);
    return std::tuple(std::move(p), std::move(state), std::move(value));
  };
  List parameters = {random_tensor({8, 4}, f32, 3), random_tensor({3, 8}, f32, 4)};
  AdamWState state = adamw_state(parameters);
  Tensor last;
  const auto compiled = compile(step);
  const auto train = [&](const auto& take_step, int steps) {
    for (int i = 0; i < steps; ++i) {
      std::tie(parameters, state, last) = take_step(std::exchange(parameters, {}), std::exchange(state, {}));
    }
    eval({parameters[0], parameters[1], last}).wait();
    return stats();
  };
  const Stats early = train(compiled, 10);
  const Stats late = train(compiled, 10'000);
  EXPECT_EQ(late.live_bytes, early.live_bytes);
  EXPECT_EQ(late.plans_built, early.plans_built);
  EXPECT_EQ(state.steps.item<int>(), 10'010);
  EXPECT_LT(last.item<float>(), 0.01);
}

}  // namespace
}  // namespace sinter::test
