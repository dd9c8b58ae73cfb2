// The verifier, the printer and use lists.
#include <limits>
#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/graph/users.h"
#include "tests/ir/graph_builder.h"

namespace sinter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::int64_t kHuge = std::numeric_limits<std::int64_t>::max();

// The inputs that the nodes below read.
enum : NodeId { kMatrix, kTall, kInts, kIndices, kMask, kTested };

Graph graph_ending_in(const Node& node) {
  GraphBuilder g;
  g.input({2, 3});
  g.input({3, 2});
  g.input({2, 3}, i32);
  g.input({4}, i64);
  g.input({2, 3}, boolean);
  return g.finish({g.append(node)});
}

std::string complaint(const Graph& graph) {
  try {
    verify(graph);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kInternal);
    return error.what();
  }
  return "";
}

TEST(Verifier, AcceptsEachKindOfNode) {
  const Node nodes[] = {
      {Op::kScalar, f16, {}, {}, {0}},
      {Op::kIota, i64, {5, 2}},
      {Op::kView, f32, {2, 3}, {kMatrix}, {5, -3, -1}},
      {Op::kView, f32, {7, 1}, {kMatrix}, {5, 0, 99}},
      {Op::kConcat, f32, {2, 6}, {kMatrix, kMatrix}, {1}},
      {Op::kTake, f32, {2, 4}, {kMatrix, kIndices}, {1, 0}},
      {Op::kBitcast, u32, {2, 3}, {kMatrix}},
      {Op::kWhere, i32, {2, 3}, {kMask, kInts, kInts}},
      {Op::kRandomBits, u32, {4}, {kIndices, kIndices, kIndices}},
      {Op::kLess, boolean, {2, 3}, {kInts, kInts}},
      {Op::kSum, f32, {2}, {kMatrix}, {2}},
      {Op::kArgMax, i64, {1, 1}, {kMatrix}, {3}},
      {Op::kMatmul, f32, {2, 2}, {kMatrix, kTall}},
  };
  for (const Node& node : nodes) EXPECT_EQ(complaint(graph_ending_in(node)), "");
}

TEST(Verifier, NamesTheNodeAndTheRuleThatItBreaks) {
  Shape too_many_axes;
  too_many_axes.resize(kMaxRank + 1, 1);
  const std::pair<Node, const char*> cases[] = {
      {{Op::kAdd, f32, {2, 3}, {kMatrix}}, "number of operands"},
      {{Op::kConcat, f32, {2, 3}, {}, {0}}, "number of operands"},
      {{Op::kExp, f32, {2, 3}, {kTested}}, "come before its user"},
      {{Op::kExp, f32, {2, 3}, {kMatrix}, {1}}, "number of attributes"},
      {{Op::kView, f32, {2, 3}, {kMatrix}, {0, 1}}, "number of attributes"},
      {{.op = Op::kIota, .dtype = i64, .dead = true}, "only an input can be dead"},
      {{Op::kScalar, f32, {}, {}, {-1}}, "slot is out of range"},
      {{Op::kIota, i64, too_many_axes}, "too many axes"},
      {{Op::kIota, i64, {2, 0}}, "must be positive"},
      {{Op::kIota, i64, {kHuge, 2}}, "too many elements"},
      {{Op::kExp, i32, {2, 3}, {kInts}}, "not defined for this dtype"},
      {{Op::kAdd, f32, {2, 3}, {kMatrix, kInts}}, "share one dtype"},
      {{Op::kWhere, f32, {2, 3}, {kInts, kMatrix, kMatrix}}, "condition must be boolean"},
      {{Op::kRandomBits, u32, {2, 3}, {kInts, kInts, kInts}}, "must be i64"},
      {{Op::kTake, f32, {2, 3}, {kMatrix, kInts}, {0, 0}}, "1-D i64"},
      {{Op::kExp, f64, {2, 3}, {kMatrix}}, "result dtype"},
      {{Op::kLess, f32, {2, 3}, {kMatrix, kMatrix}}, "result dtype"},
      {{Op::kArgMin, i32, {2}, {kMatrix}, {2}}, "result dtype"},
      {{Op::kBitcast, i64, {2, 3}, {kMatrix}}, "result dtype"},
      {{Op::kRandomBits, i64, {4}, {kIndices, kIndices, kIndices}}, "result dtype"},
      {{Op::kAdd, f32, {2, 3}, {kMatrix, kTall}}, "shape of the result"},
      {{Op::kView, f32, {6}, {kMatrix}, {1, 1}}, "outside its operand"},
      {{Op::kView, f32, {3}, {kMatrix}, {1, -1}}, "outside its operand"},
      {{Op::kView, f32, {5}, {kMatrix}, {0, kHuge / 2 + 1}}, "outside its operand"},
      {{Op::kConcat, f32, {2, 3}, {kMatrix}, {2}}, "axis is out of range"},
      {{Op::kConcat, f32, {5, 3}, {kMatrix, kTall}, {0}}, "on another axis"},
      {{Op::kConcat, f32, {5, 3}, {kMatrix, kMatrix}, {0}}, "add up"},
      {{Op::kTake, f32, {2, 5}, {kMatrix, kIndices}, {1, 0}}, "one entry per index"},
      {{Op::kSum, f32, {2, 3}, {kMatrix}, {4}}, "reduced axis is out of range"},
      {{Op::kSum, f32, {3}, {kMatrix}, {2}}, "drop the reduced axes"},
      {{Op::kMatmul, i64, {}, {kIndices, kIndices}}, "matrices with equal batch shapes"},
      {{Op::kMatmul, f32, {2, 3}, {kMatrix, kMatrix}}, "inner extents"},
      {{Op::kMatmul, f32, {3, 3}, {kMatrix, kTall}}, "(batch..., M, N)"},
  };
  for (const auto& [node, rule] : cases) {
    EXPECT_THAT(complaint(graph_ending_in(node)), testing::AllOf(HasSubstr("%5"), HasSubstr(rule)));
  }
  EXPECT_THAT(complaint({.outputs = {0}}), HasSubstr("%0 is not a node"));
}

TEST(Printer, WritesOneLinePerNode) {
  GraphBuilder g;
  const NodeId product =
      g.multiply(g.transpose(g.dead_input({2, 3})), g.append({Op::kConstant, f32, {3, 2}, {}, {31}}));
  g[product].strict = g[product].held = true;
  const NodeId sum = g.reduce(Op::kSum, product, 1);
  g[sum].tag = "mean";
  const NodeId indices = g.scalar({4}, i64);
  std::ostringstream out;
  out << g.finish({sum, g.take(sum, indices)});

  EXPECT_THAT(out.str(), HasSubstr(": f32(2, 3) = input slot=0 dead\n"));
  EXPECT_THAT(out.str(), HasSubstr(": f32(3, 2) = constant bits=0x1f\n"));
  EXPECT_THAT(out.str(), HasSubstr(" offset=0 strides=(1, 3)\n"));
  EXPECT_THAT(out.str(), testing::EndsWith(" strict held\n"
                                           "%4: f32(3, 1) = sum %3 axes=(1) [mean]\n"
                                           "%5: i64(4) = scalar slot=0\n"
                                           "%6: f32(4, 1) = take %4, %5 axis=0 check=0\n"
                                           "return %4, %6\n"));
}

TEST(Users, ListsEachUserOnceInAscendingOrder) {
  GraphBuilder g;
  const NodeId x = g.input({2});
  const NodeId square = g.multiply(x, x);
  const NodeId sum = g.add(square, x);
  const Users users(g.finish({sum}));
  const auto users_of = [&](NodeId id) { return std::vector(users.of(id).begin(), users.of(id).end()); };

  EXPECT_THAT(users_of(x), ElementsAre(square, sum));
  EXPECT_THAT(users_of(square), ElementsAre(sum));
  EXPECT_THAT(users_of(sum), ElementsAre());
}

}  // namespace
}  // namespace sinter
