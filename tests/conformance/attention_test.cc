// scaled_dot_product_attention against PyTorch's.
#include <cmath>

#include "tests/conformance/pytorch_cases.h"
#include "tests/fusers/fusion_check.h"

namespace sinter::test {
namespace {

PyTorchCase with(std::string_view name, const AttentionOptions& options = {}) {
  return {name, [options](In x) {
            AttentionOptions all = options;
            if (x.size() > 3) all.attn_mask = x[3];
            return scaled_dot_product_attention(x[0], x[1], x[2], all);
          }};
}

TEST(Attention, MatchesPyTorch) {
  expect_same_as_pytorch(
      "attention",
      {with("plain"), with("scaled in f64", {.scale = -0.7}), with("causal with more keys", {.is_causal = true}),
       with("causal with fewer keys", {.is_causal = true}), with("masked"), with("biased"),
       with("grouped", {.enable_gqa = true}), with("broadcast"), with("one key"), with("no key"), with("no query")});
}

// With equal scores and the identity as its values, the result is the weights.
TEST(Attention, DropsTheWeightsThatDropoutWould) {
  const Tensor identity = astype(equal(arange(8), reshape(arange(8), {8, 1})), f32);
  const Tensor found = scaled_dot_product_attention(zeros({6, 3}), ones({8, 3}), identity,
                                                    {.dropout_p = 0.5, .dropout_key = random::key(3)});
  EXPECT_TRUE(same_values(values_of(found), values_of(dropout(full({6, 8}, 0.125), 0.5, random::key(3)))));
}

// The scores 256 and 257 are one number in bf16.
TEST(Attention, KeepsTheScoresOfHalvesInF32) {
  const Tensor keys = reshape(tensor_of({256, 0, 256, 1}, bf16), {2, 2});
  const Tensor values = reshape(tensor_of({0, 1}, bf16), {2, 1});
  for (const long double found :
       values_of(scaled_dot_product_attention(ones({5, 2}, bf16), keys, values, {.scale = 1}))) {
    EXPECT_NEAR(static_cast<double>(found), 1 / (1 + std::exp(-1.0)), 0x1p-8);
  }
}

}  // namespace
}  // namespace sinter::test
