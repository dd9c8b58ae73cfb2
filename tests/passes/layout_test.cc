// The layout round with a user's providers: which offers are valid, which win, and what becomes of the graph.
#include <limits>
#include <numeric>
#include <random>

#include "gmock/gmock.h"
#include "ir/interpreter/interpreter.h"
#include "tests/passes/fake_planner.h"

namespace sinter {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// Equal extents, so that an axis which is mistaken for another still fits.
const Shape kCube = {3, 3, 3};
const AxisOrder kTurned = {1, 2, 0};

/// A provider that gives `bid` in the layout round, for the graph's first output.
Script laying_out(std::string name, Bid bid) {
  return {.name = std::move(name),
          .bid = [bid = std::move(bid)](const Auction& auction, NodeId anchor) -> Bid {
            return anchor == auction.graph().outputs[0] ? bid : Pass{};
          },
          .round = Round::kLayouts};
}

std::vector<bool> kept_steps(const Plan& plan) {
  std::vector<bool> kept;
  kept.reserve(plan.steps.size());
  for (const Step& step : plan.steps) kept.push_back(!step.keep_as.empty());
  return kept;
}

TEST(LayoutRound, AnOfferThatIsNotValidIsRefusedWithItsFault) {
  GraphBuilder g;
  const NodeId x = g.input(kCube);
  const NodeId product = g.matmul(x, x);
  const NodeId y = g.exp(product);
  const NodeId position = g.append({Op::kArgMax, i64, {3}, {y}, {0b110}});
  const Graph graph = g.finish({position});
  const LayoutOffer::Reordering turn{y, kTurned};
  const std::pair<Bid, const char*> cases[] = {
      {LayoutOffer{}, "it changes nothing"},
      {LayoutOffer{{turn}, {}, std::numeric_limits<double>::quiet_NaN()}, "its saving is not finite"},
      {LayoutOffer{{turn}, {}, -1}, "it costs more than it saves"},
      {LayoutOffer{{{9, kTurned}}}, "%9 is not in the graph"},
      {LayoutOffer{{}, {{9, kTurned}}}, "%9 is not in the graph"},
      {LayoutOffer{{turn, turn}}, "%2 is listed twice"},
      {LayoutOffer{{turn}, {{y, kTurned}}}, "%2 is listed twice"},
      {LayoutOffer{{{x, kTurned}}}, "%0 cannot be reordered"},
      {LayoutOffer{{{product, kTurned}}}, "%1 cannot be reordered"},
      {LayoutOffer{{{y, {1, 0}}}}, "%2 has other axes than its order"},
      {LayoutOffer{{{y, {0, 0, 1}}}}, "%2 has other axes than its order"},
      {LayoutOffer{{}, {{x, {0, 1, -1}}}}, "%0 has other axes than its order"},
      {LayoutOffer{{{position, {0, 2, 1}}}}, "%3 would count positions in another order"},
      {Offer{{position}, {position}}, "the layout round takes no segments"},
      {Refusal{"not today"}, "refused: mine: not today"},
  };
  for (const auto& [bid, objection] : cases) {
    const Explanation explanation = fake_planner({laying_out("mine", bid)}).explain(graph);
    EXPECT_THAT(explanation.text(), HasSubstr(objection));
    EXPECT_EQ(explanation.graph.size(), graph.size()) << objection;
  }

  Script late = laying_out("mine", LayoutOffer{{turn}});
  late.round = Round::kSegments;
  EXPECT_THAT(fake_planner({late}).explain(graph).text(), HasSubstr("the layout round is over"));
}

TEST(LayoutRound, OfOffersThatOverlapTheBestWinsAndThenTheEarliest) {
  GraphBuilder g;
  const NodeId y = g.exp(g.input({2, 3, 4}));
  const auto offer = [&](const AxisOrder& order, double seconds) { return LayoutOffer{{{y, order}}, {}, seconds}; };
  const Explanation explanation =
      fake_planner({laying_out("a", offer({0, 2, 1}, 1)), laying_out("b", offer(kTurned, 2)),
                    laying_out("c", offer({2, 1, 0}, 2))})
          .explain(g.finish({y}));
  EXPECT_THAT(explanation.text(), HasSubstr("won: b: reorders 1 op, saves 2"));
  for (const int loser : {0, 2}) EXPECT_EQ(explanation.layouts[loser].objection, "it overlaps an offer of b that won");
  EXPECT_EQ(std::ranges::find(explanation.graph.nodes, Op::kExp, &Node::op)->shape, (Shape{3, 4, 2}));
}

TEST(LayoutRound, NoOrderOrCopyChangesAValue) {
  GraphBuilder g;
  const NodeId x = g.input(kCube, i64);
  const NodeId index = g.input({3}, i64);
  const NodeId flipped = g.view(g.multiply(x, x), {kCube, {-9, 1, 3}, 18});
  const NodeId joined = g.concat({g.take(flipped, index), g.add(flipped, x)});
  const NodeId windows = g.view(joined, {{3, 3, 3, 3}, {9, 3, 1, 9}});
  const NodeId sums = g.append({Op::kSum, i64, {3, 3}, {windows}, {0b1010}});
  const Graph graph = g.finish({sums, g.reduce(Op::kArgMin, joined, 1), g.reduce(Op::kMax, flipped, 2), flipped});
  std::vector<std::int64_t> values(27);
  std::iota(values.begin(), values.end(), -9);
  const std::vector<std::int64_t> indices = {2, 0, 2};
  const auto bytes_of = [](const std::vector<std::int64_t>& numbers) {
    const ByteView view = std::as_bytes(std::span(numbers));
    return Bytes(view.begin(), view.end());
  };
  const std::vector<Bytes> inputs = {bytes_of(values), bytes_of(indices)};

  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto any_order = [&](const Node& node) {
      AxisOrder order;
      order.resize(node.shape.size(), 0);
      std::iota(order.begin(), order.end(), 0);
      std::shuffle(order.begin(), order.end(), random);
      return order;
    };
    LayoutOffer offer;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.op == Op::kInput || random() % 4 == 0) {
        offer.copies.push_back({id, any_order(node), random() % 2 == 0});
      } else if (random() % 4 != 0) {
        offer.reorderings.push_back(
            {id, any_order(node.op_class() == OpClass::kReduction ? graph.operand(node) : node)});
      }
    }
    const Explanation explanation = fake_planner({laying_out("mine", offer)}).explain(graph);
    ASSERT_EQ(explanation.layouts.at(0).objection, "");
    verify(explanation.graph);
    ASSERT_EQ(interpret(explanation.graph, inputs, {}), interpret(graph, inputs, {})) << explanation.graph;
  }
}

TEST(LayoutRound, ACopyIsKeptOnlyIfNothingButInputsAndConstantsDecideIt) {
  const auto plan_for = [](const auto& record, bool keep = true) {
    GraphBuilder g;
    const NodeId weight = record(g, g.input(kCube));
    return fake_planner({laying_out("mine", LayoutOffer{{}, {{weight, kTurned, keep}}})})
        .plan(g.finish({g.exp(weight)}));
  };
  const auto itself = [](GraphBuilder&, NodeId x) { return x; };
  const auto times = [](std::int64_t bits) {
    return [bits](GraphBuilder& g, NodeId x) { return g.multiply(x, g.constant(kCube, bits)); };
  };
  EXPECT_THAT(kept_steps(plan_for(itself)), ElementsAre(true, false));
  EXPECT_EQ(plan_for(itself).steps[0].provider, "mine");
  EXPECT_THAT(kept_steps(plan_for(itself, false)), ElementsAre(false, false));
  EXPECT_THAT(kept_steps(plan_for(times(1))), ElementsAre(true, false));
  EXPECT_NE(plan_for(times(1)).steps[0].keep_as, plan_for(times(2)).steps[0].keep_as);
  EXPECT_THAT(kept_steps(plan_for([](GraphBuilder& g, NodeId x) { return g.multiply(x, g.scalar(kCube)); })),
              ElementsAre(false, false));
  EXPECT_THAT(kept_steps(plan_for([](GraphBuilder& g, NodeId x) { return g.matmul(x, x); })),
              ElementsAre(false, false, false));
}

TEST(LayoutRound, WhatIsRoundedInAnotherOrderIsRememberedForAHeldValue) {
  GraphBuilder g;
  const NodeId inner = g.exp(g.input(kCube, bf16));
  const NodeId held = g.negative(inner);
  g[held].held = true;
  const NodeId output = g.add(held, held);
  const LayoutOffer offer{{{inner, kTurned}, {held, kTurned}, {output, kTurned}}};
  const Plan plan = fake_planner({laying_out("mine", offer)}).plan(g.finish({output}));
  EXPECT_THAT(plan.rounded, Contains(inner));
  // It is in memory, but not with the bytes that its holder would read.
  EXPECT_THAT(plan.deliveries, ElementsAre(testing::Field(&Delivery::node, output)));
}

}  // namespace
}  // namespace sinter
