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

// Whether one step does it, which cuts the keys into parts and combines them.
testing::AssertionResult splits(const Tensor& result) {
  const Explanation explanation = explain({result});
  if (explanation.segments.size() != 1 || explanation.segments[0].provider != "attention") {
    return testing::AssertionFailure() << explanation;
  }
  return runs_with(" parts; then ", {result});
}

// Queries and keys that are tiled, streamed, and streamed in parts, on every device.
constexpr std::pair<std::int64_t, std::int64_t> kEachForm[] = {{70, 300}, {3, 300}, {3, 1100}};

TEST(Attention, DrawsItsDropoutInItsKernel) {
  for (const auto& [queries, keys] : kEachForm) {
    const Tensor query = mild({2, queries, 16});
    const Tensor key = mild({1, keys, 16});
    const Tensor result = scaled_dot_product_attention(query, key, key, {.dropout_p = 0.25, .enable_gqa = true});
    EXPECT_EQ(explain(result).segments.size(), 1) << explain(result);
    EXPECT_TRUE(test::matches_interpreter({result}));
  }
  const Tensor x = mild({70, 16});
  EXPECT_TRUE(fuses(matmul(dropout(softmax(scores_of(x, x)), 0.5), x)));
  EXPECT_TRUE(is_left_alone(matmul(softmax(scores_of(x, x)) * mild({70, 70}), x)));
}

TEST(Attention, IsOneKernelInEveryDtypeAtRaggedSizes) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    EXPECT_TRUE(fuses(scaled_dot_product_attention(mild({2, 53, 19}, dtype), mild({2, 141, 19}, dtype),
                                                   mild({2, 141, 35}, dtype), {.is_causal = true})));
  }
}

// Whether the result and the three gradients are right, and no kernel stores a value for each score.
testing::AssertionResult trains_without_scores(const std::vector<Tensor>& inputs, const AttentionOptions& options) {
  std::vector<Tensor> outputs;
  {
    const auto attend = [&](const std::vector<Tensor>& x) {
      return scaled_dot_product_attention(x[0], x[1], x[2], options);
    };
    const auto [result, pullback] = vjp(attend, inputs);
    outputs = pullback(mild(result.shape(), result.dtype()));
    outputs.push_back(result);
  }
  const Explanation explanation = explain(outputs);
  // Where the products can use matrix instructions and a chain cannot, small scores are better stored.
  const DeviceProperties& device = properties(default_device());
  const bool may_store = is_half(inputs[0].dtype()) && device.matrix_flops_per_second > device.flops_per_second;
  const std::int64_t scores = outputs[0].size() / inputs[0].shape().back() * inputs[1].shape()[1];
  const auto holds_scores = [&](NodeId id) { return explanation.graph[id].elements() == scores; };
  for (const ExplainedSegment& segment : explanation.segments) {
    if (!may_store && std::ranges::any_of(segment.outputs, holds_scores))
      return testing::AssertionFailure() << explanation;
  }
  return test::matches_interpreter(outputs) << explanation;
}

TEST(AttentionGradients, StoreNoScoresInAnyDtypeAtRaggedSizes) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    EXPECT_TRUE(trains_without_scores({mild({2, 153, 19}, dtype), mild({2, 141, 19}, dtype), mild({2, 141, 35}, dtype)},
                                      {.is_causal = true}));
  }
}

TEST(AttentionGradients, StoreNoScoresWithMasksGroupsOrFewQueries) {
  const Tensor keys = mild({2, 300, 16});
  const Tensor visible = stored(arange(300) < reshape(arange(70) * 3, {70, 1}));  // The first query sees nothing.
  EXPECT_TRUE(trains_without_scores({mild({4, 70, 16}), keys, keys}, {.attn_mask = visible, .enable_gqa = true}));
  EXPECT_TRUE(trains_without_scores({mild({2, 70, 16}), keys, keys},
                                    {.attn_mask = stored(where(visible, mild({70, 300}), -kInfinity))}));
  EXPECT_TRUE(trains_without_scores({mild({2, 3, 16}), mild({2, 1100, 16}), mild({2, 1100, 16})}, {}));
}

TEST(Attention, TakesHeadsOfAnySizeAndSeveralTilesOfQueries) {
  for (const auto& [head, size] : {std::pair(1, 1), {80, 96}, {256, 256}, {512, 3}, {3, 511}}) {
    for (const std::int64_t queries : {2, 17}) {
      EXPECT_TRUE(fuses(scaled_dot_product_attention(mild({queries, head}), mild({131, head}), mild({131, size}))));
    }
  }
  EXPECT_TRUE(fuses(scaled_dot_product_attention(mild({401, 4}), mild({401, 4}), mild({401, 4}), {.is_causal = true})));
}

TEST(Attention, DecodesInPartsInEveryDtype) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    EXPECT_TRUE(
        splits(scaled_dot_product_attention(mild({1, 24}, dtype), mild({1101, 24}, dtype), mild({1101, 40}, dtype))));
  }
  EXPECT_TRUE(splits(scaled_dot_product_attention(mild({13, 5}), mild({1025, 5}), mild({1025, 7})) * mild({13, 7})));
}

TEST(Attention, DecodesAGroupOfHeadsTogether) {
  const Tensor cache = mild({1, 2, 1030, 128}, bf16);
  const Tensor decoded = scaled_dot_product_attention(mild({1, 6, 1, 128}, bf16), cache, cache, {.enable_gqa = true});
  EXPECT_THAT(explain({decoded}).segments.back().summary, testing::HasSubstr(" 3x128x128 tiles, streamed"));
  EXPECT_TRUE(splits(decoded));

  // Each head of a group has its own mask, and the group has too many rows to stream.
  const Tensor visible = stored(arange(1100) < reshape((arange(6) * 200) + 1, {6, 1, 1}));
  const Tensor mixed = scaled_dot_product_attention(mild({6, 4, 8}), mild({1, 1100, 8}), mild({1, 1100, 8}),
                                                    {.attn_mask = visible, .enable_gqa = true});
  EXPECT_TRUE(splits(permute_dims(mixed, {1, 0, 2})));

  // Heads that share their keys and not their values are no group.
  EXPECT_TRUE(
      fuses(scaled_dot_product_attention(mild({4, 1, 8}), mild({1, 9, 8}), mild({2, 9, 8}), {.enable_gqa = true})));
}

TEST(Attention, ReadsAndWritesThroughViews) {
  const auto heads = [](const Tensor& x) { return permute_dims(x, {0, 2, 1, 3}); };
  const Tensor mixed = scaled_dot_product_attention(heads(mild({2, 9, 6, 8})), heads(mild({2, 20, 2, 8})),
                                                    heads(mild({2, 20, 2, 8})), {.enable_gqa = true});
  EXPECT_TRUE(fuses(heads(mixed) * mild({8})));
  const auto turned = [](const Shape& shape) { return matrix_transpose(mild(shape)); };
  EXPECT_TRUE(fuses(scaled_dot_product_attention(turned({19, 50}), turned({19, 133}), turned({21, 133}))));
  EXPECT_TRUE(fuses(scaled_dot_product_attention(turned({8, 2}), turned({8, 132}), turned({12, 132}))));
  const Tensor whole_vectors = scaled_dot_product_attention(turned({8, 68}), turned({8, 132}), turned({12, 132}));
  EXPECT_TRUE(fuses(matrix_transpose(whole_vectors)));
  EXPECT_TRUE(fuses(scaled_dot_product_attention(reshape(turned({7, 8, 32}), {224, 8}), mild({9, 8}), mild({9, 8}))));
}

TEST(Attention, IsFoundWhenItIsWrittenByHand) {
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

TEST(Attention, ComputesAMaskOfPositionsItself) {
  const Tensor behind = expand_dims(arange(300), 1) - arange(300);
  const Tensor scores = scores_of(mild({4, 300, 2}), mild({4, 300, 2}));
  EXPECT_TRUE(fuses(matmul(softmax(where(behind >= 0 && behind < 40, scores, -kInfinity)), mild({4, 300, 2}))));
}

TEST(Attention, KeepsACastOfTheWeights) {
  const Tensor thirds = softmax(scores_of(stored(zeros({5, 2})), mild({3, 2})));
  const Tensor result = matmul(astype(astype(thirds, bf16), f32), stored(ones({3, 1})));
  EXPECT_EQ(explain({result}).segments.back().provider, "attention");
  EXPECT_TRUE(test::same_values(test::values_of(result), test::Values(5, 3 * 0x1.56p-2)));
}

TEST(Attention, GivesNansOrZerosForARowThatSeesNothing) {
  for (const auto& [queries, keys] : kEachForm) {
    const Tensor visible = stored(expand_dims(arange(queries), 1) > queries - 3 && arange(keys) > keys - 30);
    const Tensor query = mild({queries, 4});
    const Tensor key = mild({keys, 4});
    const Tensor by_hand = matmul(softmax(where(visible, scores_of(query, key), -kInfinity)), key);
    const Tensor composed = scaled_dot_product_attention(query, key, key, {.attn_mask = visible});
    EXPECT_TRUE(runs_with("attention kernel", {by_hand}));
    EXPECT_TRUE(runs_with("attention kernel", {composed}));
    EXPECT_TRUE(std::isnan(test::values_of(by_hand).front()));
    EXPECT_EQ(test::values_of(composed).front(), 0);
  }
}

testing::AssertionResult agrees_with_separate_ops(const Tensor& logits, const Tensor& values) {
  const Tensor fused = matmul(softmax(logits), values);
  const Explanation explanation = explain({fused});
  if (explanation.segments.back().provider != "attention") return testing::AssertionFailure() << explanation;
  const test::Values expected = test::interpreted(fused);
  const test::Values found = test::values_of(fused);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] == expected[i] || std::abs(found[i] - expected[i]) < 1e-5) continue;
    if (std::isnan(found[i]) && std::isnan(expected[i])) continue;
    return testing::AssertionFailure() << "[" << i << "] is " << found[i] << " and not " << expected[i];
  }
  return testing::AssertionSuccess();
}

TEST(Attention, LetsSpecialValuesThroughAsTheSeparateOpsDo) {
  for (const auto& [queries, keys] : kEachForm) {
    // No query sees the last block of keys.
    const Tensor visible = stored(arange(keys) <= expand_dims(arange(queries), 1) + 150);
    const auto expect_agreement = [&](double value, int operand, std::int64_t place) {
      const auto input = [&](int number, std::int64_t rows) {
        const Tensor is_spoiled = equal(reshape(arange(2 * rows), {rows, 2}), number == operand ? (2 * place) + 1 : -1);
        return stored(where(is_spoiled, value, mild({rows, 2})));
      };
      const Tensor logits = where(visible, scores_of(input(0, queries), input(1, keys)), -kInfinity);
      EXPECT_TRUE(agrees_with_separate_ops(logits, input(2, keys)))
          << value << " in row " << place << " of operand " << operand << ", with " << keys << " keys";
    };
    for (const double value : {kInfinity, -kInfinity, std::nan("")}) {
      expect_agreement(value, 0, queries - 1);
      for (const std::int64_t key : {std::int64_t{0}, std::int64_t{152}, keys - 10}) {
        expect_agreement(value, 1, key);
        expect_agreement(value, 2, key);
      }
    }
  }
}

// The first key has a weight in its own block and its own part, and none beside the last keys.
TEST(Attention, MakesANanOfAnInfinityWhoseWeightUnderflows) {
  for (const auto& [queries, keys] : kEachForm) {
    const Tensor position = reshape(arange(keys), {keys, 1});
    const Tensor logits = stored((astype(position >= 128, f32) + astype(position >= keys - 32, f32)) * 60);
    const Tensor is_infinite = equal(position, tensor(std::vector<std::int64_t>{0, keys - 1, -1}, {3}));
    const Tensor values = stored(where(is_infinite, kInfinity, ones({keys, 3})));
    const Tensor result = scaled_dot_product_attention(stored(ones({queries, 1})), logits, values);
    ASSERT_EQ(explain({result}).segments.back().provider, "attention");
    const test::Values row = test::values_of(slice(fusion_barrier(result), 0, 0, 1));
    EXPECT_TRUE(test::same_values(row, {std::nan(""), kInfinity, 1})) << keys << " keys";
  }
}

TEST(Attention, DoesNotOverflowWhereTheResultFits) {
  for (const auto& [queries, keys] : kEachForm) {
    const Tensor result =
        scaled_dot_product_attention(mild({queries, 1}), mild({keys, 1}), stored(full({keys, 3}, 1e38)));
    for (const long double found : test::values_of(result)) EXPECT_NEAR(static_cast<double>(found / 1e38), 1, 1e-5);
  }
}

// A loop that lavapipe cut short would leave out the last key. The infinity has every part take all the sweeps.
TEST(Attention, TakesAllOfManyKeysOrRefuses) {
  for (const std::int64_t keys : {14000, 140000}) {
    const Tensor position = reshape(arange(keys), {keys, 1});
    const Tensor logits = stored(astype(equal(position, keys - 1), f32) * 50);
    const Tensor values = stored(concat({full({keys, 1}, kInfinity), astype(position, f32), ones({keys, 1})}, 1));
    const Tensor result = scaled_dot_product_attention(stored(ones({70, 1})), logits, values);
    const test::Values found = test::values_of(result);
    EXPECT_TRUE(test::same_values({found.end() - 3, found.end()}, {kInfinity, keys - 1.0L, 1}));
  }
}

TEST(Attention, ChecksAnIndexThatTheMaskHides) {
  const Tensor bias = take(mild({4}), stored(where(arange(300) < 299, 1, 4)), 0);
  const Tensor logits = where(causal(9, 300), scores_of(mild({9, 2}), mild({300, 2})) + bias, -kInfinity);
  EXPECT_THROW(test::values_of(matmul(softmax(logits), mild({300, 2}))), Error);
}

TEST(Attention, SaysWhyItRefuses) {
  const auto weights = [](std::int64_t queries, std::int64_t head) {
    return softmax(scores_of(mild({queries, head}), mild({11, head})));
  };
  const Tensor wanted = weights(9, 8);
  EXPECT_TRUE(is_refused("is needed elsewhere", {wanted, matmul(wanted, mild({11, 8}))}));
  EXPECT_TRUE(is_refused("a head of 513 elements", {matmul(weights(9, 513), mild({11, 8}))}));
  const NumericsScope scope({.strict = true});
  EXPECT_TRUE(is_refused("strict mode", {matmul(weights(9, 8), mild({11, 8}))}));
}

TEST(Attention, IsNotMistakenForItsLikes) {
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
