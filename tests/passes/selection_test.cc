// Who wins which segment, and what `explain` says of it.
#include <cmath>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/passes/fake_planner.h"

namespace sinter {
namespace {

using testing::HasSubstr;

/// Each step in run order, as its provider and its nodes: "a(1 2) unfused(3)".
std::string steps(const Graph& graph, const std::vector<Script>& scripts, PlanOptions options = {}) {
  return absl::StrJoin(fake_planner(scripts).plan(graph, options).steps, " ", [](std::string* out, const Step& step) {
    absl::StrAppend(out, step.provider, "(", absl::StrJoin(operation_of(step).segment.nodes, " "), ")");
  });
}

/// An input of 1,000 bytes, then `length` ops in a row. Each takes 3 us alone, and so does any run of them.
Graph chain(NodeId length) {
  GraphBuilder g;
  NodeId last = g.input({250});
  for (NodeId i = 0; i < length; ++i) last = g.exp(last);
  return g.finish({last});
}

TEST(Selection, AnOpThatNobodyWinsRunsAloneWithItsViewsAndFills) {
  GraphBuilder g;
  const NodeId transposed = g.transpose(g.exp(g.input({2, 3})));
  const NodeId sum = g.add(transposed, g.scalar({3, 2}));
  EXPECT_EQ(steps(g.finish({sum}), {}), "unfused(1) unfused(2 3 4)");
  EXPECT_EQ(steps(g.finish({sum, transposed}), {}), "unfused(1) unfused(2) unfused(2 3 4)");
}

TEST(Selection, NobodyBidsWhenFusionIsOff) {
  EXPECT_EQ(steps(chain(2), {producers_of_anchor("a", 9)}, {.fuse = false}), "unfused(1) unfused(2)");
}

TEST(Selection, TheBestScoreWinsAndTheLoserBidsAgainForTheRest) {
  EXPECT_EQ(steps(chain(5), {producers_of_anchor("small", 2), offering("large", {{{1, 2, 3}, {3}}})}),
            "large(1 2 3) small(4 5)");
  EXPECT_EQ(steps(chain(6), {producers_of_anchor("small", 3), offering("large", {{{1, 2, 3, 4}, {4}}})}),
            "large(1 2 3 4) small(5 6)");
}

TEST(Selection, TiesGoToTheEarlierProviderAndThenTheLaterAnchor) {
  EXPECT_EQ(steps(chain(3), {producers_of_anchor("a", 2), producers_of_anchor("b", 2)}), "a(1) a(2 3)");
}

TEST(Selection, ABetterKernelWinsTheSameSegmentByItsEfficiencyOrItsTime) {
  const Script plain = offering("plain", {{{1, 2}, {2}}});
  EXPECT_EQ(steps(chain(2), {plain, offering("fast", {{{1, 2}, {2}, 1.01}})}), "fast(1 2)");
  EXPECT_EQ(steps(chain(2), {plain, offering("timed", {{{1, 2}, {2}, 1, 2.9e-6}})}), "timed(1 2)");
  EXPECT_EQ(steps(chain(2), {offering("timed", {{{1, 2}, {2}, 1, 3.1e-6}}), plain}), "plain(1 2)");
}

TEST(Selection, AScoreOfZeroWinsAndANegativeOneDoesNot) {
  GraphBuilder g;
  const NodeId x = g.input({7, 13});
  const Graph graph = g.finish({g.matmul(x, g.transpose(x))});
  EXPECT_EQ(steps(graph, {offering("same", {{{1, 2}, {2}}})}), "same(1 2)");
  EXPECT_EQ(steps(graph, {offering("slow", {{{1, 2}, {2}, 0.99}})}), "unfused(1 2)");
}

TEST(Selection, ReadingAViewFromMemoryCostsAKernel) {
  GraphBuilder g;
  const NodeId transposed = g.transpose(g.input({10, 25}));
  const NodeId result = g.exp(transposed);
  const Script needs_dense = offering("dense", {{{result}, {result}, 1.5}});
  EXPECT_EQ(steps(g.finish({result}), {needs_dense}), "unfused(1 2)");
  EXPECT_EQ(steps(g.finish({result, transposed}), {needs_dense}), "unfused(1) dense(2)");
}

TEST(Selection, ACheapProducerIsRecomputedAndItsSavingCountsOnce) {
  GraphBuilder g;
  const NodeId shared = g.exp(g.input({250}));
  const NodeId first = g.abs(shared);
  const Graph graph = g.finish({first, g.negative(shared)});
  EXPECT_EQ(steps(graph, {producers_of_anchor("a", 2)}), "a(1 2) a(1 3)");

  const Explanation explanation = fake_planner({producers_of_anchor("a", 2)}).explain(graph);
  EXPECT_EQ(explanation.segments[1].recomputed, Ids{shared});
  EXPECT_EQ(explanation.segments[0].recomputed, Ids{});
  EXPECT_NEAR(explanation.segments[0].score + explanation.segments[1].score, 3e-6, 1e-12);
  EXPECT_NEAR(explanation.unfused_seconds - explanation.seconds, 3e-6, 1e-12);
}

TEST(Selection, RecomputingBeatsStoringOnlyIfItsShareOfTheSavingCoversItsCost) {
  GraphBuilder g;
  const NodeId shared = g.exp(g.input({250}));
  const NodeId first = g.abs(shared);
  const Graph graph = g.finish({first, g.negative(shared)});
  const auto recomputing_in = [&](double seconds) {
    return steps(
        graph, {producers_of_anchor("lone", 1), offering("a", {{{1, 2}, {2}, 1, seconds}, {{1, 3}, {3}, 1, seconds}})});
  };
  // Storing it takes three kernels of 3 us.
  EXPECT_EQ(recomputing_in(4.4e-6), "a(1 2) a(1 3)");
  EXPECT_EQ(recomputing_in(4.6e-6), "lone(1) lone(2) lone(3)");
}

TEST(Selection, ADemandedNodeThatAWinnerOnlyPassesThroughIsStillStored) {
  Graph graph = chain(2);
  graph.outputs = {1, 2};
  EXPECT_EQ(steps(graph, {offering("a", {{{1, 2}, {2}}})}), "unfused(1) a(1 2)");
}

TEST(Selection, AnOfferThatWouldCloseACycleLoses) {
  GraphBuilder g;
  const NodeId before = g.exp(g.input({4, 4}));
  const NodeId product = g.matmul(before, before);
  const NodeId after = g.add(before, product);
  const Script around = offering("around", {{{before, after}, {before, after}}});
  EXPECT_EQ(steps(g.finish({after}), {around}), "unfused(1) unfused(2) unfused(3)");
  EXPECT_THAT(fake_planner({around}).explain(g.finish({after})).text(),
              HasSubstr("refused: around: its offer would close a cycle"));
}

TEST(Selection, OfTwoOffersThatWouldWaitForEachOtherOnlyOneWins) {
  GraphBuilder g;
  const NodeId x = g.input({250});
  const NodeId a = g.exp(x);
  const NodeId b = g.abs(a);
  const NodeId c = g.negative(x);
  const NodeId d = g.exp(c);
  // The first reads c and stores a; the second reads a and stores c. The way back from a to c climbs through d.
  EXPECT_EQ(steps(g.finish({b, d}), {offering("first", {{{a, d}, {a, d}}}), offering("second", {{{b, c}, {b, c}}})}),
            "unfused(3) first(1 4) unfused(2)");
}

TEST(Selection, EachRoundIsSettledBeforeTheNextBegins) {
  Script packer = producers_of_anchor("packer", 9);
  packer.round = Round::kPacking;
  EXPECT_EQ(steps(chain(5), {packer, offering("segment", {{{2}, {2}}, {{4}, {4}}})}),
            "packer(1) segment(2) packer(3) segment(4) packer(5)");
}

TEST(Selection, FusersAreAskedAgainOnceANodeIsDemanded) {
  const Script patient{"patient", [](const Auction& auction, NodeId anchor) -> Bid {
                         if (anchor == 3 || !auction.is_demanded(anchor)) return Pass{};
                         return Offer{{anchor}, {anchor}};
                       }};
  EXPECT_EQ(steps(chain(4), {patient}), "patient(1) patient(2) unfused(3) patient(4)");
}

TEST(Selection, AnInvalidOfferOrAThrowingBidIsARefusal) {
  const std::pair<Offer, const char*> cases[] = {
      {{}, "it has no output"},
      {{{2, 99}, {2}}, "%99 is not in the graph"},
      {{{0, 1}, {1}}, "%0 is not open"},
      {{{1}, {2}}, "the output %2 is not among its nodes"},
      {{{1, 2}, {1}}, "%2 leads to no output"},
      {{{2}, {2}, 0}, "its efficiency"},
      {{{2}, {2}, NAN}, "its efficiency"},
      {{{2}, {2}, 1, -1.0}, "its time"},
  };
  for (const auto& [offer, reason] : cases) {
    const Script script{"bad", [offer = offer](const Auction&, NodeId) { return offer; }};
    EXPECT_EQ(steps(chain(2), {script}), "unfused(1) unfused(2)");
    EXPECT_THAT(fake_planner({script}).explain(chain(2)).text(),
                HasSubstr(std::string("refused: bad: its offer is not valid: ") + reason));
  }
  const Script thrower{"thrower", [](const Auction&, NodeId) -> Bid { throw std::runtime_error("no luck"); }};
  EXPECT_THAT(fake_planner({thrower}).explain(chain(1)).text(), HasSubstr("refused: thrower: its bid threw: no luck"));
}

TEST(Selection, NoProviderMayFuseAcrossABarrier) {
  GraphBuilder g;
  const NodeId barrier = g.apply(Op::kBarrier, {g.exp(g.input({1024}))});
  const Graph graph = g.finish({g.exp(barrier)});
  const Script greedy = offering("greedy", {{{1, 2, 3}, {3}}, {{1, 2}, {2}}});
  EXPECT_EQ(steps(graph, {greedy}), "greedy(1 2) unfused(3)");
  const Script stubborn = offering("stubborn", {{{1, 2, 3}, {2, 3}}});
  EXPECT_THAT(fake_planner({stubborn}).explain(graph).text(), HasSubstr("not valid: it fuses across the barrier %2"));
}

TEST(Selection, AFailedBuildNamesTheProviderUnlessTheDeviceIsToBlame) {
  const auto failure = [](const auto& thrown) {
    Script script = producers_of_anchor("fragile", 2);
    script.on_build = [&](const Graph&, FakeOperation&) { throw thrown; };
    return error_from([&] { fake_planner({script}).plan(chain(2)); });
  };
  EXPECT_EQ(failure(std::runtime_error("oops")).code(), ErrorCode::kProviderFailed);
  EXPECT_THAT(failure(std::runtime_error("oops")).what(), testing::ContainsRegex("\"fragile\".*oops"));
  EXPECT_EQ(failure(42).code(), ErrorCode::kProviderFailed);
  EXPECT_EQ(failure(Error(ErrorCode::kInternal, "oops")).code(), ErrorCode::kProviderFailed);
  EXPECT_EQ(failure(Error(ErrorCode::kUnsupported, "no f64")).code(), ErrorCode::kUnsupported);
}

TEST(Selection, StepsCarryTheirProviderAndSlotsAndSeeWhatIsRounded) {
  GraphBuilder g;
  g.scalar({});
  const NodeId table = g.input({8, 2}, f16);
  const NodeId rows = g.take(table, g.input({3}, i64));
  const NodeId result = g.add(rows, g.scalar({3, 2}, f16));
  Script script = producers_of_anchor("a", 9);
  std::vector<bool> rounded;
  script.on_build = [&](const Graph& graph, FakeOperation& operation) {
    for (const NodeId id : operation.segment.nodes) rounded.push_back(graph[id].rounded);
  };

  const Plan plan = fake_planner({script}).plan(g.finish({result}));
  ASSERT_EQ(plan.steps.size(), 1U);
  EXPECT_EQ(plan.steps[0].revision, FakeProvider::kRevision);
  EXPECT_EQ(plan.steps[0].scalars, std::vector<std::uint32_t>{1});
  EXPECT_EQ(plan.steps[0].checks, std::vector<std::uint32_t>{0});
  EXPECT_EQ(rounded, (std::vector{false, false, true}));
}

TEST(Selection, AHundredThousandOpsThatShareAConstantTakeAFewBidsEach) {
  constexpr int kOps = 100'000;
  GraphBuilder g;
  NodeId last = g.input({250});
  for (int i = 0; i < kOps; ++i) last = g.add(last, g.constant({250}, 1));
  const Script inner = producers_of_anchor("a", 11);
  int bids = 0;
  const Script counted{"a", [&](const Auction& auction, NodeId anchor) { return ++bids, inner.bid(auction, anchor); }};

  EXPECT_EQ(fake_planner({counted}).plan(g.finish({last})).steps.size(), kOps / 10U);
  EXPECT_LT(bids, 3 * kOps);
}

Explanation contested_explanation(const std::string& rival, const std::string& reason) {
  Graph graph = chain(3);
  for (const NodeId id : {1, 2}) graph[id].tag = "twice";
  graph[3].location = Location::current();
  const Script refuser{"picky", [=](const Auction&, NodeId) { return Refusal{reason}; }};
  return fake_planner({producers_of_anchor(rival, 2), producers_of_anchor("winner", 3), refuser}).explain(graph);
}

TEST(Explanation, TellsWhoWonWhatAndWhoLostWhy) {
  const Explanation explanation = contested_explanation("rival", "too small");
  const Location location = explanation.graph[3].location;
  EXPECT_EQ(explanation.text(),
            absl::StrCat("3 ops in 1 segment on fake\n"
                         "Estimated 3.00 us, against 9.00 us op by op; 0 bytes for intermediate values\n"
                         "\n"
                         "1. winner: 3.00 us, saves 6.00 us (3 fake nodes)\n"
                         "    reads %0 f32(250)\n"
                         "    [twice] exp x2\n    ",
                         location.file_name(), ":", location.line(),
                         ": exp\n"
                         "    stores %3 f32(250)\n"
                         "    lost: rival, whose offer of 2 nodes saves 3.00 us\n"
                         "    refused: picky: too small\n"));
}

TEST(Explanation, GraphvizHasAClusterPerSegmentAndACopyOfWhatIsRecomputed) {
  GraphBuilder g;
  const NodeId shared = g.exp(g.input({250}));
  const NodeId first = g.abs(shared);
  const std::string dot =
      fake_planner({producers_of_anchor("a", 2)}).explain(g.finish({first, g.negative(shared)})).graphviz();
  for (const char* part : {"digraph sinter {", "subgraph cluster_1", "subgraph cluster_2", "n0 -> n1_1;", "n1_1 -> n2;",
                           "n0 -> n1_2;", "n1_2 -> n3;", "n1_2 [label=\"%1 exp f32(250)\\l\", style=dashed];"}) {
    EXPECT_THAT(dot, HasSubstr(part));
  }
}

TEST(Explanation, NamesAndReasonsStayText) {
  const Explanation explanation = contested_explanation("a\"];b\\", "x &lt; y\nz");
  EXPECT_THAT(explanation.text(), HasSubstr("x &lt; y\\x0az\n"));
  EXPECT_THAT(explanation.graphviz(), HasSubstr(R"(lost: a\"];b\\, whose)"));
  EXPECT_THAT(explanation.graphviz(), HasSubstr(R"(x &amp;lt; y\\x0az\l)"));
}

}  // namespace
}  // namespace sinter
