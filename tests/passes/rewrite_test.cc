// Simplification, CSE, DCE and rounding.
#include "passes/rewrite.h"

#include <functional>

#include "gtest/gtest.h"
#include "passes/rounding.h"
#include "tests/ir/graph_builder.h"

namespace sinter {
namespace {

using Ids = std::vector<NodeId>;
using Recipe = std::function<NodeId(GraphBuilder&, NodeId x)>;

/// The names of the ops that are left of `recipe`, applied to an input of shape (2, 3).
std::string ops_left(const Recipe& recipe, DType dtype = f32) {
  GraphBuilder g;
  const NodeId result = recipe(g, g.input({2, 3}, dtype));
  Graph graph = g.finish({result});
  verify(graph);
  optimize(graph);
  verify(graph);
  std::string names;
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kInput) names += (names.empty() ? "" : " ") + std::string(info(node.op).name);
  }
  return names;
}

NodeId strict(GraphBuilder& g, NodeId id) {
  g[id].strict = true;
  return id;
}

NodeId over_one(GraphBuilder& g, Op op, NodeId x) { return g.reduce(op, g.reshape(x, {6, 1}), 1); }

TEST(Simplify, DropsWhatChangesNoBit) {
  const std::pair<Recipe, const char*> cases[] = {
      {[](auto& g, NodeId x) { return g.exp(g.reshape(x, {2, 3})); }, "exp"},
      {[](auto& g, NodeId x) { return g.exp(g.transpose(g.transpose(x))); }, "exp"},
      {[](auto& g, NodeId x) { return g.view(g.transpose(x), {{2}, {2}, 1}); }, "view"},
      {[](auto& g, NodeId x) { return g.reshape(g.exp(x), {6}); }, "exp"},
      {[](auto& g, NodeId x) { return g.add(x, g.view(g.scalar({}), {{2, 3}, {0, 0}})); }, "scalar add"},
      {[](auto& g, NodeId) { return g.transpose(g.constant({2, 3}, 1)); }, "constant"},
      {[](auto& g, NodeId x) { return g.exp(g.negative(g.negative(x))); }, "exp"},
      {[](auto& g, NodeId x) { return g.abs(g.abs(x)); }, "abs"},
      {[](auto& g, NodeId x) { return g.concat({x}); }, ""},
      {[](auto& g, NodeId x) { return g.cast(x, f32); }, ""},
      {[](auto& g, NodeId x) { return over_one(g, Op::kMax, x); }, ""},
      {[](auto& g, NodeId x) { return over_one(g, Op::kArgMin, x); }, "constant"},
      {[](auto& g, NodeId x) { return strict(g, g.concat({strict(g, g.exp(x))})); }, "exp"},
  };
  for (const auto& [recipe, left] : cases) EXPECT_EQ(ops_left(recipe), left);
  EXPECT_EQ(ops_left([](auto& g, NodeId x) { return over_one(g, Op::kSum, x); }, i32), "");
  EXPECT_EQ(ops_left([](auto& g, NodeId x) { return g.apply(Op::kNot, {g.apply(Op::kNot, {x})}); }, boolean), "");
}

TEST(Simplify, KeepsWhatCouldChangeABit) {
  const std::pair<Recipe, const char*> cases[] = {
      {[](auto& g, NodeId x) { return g.cast(g.cast(x, bf16), f32); }, "cast cast"},
      {[](auto& g, NodeId x) { return g.add(x, g.constant({2, 3}, 0)); }, "constant add"},
      {[](auto& g, NodeId x) { return g.multiply(x, g.constant({2, 3}, 0)); }, "constant multiply"},
      {[](auto& g, NodeId x) { return g.apply(Op::kSubtract, {x, x}); }, "subtract"},
      {[](auto& g, NodeId x) { return over_one(g, Op::kSum, x); }, "view sum"},
      {[](auto& g, NodeId x) { return g.exp(g.reshape(g.transpose(x), {6})); }, "view view exp"},
      {[](auto& g, NodeId) { return g.transpose(g.append({Op::kIota, i64, {2, 3}})); }, "iota view"},
      {[](auto& g, NodeId x) { return g.abs(strict(g, g.cast(g.exp(x), f32))); }, "exp cast abs"},
  };
  for (const auto& [recipe, left] : cases) EXPECT_EQ(ops_left(recipe), left);
}

TEST(Simplify, AHeldViewThatIsBypassedLeavesItsSourceHeld) {
  GraphBuilder g;
  const NodeId source = g.exp(g.input({2, 3}));
  const NodeId held = g.transpose(source);
  g[held].held = true;
  Graph graph = g.finish({g.abs(g.transpose(held))});

  const Renaming renaming = optimize(graph);
  EXPECT_EQ(renaming[held], kNoNode);
  EXPECT_TRUE(graph[renaming[source]].held);
}

TEST(Cse, MergesEqualNodesAndWhatIsHeldOfThem) {
  GraphBuilder g;
  const NodeId x = g.input({4});
  const NodeId first = g.abs(g.exp(x));
  const NodeId second = g.abs(g.exp(x));
  g[second].held = true;
  Graph graph = g.finish({g.add(first, second)});

  const Renaming renaming = optimize(graph);
  EXPECT_EQ(graph.size(), 4U);
  EXPECT_EQ(renaming[first], renaming[second]);
  EXPECT_TRUE(graph[renaming[first]].held);
}

TEST(Cse, KeepsApartWhatOnlyLooksEqual) {
  EXPECT_EQ(ops_left([](auto& g, NodeId) { return g.add(g.scalar({2}), g.scalar({2})); }), "scalar scalar add");
  EXPECT_EQ(ops_left([](auto& g, NodeId) { return g.add(g.constant({2}, 0), g.constant({2}, 0x80000000)); }),
            "constant constant add");
  EXPECT_EQ(ops_left([](auto& g, NodeId x) { return g.add(g.exp(x), strict(g, g.exp(x))); }), "exp exp add");
  const auto two_takes = [](GraphBuilder& g, NodeId x) {
    const NodeId indices = g.input({2}, i64);
    return g.add(g.take(x, indices), g.take(x, indices));
  };
  EXPECT_EQ(ops_left(two_takes), "take take add");
}

TEST(Dce, KeepsOnlyWhatLeadsToAnOutput) {
  GraphBuilder g;
  const NodeId x = g.input({4});
  g.add(x, g.input({4}));
  Graph graph = g.finish({g.exp(x)});

  EXPECT_EQ(remove_unused(graph), (Renaming{0, kNoNode, kNoNode, 1}));
  EXPECT_EQ(graph.outputs, Ids{1});
  EXPECT_EQ(graph[1].op, Op::kExp);
}

/// Whether `op(x, x)` is rounded when `recipe` reads it, and only the negation of its result is stored.
bool is_rounded(DType dtype, Op op, const Recipe& recipe) {
  GraphBuilder g;
  const NodeId x = g.input({2, 2}, dtype);
  const NodeId value = g.apply(op, {x, x});
  Graph graph = g.finish({g.negative(g.cast(g.abs(g.cast(recipe(g, value), f32)), f64))});
  mark_rounded(graph, graph.outputs);
  EXPECT_TRUE(graph[graph.outputs[0]].rounded);
  return graph[value].rounded;
}

TEST(Rounding, AHalfIsRoundedWhereExtraPrecisionWouldShow) {
  const std::pair<Recipe, bool> cases[] = {
      {[](auto& g, NodeId v) { return g.exp(v); }, false},
      {[](auto& g, NodeId v) { return g.reduce(Op::kSum, g.transpose(v), 0); }, false},
      {[](auto& g, NodeId v) { return g.cast(v, f32); }, true},
      {[](auto& g, NodeId v) { return g.apply(Op::kLess, {v, g.input({2, 2}, f16)}); }, true},
      {[](auto& g, NodeId v) { return g.reduce(Op::kArgMax, v, 0); }, true},
      {[](auto& g, NodeId v) { return g.matmul(g.input({2, 4}, f16), g.concat({g.transpose(v), v})); }, true},
      {[](auto& g, NodeId v) { return strict(g, g.exp(g.take(v, g.input({1}, i64)))); }, true},
      {[](auto& g, NodeId v) { return g.exp(strict(g, v)); }, true},
  };
  for (const auto& [recipe, rounded] : cases) EXPECT_EQ(is_rounded(f16, Op::kAdd, recipe), rounded);
}

TEST(Rounding, AProductMayBeContractedOnlyIfItHasOneUse) {
  const auto add_to_itself = [](GraphBuilder& g, NodeId v) { return g.add(v, v); };
  const auto add_to_another = [](GraphBuilder& g, NodeId v) { return g.add(v, g.input({2, 2})); };
  EXPECT_FALSE(is_rounded(f32, Op::kMultiply, add_to_another));
  EXPECT_FALSE(is_rounded(f32, Op::kMultiply, [&](auto& g, NodeId v) { return add_to_another(g, g.transpose(v)); }));
  EXPECT_TRUE(is_rounded(f32, Op::kMultiply, add_to_itself));
  EXPECT_TRUE(is_rounded(f32, Op::kMultiply, [&](auto& g, NodeId v) { return add_to_itself(g, g.transpose(v)); }));
  EXPECT_FALSE(is_rounded(f32, Op::kAdd, add_to_itself));
}

TEST(Rounding, AHalfThatARoundedValueIsSelectedFromIsRoundedOnlyIfItHasOtherUses) {
  const auto greatest = [](GraphBuilder& g, NodeId v) { return g.reduce(Op::kMax, g.abs(v), 0); };
  const auto scaled = [&](GraphBuilder& g, NodeId v) {
    return g.apply(Op::kDivide, {v, g.view(strict(g, g.negative(greatest(g, v))), {{2, 2}, {0, 1}})});
  };
  EXPECT_FALSE(is_rounded(f16, Op::kAdd, greatest));
  EXPECT_TRUE(is_rounded(f16, Op::kAdd, scaled));
}

TEST(Rounding, BeingStoredOrHeldReachesBackThroughDataMovementOnly) {
  GraphBuilder g;
  const NodeId inner = g.exp(g.input({2, 2}, bf16));
  const NodeId moved = g.apply(Op::kSqrt, {inner});
  const NodeId held_source = g.exp(inner);
  const NodeId held = g.transpose(held_source);
  g[held].held = true;
  Graph graph = g.finish({g.concat({g.transpose(moved), g.exp(held)})});

  mark_rounded(graph, graph.outputs);
  EXPECT_TRUE(graph[moved].rounded);
  EXPECT_TRUE(graph[held_source].rounded);
  EXPECT_FALSE(graph[inner].rounded);
}

}  // namespace
}  // namespace sinter
