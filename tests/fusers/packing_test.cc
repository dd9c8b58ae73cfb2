// Small independent segments share a launch on a GPU.
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

class Packing : public testing::Test {
 protected:
  void SetUp() override {
    if (default_device() == Device::cpu()) GTEST_SKIP() << "the CPU packs nothing";
  }
};

// Lengths that are ragged, and that need different numbers of workgroups.
std::vector<Tensor> updates(int count) {
  std::vector<Tensor> results;
  results.reserve(count);
  for (int i = 0; i < count; ++i) results.push_back(data({9 + (67 * i)}) - data({9 + (67 * i)}) * (0.01 * (i + 1)));
  return results;
}

TEST_F(Packing, AHundredUpdatesAreOneLaunch) { EXPECT_TRUE(runs_as(updates(100), {"elementwise"})); }

TEST_F(Packing, MoreMembersThanOneBlockHoldsTakeFurtherLaunches) {
  const std::int64_t before = stats().kernels_launched;
  EXPECT_TRUE(test::matches_interpreter(updates(140)));
  EXPECT_LE(stats().kernels_launched - before, 4);
}

TEST_F(Packing, AnotherNumberOfMembersCompilesNothing) {
  eval(updates(3)).wait();
  const std::int64_t before = stats().kernels_compiled;
  EXPECT_TRUE(runs_as(updates(7), {"elementwise"}));
  EXPECT_EQ(stats().kernels_compiled, before);
}

TEST_F(Packing, ChainsArePackedStageByStage) {
  std::vector<Tensor> results;
  for (const int rows : {5, 6, 7}) results.push_back(softmax(sum(data({rows, 12, 40}), 1)));
  EXPECT_TRUE(runs_as(results, {"reduce", "reduce_broadcasted"}));
}

TEST_F(Packing, SplitReductionsKeepTheirScratchApart) {
  EXPECT_TRUE(runs_with("2 packed", {sum(data({70000})), sum(data({72000}))}));
}

TEST_F(Packing, StepsThatWaitForEachOtherAreNotPacked) {
  EXPECT_TRUE(runs_as({fusion_barrier(exp(fusion_barrier(exp(data({50})))))}, {"elementwise", "elementwise"}));
}

TEST_F(Packing, AMemberOverwritesOnlyWhatNoOtherReads) {
  const auto record = [] {
    const Tensor shared = data({3000});
    return std::vector{shared * data({3000}), shared * data({2, 3000}), shared * data({3, 3000})};
  };
  EXPECT_TRUE(runs_with("packed", record()));
}

TEST_F(Packing, HoldsOnToLittleMemory) {
  const Tensor weights = data({8, 512});
  std::vector<Tensor> labels;
  std::vector<Tensor> scaled;
  for (int chunk = 0; chunk < 64; ++chunk) {
    labels.push_back(argmax(fusion_barrier(matmul(data({512, 8}), weights)), 1));
    // The small step in the middle could be packed only if every product waited for it.
    const Tensor product = fusion_barrier(matmul(data({512, 8}), weights));
    const Tensor scale = fusion_barrier(exp(fusion_barrier(slice(product, 0, 0, 1))));
    scaled.push_back(matmul(fusion_barrier(product * scale), data({512, 8})));
  }
  EXPECT_LE(explain(labels).arena_bytes, 10 << 20);
  EXPECT_LE(explain(scaled).arena_bytes, 10 << 20);
}

TEST_F(Packing, ABadIndexFailsOnlyItsOwnMember) {
  const Tensor good = take(data({9}), tensor<std::int64_t>({1, 8, 0, 2, 2}), 0);
  const Tensor bad = take(data({9}), tensor<std::int64_t>({1, 9, 0, 2, 3, 3}), 0);
  ASSERT_EQ(explain({good, bad}).segments.size(), 1);
  const test::Reference reference(std::span(&good, 1));
  eval({good, bad});
  EXPECT_TRUE(reference.matches(std::span(&good, 1)));
  EXPECT_THROW(static_cast<void>(bad.to_vector<float>()), Error);
}

}  // namespace
}  // namespace sinter
