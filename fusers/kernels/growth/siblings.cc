#include "fusers/kernels/growth/siblings.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "fusers/kernels/rewriting/cpu_grids.h"
#include "fusers/kernels/rewriting/quantized_products.h"

namespace sinter {
namespace {

// With more, each would have too few of a tile's columns.
constexpr std::size_t kMostSiblings = 2;
// The operand's users that are tried on either side, so that one with a thousand costs no more than any other.
constexpr std::ptrdiff_t kUsersTried = 6;
// Ops run in about the order of their ids, and the later sibling's result waits in memory from the earlier one's turn.
// This is about one layer of a transformer.
constexpr NodeId kFurthestSibling = 192;
// A result may wait if it is no larger than this, or than a few times the operand that is then freed earlier.
constexpr std::int64_t kSmallResultBytes = 16 << 20;
constexpr std::int64_t kMostResultToOperand = 2;
// How far on two results are followed to see whether they meet: past a bias and an activation.
constexpr std::size_t kMostFollowers = 24;
// The lanes of the widest vector in which a GPU reads an operand.
constexpr std::int64_t kWidestRead = 8;

/// How vectors fit a matmul's right operand.
struct Reading {
  bool along_depth = false;
  bool along_columns = false;
  /// The most lanes that stay aligned.
  std::int64_t alignment = 1;
  bool is_quantized = false;

  friend bool operator==(const Reading&, const Reading&) = default;
};

Reading reading_of(const Auction& auction, const Node& matmul) {
  const Node& right = auction.graph().operand(matmul, 1);
  const bool is_absorbed = right.op == Op::kView && !right.copy && auction.is_open(matmul.operands[1]);
  const View view = is_absorbed ? right.view() : View{right.shape, contiguous_strides(right.shape)};
  const std::size_t rank = view.shape.size();
  const auto is_contiguous = [&](std::size_t axis) { return view.shape[axis] > 1 && view.strides[axis] == 1; };
  Reading reading{is_contiguous(rank - 2), is_contiguous(rank - 1), std::gcd(kWidestRead, view.offset)};
  reading.is_quantized = is_quantized(auction, matmul.operands[1]);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (view.shape[axis] == 1) continue;
    reading.alignment = std::gcd(reading.alignment, is_contiguous(axis) ? view.shape[axis] : view.strides[axis]);
  }
  return reading;
}

// The nearest nodes that follow from `id` element by element.
std::vector<NodeId> followers(const Auction& auction, NodeId id) {
  std::vector<NodeId> found{id};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const std::span<const NodeId> users = auction.users(found[next]);
    for (const NodeId user : users.first(std::min(users.size(), kMostFollowers - found.size()))) {
      const Node& node = auction.graph()[user];
      const bool follows = node.op == Op::kView || node.op_class() == OpClass::kElementwise;
      if (follows && std::ranges::count(found, user) == 0) found.push_back(user);
    }
  }
  return found;
}

// Large results that are made one after another, such as chunks of logits, may be so because they do not fit together.
// Those that meet in an elementwise op would be in memory together anyway.
bool can_wait_in_memory(const Auction& auction, NodeId matmul, NodeId sibling) {
  const Node& node = auction.graph()[sibling];
  if (node.bytes() <= std::max(kSmallResultBytes, kMostResultToOperand * auction.graph().operand(node).bytes())) {
    return true;
  }
  const std::vector<NodeId> own = followers(auction, matmul);
  return std::ranges::find_first_of(own, followers(auction, sibling)) != own.end();
}

bool suits(const Auction& auction, NodeId matmul, NodeId other) {
  const Node& node = auction.graph()[matmul];
  const Node& sibling = auction.graph()[other];
  // The scores of a backward pass belong in their own chains, even where two layers have the same keys.
  if (node.repetition > 0 && node.tag == "scaled_dot_product_attention") return false;
  return other != matmul && sibling.op == Op::kMatmul && auction.is_open(other) &&
         sibling.operands[0] == node.operands[0] && sibling.shape == node.shape &&
         sibling.repetition == node.repetition && reading_of(auction, sibling) == reading_of(auction, node) &&
         can_wait_in_memory(auction, matmul, other);
}

}  // namespace

std::vector<NodeId> find_siblings(const Auction& auction, NodeId matmul) {
  const Graph& graph = auction.graph();
  const Node& node = graph[matmul];
  const std::span<const NodeId> users = auction.users(node.operands[0]);
  // Turned over, the products would share their right operand, which no schedule allows for.
  if (users.size() == 1 ||
      is_turned_over(node.shape[node.shape.size() - 2], node.shape.back(), auction.costs().device())) {
    return {};
  }

  const std::ptrdiff_t own = std::ranges::lower_bound(users, matmul) - users.begin();
  std::vector<NodeId> tried(users.begin() + std::max<std::ptrdiff_t>(0, own - kUsersTried),
                            users.begin() + std::min(std::ssize(users), own + 1 + kUsersTried));
  const auto distance = [&](NodeId id) { return std::max(id, matmul) - std::min(id, matmul); };
  std::ranges::sort(tried, {}, [&](NodeId id) { return std::pair(distance(id), id); });

  std::vector<NodeId> matmuls{matmul};
  std::vector<NodeId> rights{node.operands[1]};
  for (const NodeId id : tried) {
    if (matmuls.size() > kMostSiblings || distance(id) > kFurthestSibling) break;
    if (!suits(auction, matmul, id)) continue;
    const NodeId right = graph[id].operands[1];
    if (auction.waits_for({&right, 1}, matmuls) || auction.waits_for(rights, {&id, 1})) continue;
    matmuls.push_back(id);
    rights.push_back(right);
  }
  return {matmuls.begin() + 1, matmuls.end()};
}

}  // namespace sinter
