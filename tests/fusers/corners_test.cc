// Graphs at the edges of what one kernel can hold, and values that several kernels compute.
#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

using test::matches_interpreter;

TEST(Corners, IndexArithmeticThatOutgrowsTheArgumentBlockStillRuns) {
  const Shape shapes[] = {{2, 3, 5, 7, 2, 3}, {3, 5, 2, 2, 3, 7}};
  std::vector<Tensor> parts;
  for (int part = 0; part < 8; ++part) {
    Tensor x = data({1260});
    for (int i = 0; i < 8; ++i) x = permute_dims(reshape(x, shapes[i % 2]), {5, 3, 1, 4, 2, 0});
    parts.push_back(x);
  }
  const FusionScope op_by_op(false);
  EXPECT_TRUE(matches_interpreter({concat(parts, 0)}));
}

TEST(Corners, AValueTakenAtItselfDoesNotDoubleTheKernelAtEachStep) {
  Tensor parents = test::random_tensor({50}, i64, 1, 0, 50);
  for (int i = 0; i < 8; ++i) parents = take(parents, parents);
  for (const ExplainedSegment& segment : explain(parents).segments) EXPECT_LE(segment.nodes.size(), 3U);
  EXPECT_TRUE(matches_interpreter({parents}));
}

TEST(Corners, ALoneIndexIsNotOverwrittenWhileOtherThreadsCheckIt) {
  const Tensor taken = take(tensor<std::int64_t>({100, 200, 300}), tensor<std::int64_t>({1}));
  EXPECT_EQ(taken.item<std::int64_t>(), 200);
}

TEST(Corners, ALongMeanThatIsBroadcastBackKeepsItsAccuracy) {
  const Tensor x = full({1 << 17, 32}, 0.1);
  eval(x).wait();
  const Tensor centered = x - mean(x, 0, true);
  eval(centered).wait();
  // One running sum on the CPU is off by 1e-4.
  EXPECT_LT(max(abs(centered)).item<float>(), 1e-5);
}

TEST(Corners, NoHalfIsAboveItsRoundedMaximum) {
  const auto large = [](int seed) { return test::random_tensor({4, 64}, bf16, seed, 1e6, 2e6); };
  Tensor x = large(1) + large(2);
  const Tensor held = max(x, 1, true);
  const Tensor excess = max(x - held, 1);
  x = {};
  EXPECT_THAT(test::values_of(excess), testing::Each(0));
}

TEST(Corners, AHeldValueThatIsComputedAgainKeepsItsBits) {
  for (const DType dtype : {f32, f16}) {
    Tensor product = data({64, 33}, dtype) * data({64, 33}, dtype);
    const Tensor x = product + data({64, 33}, dtype);
    const Tensor greatest = max(x, 1, true);
    eval(greatest).wait();
    product = {};  // While it was held it was rounded, and not contracted.
    EXPECT_THAT(test::values_of(max(x == greatest, 1)), testing::Each(1));
  }
}

}  // namespace
}  // namespace sinter
