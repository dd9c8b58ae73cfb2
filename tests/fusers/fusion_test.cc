// What the built-in providers fuse.
#include <functional>

#include "fusers/builtin.h"
#include "gmock/gmock.h"
#include "passes/planner.h"
#include "tests/fusers/fakes.h"
#include "tests/fusers/fusion_check.h"
#include "tests/ir/graph_builder.h"

namespace sinter {
namespace {

using testing::HasSubstr;

Tensor softmax_of_primitives(const Tensor& x, int axis) {
  const Tensor weights = exp(x - max(x, axis, true));
  return weights / sum(weights, axis, true);
}

Tensor layer_norm_of_primitives(const Tensor& x, const Axes& axes) {
  const Tensor centered = x - mean(x, axes, true);
  return centered / sqrt(mean(centered * centered, axes, true) + 1e-5);
}

TEST(Elementwise, AChainIsOneKernel) {
  EXPECT_TRUE(runs_as({where(data({5, 7}) > 0, gelu(data({5, 7}) * 3 + 1), -1)}, {"elementwise"}));
}

TEST(Elementwise, OneKernelStoresSeveralOutputs) {
  const Tensor momentum = data({40}) * 0.9 + data({40});
  const Tensor weights = data({40}) - momentum * 0.01;
  EXPECT_TRUE(runs_as({momentum, weights, astype(weights, bf16)}, {"elementwise"}));
}

TEST(Elementwise, SiblingsThatReadOneInputShareAKernel) {
  const Tensor x = data({6, 9});
  EXPECT_TRUE(runs_as({sin(x), cos(x), x > 0}, {"elementwise"}));
}

TEST(Elementwise, ViewsAndBroadcastsOnEitherSideCostNoKernel) {
  const Tensor x = data({6, 8});
  EXPECT_TRUE(runs_as({flip(matrix_transpose(exp(x) + data({8})), 0) * data({8, 1})}, {"elementwise"}));
  EXPECT_TRUE(runs_as({silu(slice(x, 1, 0, 4)) * slice(x, 1, 4, 8)}, {"elementwise"}));
  EXPECT_TRUE(runs_as({reshape(pad(concat({x * 2, -x}, 1), 0, 1, 1), {-1}) + 1}, {"elementwise"}));
  EXPECT_TRUE(runs_as({take(x, tensor<std::int64_t>({5, 0, -2}), 0) + data({8})}, {"elementwise"}));
}

TEST(Elementwise, AReshapeOfAStoredValueRunsNothing) { EXPECT_TRUE(runs_as({reshape(data({6, 8}), {4, 12})}, {})); }

TEST(Elementwise, AHandleThatIsStillHeldDoesNotStopAFusion) {
  const Tensor held = exp(data({30}));
  EXPECT_TRUE(runs_as({held + 1}, {"elementwise"}));
  EXPECT_TRUE(runs_as({held}, {"elementwise"}));
}

TEST(Reduce, OpsBeforeAndAfterJoinAReductionOverAnyAxes) {
  for (const Axes& axes : {Axes(0), Axes(1), Axes(2), Axes({0, 2}), Axes({0, 1}), Axes::all()}) {
    const Tensor error = data({4, 6, 10}) - data({10});
    EXPECT_TRUE(runs_as({sqrt(sum(error * error, axes)) + 1}, {"reduce"}));
  }
}

TEST(Reduce, ReductionsOfOneValueShareAKernel) {
  const Tensor x = tanh(data({12, 20}));
  EXPECT_TRUE(runs_as({max(x, 1) - min(x, 1), argmax(x, 1)}, {"reduce"}));
}

TEST(Reduce, AProducerThatIsAlsoAnOutputIsStoredOnTheWay) {
  const Tensor x = data({12, 20}) + data({12, 20});
  EXPECT_TRUE(runs_as({x, sum(x, 1)}, {"reduce"}));
}

TEST(Reduce, ReductionsOverDifferentAxesTakeAKernelEach) {
  EXPECT_TRUE(runs_as({max(exp(sum(data({6, 20, 4}) * 0.1, 1)), 0)}, {"reduce", "reduce"}));
}

TEST(ReduceBroadcasted, ASoftmaxIsOneKernelAlongAnyAxis) {
  for (const int axis : {0, 1, 2}) {
    EXPECT_TRUE(runs_as({softmax_of_primitives(data({5, 6, 12}) * 0.5 + data({12}), axis)}, {"reduce_broadcasted"}));
  }
  EXPECT_TRUE(runs_as({log_softmax(data({5, 33}, f16))}, {"reduce_broadcasted"}));
}

TEST(ReduceBroadcasted, ANormIsOneKernelOverAnyAxes) {
  for (const Axes& axes : {Axes(0), Axes(2), Axes({1, 2})}) {
    EXPECT_TRUE(runs_as({layer_norm_of_primitives(data({5, 6, 12}), axes) * data({12}) + 1}, {"reduce_broadcasted"}));
  }
  EXPECT_TRUE(runs_as({var(data({7, 24}), 1)}, {"reduce_broadcasted"}));
}

TEST(ReduceBroadcasted, TheResidualBeforeANormIsStoredByTheSameKernel) {
  const Tensor residual = data({9, 32}, bf16) + data({9, 32}, bf16);
  EXPECT_TRUE(runs_as({residual, rms_norm(residual, data({32}, bf16))}, {"reduce_broadcasted"}));
}

TEST(ReduceBroadcasted, ExplainShowsWhatItOutbidAndWhyItRefuses) {
  EXPECT_THAT(explain(softmax(data({4, 8}))).text(),
              testing::AllOf(HasSubstr("fusion_test.cc:"), HasSubstr("[softmax]"), HasSubstr("lost: reduce,")));
  EXPECT_THAT(explain(sum(data({4, 8}), 1)).text(), HasSubstr("refused: reduce_broadcasted: "));
}

TEST(Matmul, AloneOrWithViewsOfItsOperandsItIsTheMatmulProviders) {
  EXPECT_TRUE(runs_as({matmul(data({9, 17}), data({17, 5}))}, {"matmul"}));
  EXPECT_TRUE(runs_as({matmul(data({3, 9, 17}), matrix_transpose(data({5, 17})))}, {"matmul"}));
}

TEST(Matmul, BiasActivationResidualAndCastJoinItsEpilogue) {
  for (const DType dtype : {f32, f16}) {
    const Tensor hidden = gelu(linear(data({2, 9, 16}, dtype), data({24, 16}, dtype), data({24}, dtype)));
    EXPECT_TRUE(runs_as({astype(hidden + data({2, 9, 24}, dtype), bf16)}, {"matmul"}));
  }
}

TEST(Fusion, OpsOnBothSidesOfAnotherKernelAreNotMerged) {
  const Tensor before = tanh(data({8, 8}));
  EXPECT_TRUE(runs_as({matmul(before, before) + before}, {"elementwise", "matmul"}));
  const Tensor first = matmul(data({8, 8}), data({8, 8}));
  EXPECT_TRUE(runs_as({first + matmul(first, data({8, 8}))}, {"matmul", "matmul"}));
}

TEST(Fusion, ACheapProducerIsRecomputedAndACostlyOneStored) {
  const auto reduced_both_ways = [](const Tensor& x) { return std::vector{sum(x, 0), max(x, 1)}; };
  const auto count = [](const std::vector<Tensor>& outputs, std::vector<NodeId> ExplainedSegment::* list) {
    std::size_t total = 0;
    for (const ExplainedSegment& segment : explain(outputs).segments) total += (segment.*list).size();
    return total;
  };
  const std::vector<Tensor> cheap = reduced_both_ways(data({16, 24}) * 2);
  EXPECT_EQ(count(cheap, &ExplainedSegment::recomputed), 1U);
  EXPECT_EQ(count(cheap, &ExplainedSegment::outputs), 2U);
  EXPECT_TRUE(runs_as(cheap, {"reduce", "reduce"}));

  const std::vector<Tensor> costly = reduced_both_ways(erf(sin(data({16, 24}))));
  EXPECT_EQ(count(costly, &ExplainedSegment::recomputed), 0U);
  EXPECT_TRUE(runs_as(costly, {"reduce", "reduce"}));
}

TEST(Fusion, TurnedOffItRunsOpByOp) {
  const FusionScope scope(false);
  EXPECT_TRUE(runs_as({sum(exp(matrix_transpose(data({4, 6})) + 1), 0)}, {"unfused", "unfused", "unfused"}));
}

/// Appends one link of a long graph to `last`.
using Link = std::function<NodeId(GraphBuilder&, NodeId last)>;

/// The bids that the built-in providers are asked for, plus the nodes that they offer, in planning `length` links.
std::size_t bidding_effort(const Link& link, int length) {
  const DeviceProperties& device = properties(default_device());
  std::size_t effort = 0;
  ProviderRegistry registry({}, fake_provider({std::string(kUnfusedProvider)}));
  for (const auto& provider : builtin_providers()) {
    const std::shared_ptr<Fuser> fuser = provider->make_fuser(device);
    registry.add(fake_provider({provider->name(), [&effort, fuser](const Auction& auction, NodeId anchor) {
                                  Bid bid = fuser->bid(auction, anchor);
                                  const auto* offer = std::get_if<Offer>(&bid);
                                  effort += 1 + (offer != nullptr ? offer->nodes.size() : 0);
                                  return bid;
                                }}));
  }
  GraphBuilder g;
  NodeId last = g.input({64, 64});
  for (int i = 0; i < length; ++i) last = link(g, last);
  Planner(registry, device).plan(g.finish({last}));
  return effort;
}

TEST(Fusion, BiddingGrowsLinearlyWithTheGraph) {
  const auto normalize = [](GraphBuilder& g, NodeId x) {
    return g.multiply(x, g.view(g.reduce(Op::kSum, g.exp(x), 1), {{64, 64}, {1, 0}}));
  };
  const std::pair<const char*, Link> graphs[] = {
      {"a chain", [](auto& g, NodeId x) { return g.add(x, g.constant({64, 64}, 1)); }},
      {"diamonds", [](auto& g, NodeId x) { return g.add(g.exp(x), g.transpose(x)); }},
      {"readers of one input", [](auto& g, NodeId x) { return g.add(x, g.multiply(0, g.scalar({64, 64}))); }},
      {"matmuls of one input", [](auto& g, NodeId x) { return g.add(x, g.matmul(0, g.abs(g.input({64, 64})))); }},
      {"norms", normalize},
      {"layers", [&](auto& g, NodeId x) { return normalize(g, g.add(x, g.matmul(x, g.input({64, 64})))); }},
  };
  for (const auto& [name, link] : graphs) {
    EXPECT_LT(bidding_effort(link, 2000), 5 * bidding_effort(link, 500)) << name;
  }
}

}  // namespace
}  // namespace sinter
