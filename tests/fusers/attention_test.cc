// What the `attention` provider takes, what it leaves, and that its kernel gives the values of the separate ops.
#include <cmath>
#include <limits>
#include <sstream>

#include "gmock/gmock.h"
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The inputs of the other tests are up to a few units, at which a softmax of their products is all but a maximum.
Tensor mild(const Shape& shape, DType dtype = f32) {
  static std::uint64_t seed = 0;
  Tensor x = random::normal(shape, random::key(++seed), dtype);
  eval(x);
  return x;
}

Tensor stored(Tensor x) {
  eval(x);
  return x;
}

Tensor scores_of(const Tensor& query, const Tensor& key) { return matmul(query, matrix_transpose(key)); }
Tensor causal(std::int64_t queries, std::int64_t keys) { return arange(keys) <= expand_dims(arange(queries), 1); }

testing::AssertionResult fuses(const Tensor& result) { return runs_as({result}, {"attention"}); }

testing::AssertionResult is_refused(const std::string& reason, const std::vector<Tensor>& outputs) {
  std::ostringstream text;
  text << explain(outputs);
  if (text.str().find(reason) == std::string::npos) return testing::AssertionFailure() << text.str();
  return test::matches_interpreter(outputs);
}

testing::AssertionResult is_left_alone(const Tensor& result) {
  const Explanation explanation = explain({result});
  if (std::ranges::count(explanation.segments, "attention", &ExplainedSegment::provider) > 0) {
    return testing::AssertionFailure() << explanation;
  }
  return test::matches_interpreter({result});
}

class Attention : public testing::Test {
 protected:
  void SetUp() override {
    if (default_device() != Device::cpu()) GTEST_SKIP() << "only the CPU has the schedule";
  }
};

TEST_F(Attention, IsOneKernelInEveryDtypeAtRaggedSizes) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    EXPECT_TRUE(fuses(scaled_dot_product_attention(mild({2, 53, 19}, dtype), mild({2, 141, 19}, dtype),
                                                   mild({2, 141, 35}, dtype), {.is_causal = true})));
  }
}

TEST_F(Attention, TakesHeadsOfAnySizeAndSeveralTilesOfQueries) {
  for (const auto& [head, size] : {std::pair(1, 1), {80, 96}, {256, 256}, {512, 3}}) {
    EXPECT_TRUE(fuses(scaled_dot_product_attention(mild({7, head}), mild({131, head}), mild({131, size}))));
  }
  EXPECT_TRUE(fuses(scaled_dot_product_attention(mild({401, 4}), mild({401, 4}), mild({401, 4}), {.is_causal = true})));
}

TEST_F(Attention, ReadsAndWritesThroughViews) {
  const auto heads = [](const Tensor& x) { return permute_dims(x, {0, 2, 1, 3}); };
  const Tensor mixed = scaled_dot_product_attention(heads(mild({2, 9, 6, 8})), heads(mild({2, 20, 2, 8})),
                                                    heads(mild({2, 20, 2, 8})), {.enable_gqa = true});
  EXPECT_TRUE(fuses(heads(mixed) * mild({8})));
  const auto turned = [](const Shape& shape) { return matrix_transpose(mild(shape)); };
  EXPECT_TRUE(fuses(scaled_dot_product_attention(turned({19, 50}), turned({19, 133}), turned({21, 133}))));
  EXPECT_TRUE(fuses(scaled_dot_product_attention(reshape(turned({7, 8, 32}), {224, 8}), mild({9, 8}), mild({9, 8}))));
}

TEST_F(Attention, IsFoundWhenItIsWrittenByHand) {
  const Tensor scores = scores_of(mild({2, 3, 9, 8}), mild({2, 3, 140, 8}));
  const Tensor padding = stored(arange(140) < reshape(tensor({140, 17}), {2, 1, 1, 1}));
  const Tensor logits = where(padding, (tanh(scores / 30) * 30) + mild({3, 9, 140}), -kInfinity);
  EXPECT_TRUE(fuses(matmul(softmax(logits), mild({2, 3, 140, 8}))));

  const Tensor x = scores_of(mild({9, 8}), mild({33, 8}));
  const Tensor terms = exp(x - max(x, -1, true));
  EXPECT_TRUE(fuses(matmul(terms / sum(terms, -1, true), mild({33, 8}))));

  const Tensor weights = softmax(astype(scores_of(mild({9, 8}, f16), mild({33, 8}, f16)), f32));
  EXPECT_TRUE(fuses(matmul(astype(weights, f16), mild({33, 8}, f16))));
}

TEST_F(Attention, ComputesAMaskOfPositionsItself) {
  const Tensor behind = expand_dims(arange(300), 1) - arange(300);
  const Tensor scores = scores_of(mild({4, 300, 2}), mild({4, 300, 2}));
  EXPECT_TRUE(fuses(matmul(softmax(where(behind >= 0 && behind < 40, scores, -kInfinity)), mild({4, 300, 2}))));
}

TEST_F(Attention, KeepsACastOfTheWeights) {
  const Tensor thirds = softmax(scores_of(stored(zeros({5, 2})), mild({3, 2})));
  const Tensor result = matmul(astype(astype(thirds, bf16), f32), stored(ones({3, 1})));
  EXPECT_EQ(explain({result}).segments.back().provider, "attention");
  EXPECT_TRUE(test::same_values(test::values_of(result), test::Values(5, 3 * 0x1.56p-2)));
}

TEST_F(Attention, GivesNansOrZerosForARowThatSeesNothing) {
  const Tensor visible = stored(expand_dims(arange(60), 1) > 50 && arange(300) > 270);
  const Tensor query = mild({60, 4});
  const Tensor key = mild({300, 4});
  const Tensor by_hand = matmul(softmax(where(visible, scores_of(query, key), -kInfinity)), key);
  const Tensor composed = scaled_dot_product_attention(query, key, key, {.attn_mask = visible});
  EXPECT_TRUE(fuses(by_hand));
  EXPECT_TRUE(fuses(composed));
  EXPECT_TRUE(std::isnan(test::values_of(by_hand).front()));
  EXPECT_EQ(test::values_of(composed).front(), 0);
}

TEST_F(Attention, LetsSpecialValuesThroughAsTheSeparateOpsDo) {
  const auto spoiled = [](double value) {
    return stored(where(equal(reshape(arange(600), {300, 2}), 581), value, mild({300, 2})));
  };
  for (const double value : {kInfinity, -kInfinity, std::nan("")}) {
    for (int operand = 0; operand < 3; ++operand) {
      const auto input = [&](int number) { return number == operand ? spoiled(value) : mild({300, 2}); };
      const Tensor logits = where(causal(300, 300), scores_of(input(0), input(1)), -kInfinity);
      const Tensor values = input(2);
      const Tensor fused = matmul(softmax(logits), values);
      ASSERT_EQ(explain({fused}).segments.back().provider, "attention");
      const test::Values found = test::values_of(fused);
      const test::Values expected = test::values_of(matmul(softmax(fusion_barrier(logits)), values));
      for (std::size_t i = 0; i < found.size(); ++i) {
        const bool agrees = found[i] == expected[i] || std::abs(found[i] - expected[i]) < 1e-5 ||
                            (std::isnan(found[i]) && std::isnan(expected[i]));
        ASSERT_TRUE(agrees) << value << " in operand " << operand << ": [" << i << "] is " << found[i];
      }
    }
  }
}

// The first key has a weight in its own block, and none beside the later keys.
TEST_F(Attention, MakesANanOfAnInfinityWhoseWeightUnderflows) {
  const Tensor position = reshape(arange(384), {384, 1});
  const Tensor keys = stored(astype(floor_divide(position, 128) * 60, f32));
  const Tensor values = stored(where(equal(position, tensor({0, 383, -1})), kInfinity, ones({384, 3})));
  const Tensor result = scaled_dot_product_attention(stored(ones({5, 1})), keys, values);
  ASSERT_EQ(explain({result}).segments.back().provider, "attention");
  const test::Values row = test::values_of(slice(fusion_barrier(result), 0, 0, 1));
  EXPECT_TRUE(test::same_values(row, {std::nan(""), kInfinity, 1}));
}

TEST_F(Attention, DoesNotOverflowWhereTheResultFits) {
  const Tensor result = scaled_dot_product_attention(mild({5, 2}), mild({300, 2}), stored(full({300, 1}, 1e38)));
  for (const long double found : test::values_of(result)) EXPECT_NEAR(static_cast<double>(found / 1e38), 1, 1e-5);
}

TEST_F(Attention, ChecksAnIndexThatTheMaskHides) {
  const Tensor bias = take(mild({4}), stored(where(arange(300) < 299, 1, 4)), 0);
  const Tensor logits = where(causal(9, 300), scores_of(mild({9, 2}), mild({300, 2})) + bias, -kInfinity);
  EXPECT_THROW(test::values_of(matmul(softmax(logits), mild({300, 2}))), Error);
}

TEST_F(Attention, SaysWhyItRefuses) {
  const auto weights = [](std::int64_t queries, std::int64_t head) {
    return softmax(scores_of(mild({queries, head}), mild({11, head})));
  };
  const Tensor wanted = weights(9, 8);
  EXPECT_TRUE(is_refused("is needed elsewhere", {wanted, matmul(wanted, mild({11, 8}))}));
  EXPECT_TRUE(is_refused("so few queries", {matmul(weights(1, 8), mild({11, 8}))}));
  EXPECT_TRUE(is_refused("a head of 513 elements", {matmul(weights(9, 513), mild({11, 8}))}));
  const NumericsScope scope({.strict = true});
  EXPECT_TRUE(is_refused("strict mode", {matmul(weights(9, 8), mild({11, 8}))}));
}

TEST_F(Attention, IsNotMistakenForItsLikes) {
  const auto scores = [] { return scores_of(mild({9, 8}), mild({9, 8})); };
  const Tensor values = mild({9, 9});
  EXPECT_TRUE(is_left_alone(matmul(softmax(scores(), 0), values)));
  EXPECT_TRUE(is_left_alone(matmul(matrix_transpose(softmax(scores())), values)));
  EXPECT_TRUE(is_left_alone(matmul(softmax(fusion_barrier(scores())), values)));
  const Tensor x = scores();
  const Tensor terms = exp(x - max(x, -1, true));
  EXPECT_TRUE(is_left_alone(matmul(terms / sum(terms, -1), values)));
  EXPECT_TRUE(is_left_alone(matmul(terms * (2 / sum(terms, -1, true)), values)));
  EXPECT_TRUE(is_left_alone(matmul(terms / sum(abs(x), -1, true), values)));
  EXPECT_TRUE(is_left_alone(matmul(softmax(x + matrix_transpose(x)), values)));
}

}  // namespace
}  // namespace sinter
