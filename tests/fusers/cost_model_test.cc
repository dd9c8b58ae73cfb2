// Segments and what they cost.
#include "sinter/cost_model.h"

#include "fusers/segment.h"
#include "gtest/gtest.h"
#include "tests/fusers/fakes.h"
#include "tests/ir/graph_builder.h"

namespace sinter {
namespace {

using Ids = std::vector<NodeId>;

const double kExpCost = info(Op::kExp).cost;

/// The work of one kernel that computes all of the graph and stores its last node.
Work work_of(const GraphBuilder& g) {
  const Graph graph = g.finish({g.size() - 1});
  Ids nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kInput) nodes.push_back(id);
  }
  return CostModel::work(graph, nodes, graph.outputs);
}

TEST(Segment, ListsInputsScalarsAndChecksInAscendingOrder) {
  GraphBuilder g;
  const NodeId table = g.input({8, 2});
  const NodeId indices = g.input({3}, i64);
  const NodeId outside = g.exp(table);
  const NodeId rows = g.take(outside, indices);
  const NodeId factor = g.scalar({3, 2});
  const NodeId scaled = g.multiply(rows, factor);

  const Segment segment = make_segment(g.finish({scaled}), {{scaled, rows, factor, rows}, {scaled, rows}});
  EXPECT_EQ(segment.nodes, (Ids{rows, factor, scaled}));
  EXPECT_EQ(segment.inputs, (Ids{indices, outside}));
  EXPECT_EQ(segment.outputs, (Ids{rows, scaled}));
  EXPECT_EQ(segment.scalars, Ids{factor});
  EXPECT_EQ(segment.checks, Ids{rows});
}

TEST(Segment, AnOpAloneTakesTheOpenViewsAndFillsThatItReads) {
  GraphBuilder g;
  const NodeId producer = g.exp(g.input({2, 2}));
  const NodeId inner = g.transpose(producer);
  const NodeId outer = g.transpose(inner);
  const NodeId fill = g.scalar({2, 2});
  const NodeId sum = g.add(outer, fill);
  const Graph graph = g.finish({sum});

  EXPECT_EQ(offer_alone(graph, sum, [](NodeId) { return true; }).nodes, (Ids{inner, outer, fill, sum}));
  EXPECT_EQ(offer_alone(graph, sum, [&](NodeId id) { return id != outer; }).nodes, (Ids{fill, sum}));
}

TEST(CostModel, CountsAnInputOnceAndNothingThatStaysInTheKernel) {
  GraphBuilder g;
  const NodeId x = g.input({100});
  g.cast(g.add(g.exp(x), x), f16);
  EXPECT_EQ(work_of(g).bytes, 400 + 200);
  EXPECT_EQ(work_of(g).flops, 100 * (kExpCost + 2));
}

TEST(CostModel, AProducerUnderABroadcastIsEvaluatedForEveryCopy) {
  GraphBuilder g;
  g.view(g.exp(g.input({10})), {{50, 10}, {0, 1}});
  EXPECT_EQ(work_of(g).bytes, 40 + 2000);
  EXPECT_EQ(work_of(g).flops, 500 * kExpCost);
}

TEST(CostModel, AProducerUnderSlicesIsEvaluatedAndReadOnlyThere) {
  GraphBuilder g;
  const NodeId producer = g.exp(g.input({1000}));
  g.add(g.view(producer, {{10}, {1}, 0}), g.view(producer, {{10}, {2}, 500}));
  EXPECT_EQ(work_of(g).bytes, 80 + 40);
  EXPECT_EQ(work_of(g).flops, 20 * kExpCost + 10);
}

TEST(CostModel, ATakeReadsOnlyTheRowsThatItCanReach) {
  GraphBuilder g;
  const NodeId table = g.input({30000, 100});
  g.take(table, g.input({3}, i64));
  EXPECT_EQ(work_of(g).bytes, 1200 + 24 + 1200);
}

TEST(CostModel, WhatFollowsAReductionIsEvaluatedOncePerRow) {
  GraphBuilder g;
  const NodeId x = g.input({4, 100});
  g.multiply(x, g.view(g.exp(g.reduce(Op::kSum, x, 1)), {{4, 100}, {1, 0}}));
  EXPECT_EQ(work_of(g).bytes, 1600 + 1600);
  EXPECT_EQ(work_of(g).flops, 400 + 4 * kExpCost + 400);
}

TEST(CostModel, AMatmulIsTwiceMNKOnTheUnitsForItsDType) {
  for (const DType dtype : {f32, bf16}) {
    GraphBuilder g;
    const NodeId left = g.input({2, 3, 5}, dtype);
    g.matmul(left, g.input({2, 5, 7}, dtype));
    EXPECT_EQ(work_of(g).flops, dtype == f32 ? 420 : 0);
    EXPECT_EQ(work_of(g).matrix_flops, dtype == f32 ? 0 : 420);
  }
}

TEST(CostModel, TimeIsALaunchPlusTheSlowerOfMemoryAndArithmetic) {
  const CostModel costs(kFakeDevice);
  EXPECT_DOUBLE_EQ(costs.seconds({.bytes = 4000, .flops = 1e5}), 5e-6);
  EXPECT_DOUBLE_EQ(costs.seconds({.bytes = 1000, .flops = 2e5, .matrix_flops = 1e6}), 4e-6);
  EXPECT_DOUBLE_EQ(costs.seconds({.bytes = 4000}, 2), 3e-6);
  EXPECT_DOUBLE_EQ(costs.seconds({.bytes = 4000, .occupancy = 0.5}), 9e-6);
}

TEST(CostModel, ACpuIsFullWithOneWorkgroupPerUnitAndAGpuNeedsSeveral) {
  DeviceProperties gpu = kFakeDevice;
  gpu.target.kind = DeviceKind::kCuda;
  EXPECT_EQ(CostModel(kFakeDevice).occupancy(1), 0.25);
  EXPECT_EQ(CostModel(kFakeDevice).occupancy(4), 1);
  EXPECT_EQ(CostModel(kFakeDevice).occupancy(5), 0.625);
  EXPECT_LT(CostModel(gpu).occupancy(4), 0.5);
  EXPECT_EQ(CostModel(gpu).occupancy(4000), 1);
}

TEST(CostModel, OnlyFewLongRowsOnHopperGetSeveralWorkgroups) {
  DeviceProperties gpu{.target = {.kind = DeviceKind::kCuda, .architecture = "sm_90"}, .compute_units = 132};
  EXPECT_EQ(CostModel(gpu).workgroups_per_row(1, 1 << 20), 8);
  EXPECT_EQ(CostModel(gpu).workgroups_per_row(1, 50000), 4);
  EXPECT_EQ(CostModel(gpu).workgroups_per_row(60, 1 << 20), 2);
  EXPECT_EQ(CostModel(gpu).workgroups_per_row(1, 8192), 1);
  gpu.target.architecture = "sm_86";
  EXPECT_EQ(CostModel(gpu).workgroups_per_row(1, 1 << 20), 1);
}

}  // namespace
}  // namespace sinter
