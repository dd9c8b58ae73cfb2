// Seeded random graphs and random bids. Each plan is run step by step in real memory, against the interpreter.
#include <algorithm>
#include <random>
#include <stdexcept>

#include "fusers/segment.h"
#include "gtest/gtest.h"
#include "ir/interpreter/interpreter.h"
#include "passes/rewrite.h"
#include "passes/selection/auction_state.h"
#include "tests/passes/fake_planner.h"

namespace sinter {
namespace {

using Random = std::mt19937;

constexpr int kSeeds = 300;
constexpr int kInputs = 3;
constexpr std::int64_t kSide = 4;

/// Every value has 16 elements of i32, so that any buffer fits any value and a wrong one shows in the result.
NodeId append_random_op(GraphBuilder& g, const Ids& values, Random& random) {
  const auto pick = [&] { return values[values.size() - 1 - random() % std::min<std::size_t>(values.size(), 6)]; };
  const NodeId a = pick();
  const NodeId b = random() % 3 == 0 ? values[random() % values.size()] : pick();
  const Shape square{kSide, kSide};
  switch (random() % 10) {
    case 0:
      return g.negative(a);
    case 1:
      return g.transpose(a);
    case 2:
      return g.view(g.reshape(a, {kSide * kSide}), {square, {-kSide, -1}, kSide * kSide - 1});
    case 3:
      return g.matmul(a, b);
    case 4:
      return g.view(g.reduce(Op::kSum, a, 1), {square, {1, 0}});
    case 5:
      return g.view(g.concat({a, b}), {square, {kSide, 1}, 2 * kSide});
    case 6:
      return g.add(a, g.view(g.constant({}, 7, i32), {square, {0, 0}}));
    case 7:
      return g.reshape(g.reduce(Op::kMax, g.reshape(a, {kSide * kSide, 1}), 1), square);
    default:
      return g.apply(random() % 2 == 0 ? Op::kXor : Op::kSubtract, {a, b});
  }
}

Graph random_graph(Random& random) {
  GraphBuilder g;
  Ids values;
  for (int i = 0; i < kInputs; ++i) {
    values.push_back(g.input({kSide, kSide}, i32));
    g[values.back()].dead = random() % 4 != 0;
  }
  for (int i = 0; i < 40; ++i) {
    values.push_back(append_random_op(g, values, random));
    g[values.back()].held = random() % 16 == 0;
  }
  Ids outputs{values.back()};
  for (int i = 0; i < 3; ++i) outputs.push_back(values[random() % values.size()]);
  return g.finish(outputs);
}

/// Some open nodes near the anchor, connected or not. It stores those that must be outputs, and a few more.
Offer random_offer(const Auction& auction, NodeId anchor, Random& random) {
  Offer offer{.nodes = {anchor}, .efficiency = 1.0 + random() % 4};
  const NodeId reach = random() % 4 == 0 ? 30 : 5;
  for (NodeId i = random() % 6; i > 0; --i) {
    const NodeId id = anchor - random() % std::min(anchor + 1, reach);
    if (auction.is_open(id)) offer.nodes.push_back(id);
  }
  sort_and_deduplicate(offer.nodes);
  for (const NodeId id : offer.nodes) {
    const auto users = auction.users(id);
    const bool is_read = std::any_of(users.begin(), users.end(), [&](NodeId u) { return is_among(offer.nodes, u); });
    if (!is_read || random() % 3 == 0) offer.outputs.push_back(id);
  }
  return offer;
}

/// The segment as a graph of its own, whose input slots are the segment's inputs.
Graph extract(const Graph& graph, const Segment& segment) {
  GraphBuilder g;
  Renaming renaming(graph.size(), kNoNode);
  for (const NodeId id : segment.inputs) renaming[id] = g.input(graph[id].shape, graph[id].dtype);
  for (const NodeId id : segment.nodes) {
    renaming[id] = g.append(graph[id]);
    apply_renaming(g[renaming[id]].operands, renaming);
  }
  Ids outputs = segment.outputs;
  apply_renaming(outputs, renaming);
  return g.finish(outputs);
}

/// The buffers of one run.
struct Memory {
  Memory(const Plan& plan, std::vector<Bytes> given) : plan(plan), inputs(std::move(given)), arena(plan.arena_bytes) {
    for (const ResultBuffer& result : plan.results) results.emplace_back(result.bytes);
  }

  std::span<std::byte> at(Place place, std::int64_t bytes) {
    Bytes* buffer = &arena;
    if (place.kind == Place::Kind::kInput) buffer = &inputs.at(place.index);
    if (place.kind == Place::Kind::kResult) {
      const auto reused = plan.results.at(place.index).reused_input;
      buffer = reused ? &inputs.at(*reused) : &results.at(place.index);
    }
    const std::int64_t offset = place.kind == Place::Kind::kArena ? place.index : 0;
    if (offset + bytes > std::ssize(*buffer)) throw std::out_of_range("a place is outside its buffer");
    return std::span(*buffer).subspan(offset, bytes);
  }
  Bytes read(Place place, const Node& node) {
    const auto bytes = at(place, node.bytes());
    return {bytes.begin(), bytes.end()};
  }

  void run(const Graph& graph, const Step& step) {
    const FakeOperation& operation = operation_of(step);
    const auto scribble = [&] {
      std::ranges::fill(at({Place::Kind::kArena, step.scratch_offset}, operation.scratch), std::byte{0xab});
    };
    scribble();
    std::vector<Bytes> operands;
    operands.reserve(step.inputs.size());
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      operands.push_back(read(step.inputs[i], graph[operation.segment.inputs[i]]));
    }
    const std::vector<Bytes> values = interpret(extract(graph, operation.segment), operands, {});
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::ranges::copy(values[i], at(step.outputs[i], std::ssize(values[i])).begin());
    }
    scribble();
  }

  const Plan& plan;
  std::vector<Bytes> inputs;
  std::vector<Bytes> results;
  Bytes arena;
};

TEST(RandomPlans, DeliverWhatTheInterpreterComputesAndLeaveHeldValuesComputable) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Graph graph = random_graph(random);
    std::vector<Bytes> inputs(kInputs, Bytes(graph[0].bytes()));
    for (Bytes& input : inputs) std::ranges::generate(input, [&] { return static_cast<std::byte>(random()); });

    Graph optimized = graph;
    optimize(optimized);
    Script script{"random", [&](const Auction& auction, NodeId id) { return random_offer(auction, id, random); },
                  [&](const Graph&, FakeOperation& operation) {
                    operation.scratch = random() % 3 * 200;
                    operation.overwrites = [&](int, int) { return random() % 4 != 0; };
                  }};
    script.packing_key = [&](const FakeOperation&) { return Bytes(random() % 3); };
    const Plan plan = fake_planner({script}, script).plan(graph);
    Memory memory(plan, inputs);
    for (const Step& step : plan.steps) memory.run(optimized, step);

    // What is left afterwards: the inputs as they now are, and each delivered value as a new input.
    Graph later = graph;
    std::vector<Bytes> later_inputs = memory.inputs;
    for (const auto& [id, place] : plan.deliveries) {
      later[id] = {Op::kInput, i32, graph[id].shape, {}, {std::ssize(later_inputs)}};
      later_inputs.push_back(memory.read(place, graph[id]));
    }
    for (const NodeId id : graph.outputs) ASSERT_EQ(later[id].op, Op::kInput);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].held || (graph[id].op == Op::kInput && !graph[id].dead)) graph.outputs.push_back(id);
    }
    later.outputs = graph.outputs;
    ASSERT_EQ(interpret(later, later_inputs, {}), interpret(graph, inputs, {}));
  }
}

/// `waits_for` with no pruning. `before` holds what each node waits for directly.
bool reaches(const std::vector<Ids>& before, NodeId from, NodeId source) {
  Ids found{from};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const NodeId id : before[found[next]]) {
      if (std::ranges::find(found, id) == found.end()) found.push_back(id);
    }
  }
  return std::ranges::find(found, source) != found.end();
}

TEST(RandomPlans, ThePrunedSearchForDependenciesAgreesWithAFullOne) {
  const CostModel costs(kFakeDevice);
  for (int seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    Graph graph = random_graph(random);
    optimize(graph);
    AuctionState state(graph, costs);
    std::vector<Ids> before;
    before.reserve(graph.size());
    for (const Node& node : graph.nodes) before.push_back(node.operands);

    for (int turn = 0; turn < 100; ++turn) {
      const NodeId node = random() % graph.size();
      const NodeId source = random() % graph.size();
      ASSERT_EQ(state.waits_for({&node, 1}, {&source, 1}), reaches(before, node, source)) << seed;
      if (turn % 4 != 0 || !state.is_open(node)) continue;
      const Segment segment = make_segment(graph, random_offer(state, node, random));
      if (state.would_close_cycle(segment)) continue;
      const Ids owned = state.would_own(segment);
      state.award(segment, owned);
      for (const NodeId id : owned) before[id] = segment.inputs;
    }
  }
}

TEST(Dependencies, AFusersQueryGivesUpOnALongSearchAndTheSelectorsDoesNot) {
  GraphBuilder g;
  const NodeId x = g.input({4});
  const NodeId unrelated = g.abs(x);
  NodeId last = x;
  for (int i = 0; i < 20'000; ++i) last = g.exp(last);
  const NodeId end = g.negative(last);
  const Graph graph = g.finish({unrelated, end});
  const CostModel costs(kFakeDevice);
  const AuctionState state(graph, costs);

  EXPECT_TRUE(state.waits_for({&last, 1}, {&unrelated, 1}));
  EXPECT_FALSE(state.would_close_cycle(make_segment(graph, {{unrelated, end}, {unrelated, end}})));
}

}  // namespace
}  // namespace sinter
