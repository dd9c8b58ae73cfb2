// Where values live, and which are handed back.
#include "gtest/gtest.h"
#include "passes/arena.h"
#include "tests/passes/fake_planner.h"

namespace sinter {
namespace {

using Kind = Place::Kind;

constexpr std::int64_t kBytes = 1024;
const Shape kShape{16, 16};

const Script kInPlace{
    .on_build = [](const Graph&, FakeOperation& operation) { operation.overwrites = [](int, int) { return true; }; }};

std::optional<Place> delivery(const Plan& plan, NodeId node) {
  for (const Delivery& delivered : plan.deliveries) {
    if (delivered.node == node) return delivered.place;
  }
  return std::nullopt;
}

NodeId exp_times(GraphBuilder& g, NodeId x, int count) {
  for (int i = 0; i < count; ++i) x = g.exp(x);
  return x;
}

TEST(Arena, FillsTheSmallestGapAndJoinsGapsThatTouch) {
  ArenaLayout arena;
  for (const std::int64_t bytes : {512, 1, 256, 256}) static_cast<void>(arena.allocate(bytes));
  arena.release(0, 512);
  arena.release(768, 256);
  EXPECT_EQ(arena.allocate(200), 768);
  arena.release(768, 200);
  arena.release(512, 1);
  EXPECT_EQ(arena.allocate(1024), 0);
  arena.release(1024, 256);
  EXPECT_EQ(arena.allocate(512), 1024);
  EXPECT_EQ(arena.bytes(), 1536);
}

TEST(MemoryPlanning, AChainTakesTurnsInTwoBuffers) {
  GraphBuilder g;
  const NodeId last = exp_times(g, g.dead_input(kShape), 9);
  const Plan plan = fake_planner({}).plan(g.finish({last}));
  EXPECT_EQ(plan.arena_bytes, 2 * kBytes);
  ASSERT_EQ(plan.results.size(), 1U);
  EXPECT_EQ(plan.results[0].bytes, kBytes);
  EXPECT_EQ(plan.results[0].reused_input, std::nullopt);
}

TEST(MemoryPlanning, ValuesThatOneAllocationCannotHoldTakeTurnsInResults) {
  DeviceProperties small = kFakeDevice;
  small.max_allocation_bytes = 2 * kBytes;
  GraphBuilder g;
  const NodeId last = exp_times(g, g.input(kShape), 9);
  const Plan plan = fake_planner({}, {}, small).plan(g.finish({last}));
  EXPECT_EQ(plan.arena_bytes, kBytes);
  EXPECT_EQ(plan.results.size(), 2U);
  for (const Step& step : plan.steps) EXPECT_NE(step.inputs[0], step.outputs[0]);
}

TEST(MemoryPlanning, AChainThatMayOverwriteLivesInItsResultOrItsDeadInput) {
  for (const bool dead : {false, true}) {
    GraphBuilder g;
    const NodeId last = exp_times(g, dead ? g.dead_input(kShape) : g.input(kShape), 4);
    const Plan plan = fake_planner({}, kInPlace).plan(g.finish({last}));
    EXPECT_EQ(plan.arena_bytes, 0);
    ASSERT_EQ(plan.results.size(), 1U);
    EXPECT_EQ(plan.results[0].reused_input, dead ? std::optional(0U) : std::nullopt);
  }
}

TEST(MemoryPlanning, AnInputIsSparedWhileAnythingCouldStillNeedIt) {
  using Recipe = std::function<Ids(GraphBuilder&, NodeId x)>;
  const auto alias = [](GraphBuilder& g, NodeId x, bool dead) {
    return g.append({.shape = {256}, .attributes = g[x].attributes, .dead = dead});
  };
  const std::pair<const char*, Recipe> cases[] = {
      {"the sizes differ", [](auto& g, NodeId x) { return Ids{g.cast(x, f16)}; }},
      {"it is an output", [](auto& g, NodeId x) { return Ids{g.exp(x), x}; }},
      {"a reshape of it is an output", [](auto& g, NodeId x) { return Ids{g.exp(x), g.reshape(x, {256})}; }},
      {"a later step reads it", [](auto& g, NodeId x) { return Ids{g.exp(x), g.cast(x, f16)}; }},
      {"a later step reads its alias",
       [&](auto& g, NodeId x) { return Ids{g.exp(x), g.cast(alias(g, x, true), f16)}; }},
      {"a live input is its alias", [&](auto& g, NodeId x) { return alias(g, x, false), Ids{g.exp(x)}; }},
      {"a held value that is not stored reads it",
       [](auto& g, NodeId x) {
         const NodeId held = g.transpose(x);
         g[held].held = true;
         return Ids{g.exp(held)};
       }},
  };
  for (const auto& [reason, recipe] : cases) {
    GraphBuilder g;
    const Ids outputs = recipe(g, g.dead_input(kShape));
    for (const ResultBuffer& result : fake_planner({}, kInPlace).plan(g.finish(outputs)).results) {
      EXPECT_EQ(result.reused_input, std::nullopt) << reason;
    }
  }
}

TEST(MemoryPlanning, ABufferThatAStepReadsTwiceIsOverwrittenOnlyIfBothReadsAllowIt) {
  GraphBuilder g;
  const NodeId x = g.dead_input(kShape);
  const NodeId alias = g.append({.shape = {256}, .attributes = g[x].attributes, .dead = true});
  const Graph graph = g.finish({g.add(x, g.view(alias, {kShape, {1, 16}}))});
  const Script first_only{.on_build = [](const Graph&, FakeOperation& operation) {
    operation.overwrites = [](int input, int) { return input == 0; };
  }};
  EXPECT_EQ(fake_planner({}, first_only).plan(graph).results[0].reused_input, std::nullopt);
  EXPECT_EQ(fake_planner({}, kInPlace).plan(graph).results[0].reused_input, 0U);
}

TEST(MemoryPlanning, AResultTakesOverAnInputRatherThanAnIntermediateValue) {
  GraphBuilder g;
  const NodeId kept = g.input(kShape);
  const NodeId update = g.add(kept, kept);
  const NodeId state = g.append({.shape = kShape, .attributes = {1}, .dead = true});
  EXPECT_EQ(fake_planner({}, kInPlace).plan(g.finish({g.add(update, state)})).results[0].reused_input, 1U);
}

TEST(MemoryPlanning, ReshapesAndRepeatsOfAnOutputShareItsBufferAndRunNothing) {
  GraphBuilder g;
  const NodeId x = g.input(kShape);
  const NodeId result = g.exp(x);
  const NodeId flat = g.reshape(result, {256});
  const NodeId flat_input = g.reshape(x, {256});
  const Plan plan = fake_planner({}).plan(g.finish({flat, result, flat, flat_input}));

  EXPECT_EQ(plan.steps.size(), 1U);
  EXPECT_EQ(plan.deliveries.size(), 3U);
  EXPECT_EQ(delivery(plan, result), (Place{Kind::kResult, 0}));
  EXPECT_EQ(delivery(plan, flat), (Place{Kind::kResult, 0}));
  EXPECT_EQ(delivery(plan, flat_input), (Place{Kind::kInput, 0}));
}

TEST(MemoryPlanning, AHeldValueIsDeliveredOnlyIfItIsStoredAnyway) {
  GraphBuilder g;
  const NodeId held = g.exp(g.input(kShape));
  g[held].held = true;
  const Graph graph = g.finish({g.abs(held)});

  const Plan unfused = fake_planner({}, kInPlace).plan(graph);
  EXPECT_EQ(delivery(unfused, held), (Place{Kind::kResult, 0}));
  EXPECT_EQ(delivery(unfused, graph.outputs[0]), (Place{Kind::kResult, 1}));
  const Plan fused = fake_planner({producers_of_anchor("a", 2)}).plan(graph);
  EXPECT_EQ(fused.steps.size(), 1U);
  EXPECT_EQ(delivery(fused, held), std::nullopt);
}

TEST(MemoryPlanning, ScratchIsSharedBetweenSteps) {
  GraphBuilder g;
  const NodeId last = exp_times(g, g.input(kShape), 2);
  const Script hungry{.on_build = [](const Graph&, FakeOperation& operation) { operation.scratch = 4000; }};
  const Plan plan = fake_planner({}, hungry).plan(g.finish({last}));
  EXPECT_EQ(plan.arena_bytes, kBytes + 4096);
  for (const Step& step : plan.steps) EXPECT_EQ(step.scratch_offset, kBytes);
}

}  // namespace
}  // namespace sinter
