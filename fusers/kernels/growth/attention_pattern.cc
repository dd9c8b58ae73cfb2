#include "fusers/kernels/growth/attention_pattern.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/lowering/domain.h"
#include "fusers/segment.h"
#include "ir/index_algebra.h"
#include "ir/interpreter/element.h"
#include "ir/view.h"

namespace sinter {
namespace {

// How far back from the logits the scores are looked for: past a scale, a cap, a bias and two masks, with their other
// operands.
constexpr std::size_t kMostLogitNodes = 48;
// The nodes and the arithmetic of a mask that is computed for each score: enough for a sliding window or a slope.
constexpr std::size_t kMostMaskNodes = 32;
constexpr int kMostMaskCost = 16;

// A layout's copy must be stored.
bool is_fusible_reshape(const Graph& graph, const Node& node) { return !node.copy && only_reshapes(graph, node); }

/// Walks back from a matmul's left operand. Every step notes the nodes that it passes; one that fails ends the match.
class Matcher {
 public:
  Matcher(const Graph& graph, const Node& matmul, absl::FunctionRef<bool(NodeId)> is_available)
      : graph_(graph), matmul_(matmul), is_available_(is_available), weights_(graph.operand(matmul)) {
    found_.weight_dtype = matmul.dtype;
  }

  std::optional<Attention> with_softmax() && {
    std::optional<NodeId> weights = past_casts(matmul_.operands[0]);
    if (weights) weights = past_dropout(*weights);
    if (!weights || !match_guarded_softmax(*weights)) return std::nullopt;
    found_.logits = logits_;
    // A kernel's maximum passes over a NaN. The op's own backward pass does not mind, since the total is then one too.
    if (graph_[*weights].tag != "scaled_dot_product_attention") found_.statistics.clear();
    return std::move(*this).from_scores(logits_);
  }

  std::optional<Attention> as_chain() && { return std::move(*this).from_scores(matmul_.operands[0]); }

 private:
  std::optional<Attention> from_scores(NodeId entries) && {
    if (!find_scores(entries)) return std::nullopt;
    sort_and_deduplicate(found_.nodes);
    sort_and_deduplicate(found_.statistics);
    // One kernel computes in one type.
    const auto differs = [&](NodeId id) { return (graph_[id].dtype == f64) != (matmul_.dtype == f64); };
    if (differs(entries) || std::ranges::any_of(found_.scores, differs)) return std::nullopt;
    if (!std::ranges::all_of(found_.nodes, is_available_)) return std::nullopt;
    return std::move(found_);
  }

  [[nodiscard]] std::int64_t keys() const { return weights_.shape.back(); }
  [[nodiscard]] std::int64_t rows() const { return weights_.elements() / keys(); }
  // On the grid of a reduction along the rows.
  ExprId row() { return algebra_.dimension(Dim::kElement, rows()); }
  ExprId weight_position() { return algebra_.scale_add(row(), keys(), algebra_.dimension(Dim::kReduced, keys())); }

  const Node& take(NodeId id) {
    found_.nodes.push_back(id);
    return graph_[id];
  }

  NodeId past_reshapes(NodeId id) {
    while (is_fusible_reshape(graph_, graph_[id])) id = take(id).operands[0];
    return id;
  }

  // Null if a kernel cannot round as the casts do.
  std::optional<NodeId> past_casts(NodeId id) {
    for (id = past_reshapes(id); graph_[id].op == Op::kCast; id = past_reshapes(take(id).operands[0])) {
      const DType from = graph_.operand(graph_[id]).dtype;
      if (from != f32 && !is_half(from)) return std::nullopt;
      if (!is_half(from)) continue;
      if (is_half(found_.weight_dtype) && found_.weight_dtype != from) return std::nullopt;
      found_.weight_dtype = from;
    }
    return id;
  }

  // Any other factor could be infinite, and so make NaNs in a block that is skipped.
  NodeId past_dropout(NodeId id) {
    if (graph_[id].op != Op::kMultiply || is_half(graph_[id].dtype)) return id;
    const Node* factors = &graph_.operand(graph_[id], 1);
    while (factors->op == Op::kView) factors = &graph_.operand(*factors);
    if (factors->op != Op::kWhere || factors->tag != "dropout") return id;
    found_.factors = graph_[id].operands[1];
    return past_reshapes(take(id).operands[0]);
  }

  // The node that has one value for each row, if `id` is a view that repeats each along its row.
  std::optional<NodeId> row_value(NodeId id) {
    ExprId position = weight_position();
    for (; graph_[id].op == Op::kView && !graph_[id].copy; id = take(id).operands[0]) {
      position = algebra_.apply(graph_[id].view(), position);
    }
    return position == row() && graph_[id].elements() == rows() ? std::optional(id) : std::nullopt;
  }

  // What the node reduces, if it is `op` along each row.
  std::optional<NodeId> reduced_by(Op op, std::optional<NodeId> id) {
    if (!id || graph_[*id].op != op || graph_.operand(graph_[*id]).elements() != weights_.elements()) {
      return std::nullopt;
    }
    const Node& reduction = take(*id);
    found_.statistics.push_back(*id);
    if (Domain(algebra_, graph_, reduction).operand() != weight_position()) return std::nullopt;
    return past_reshapes(reduction.operands[0]);
  }

  [[nodiscard]] bool is_constant(NodeId id, long double value) const {
    return graph_[id].op == Op::kConstant && graph_[id].bits() == encode_element(value, graph_[id].dtype);
  }

  // A softmax, or `where(max(logits) == -infinity, 0, softmax)`.
  bool match_guarded_softmax(NodeId id) {
    if (graph_[id].op != Op::kWhere) return match_softmax(id);
    const Node& guard = take(id);
    if (!is_constant(guard.operands[1], 0) || !match_softmax(past_reshapes(guard.operands[2]))) return false;
    const std::optional<NodeId> hidden = row_value(guard.operands[0]);
    if (!hidden || graph_[*hidden].op != Op::kEqual) return false;
    const Node& test = take(*hidden);
    found_.zeroes_hidden_rows = true;
    return is_constant(test.operands[1], -std::numeric_limits<long double>::infinity()) &&
           reduced_by(Op::kMax, past_reshapes(test.operands[0])) == logits_;
  }

  // `e / sum(e)` or `e * (1 / sum(e))`, where `e` is `exp(logits - max(logits))`.
  bool match_softmax(NodeId id) {
    if (graph_[id].op != Op::kDivide && graph_[id].op != Op::kMultiply) return false;
    const Node& share = take(id);
    const NodeId terms = past_reshapes(share.operands[0]);
    if (graph_[terms].op != Op::kExp && graph_[terms].op != Op::kRoughExp) return false;
    std::optional<NodeId> total = row_value(share.operands[1]);
    if (total && share.op == Op::kMultiply) {
      const Node& inverse = take(*total);
      if (inverse.op != Op::kDivide || !is_constant(inverse.operands[0], 1)) return false;
      total = past_reshapes(inverse.operands[1]);
    }
    if (reduced_by(Op::kSum, total) != terms) return false;

    found_.exponential = graph_[terms].op;
    const Node& shifted = take(past_reshapes(take(terms).operands[0]));
    if (shifted.op != Op::kSubtract) return false;
    logits_ = past_reshapes(shifted.operands[0]);
    return reduced_by(Op::kMax, row_value(shifted.operands[1])) == logits_;
  }

  [[nodiscard]] bool gives_scores(const Node& node) const {
    const auto matrix = [](const Node& of) { return std::pair(of.shape[of.shape.size() - 2], of.shape.back()); };
    return node.op == Op::kMatmul && is_floating(node.dtype) && matrix(node) == matrix(weights_);
  }

  [[nodiscard]] std::int64_t depth_of(NodeId matmul) const { return graph_.operand(graph_[matmul]).shape.back(); }

  [[nodiscard]] bool can_add_scores(NodeId id) const {
    if (!is_available_(id) || !gives_scores(graph_[id])) return false;
    if (!found_.is_chain()) return found_.scores.empty();
    return graph_[id].repetition > 0 &&
           (found_.scores.empty() || (found_.scores.size() == 1 && depth_of(id) == depth_of(found_.scores[0])));
  }

  // The nearest matmuls behind the entries, and the nodes between.
  bool find_scores(NodeId entries) {
    std::vector<NodeId> reached{entries};
    std::size_t next = 0;
    for (; next < reached.size() && next < kMostLogitNodes; ++next) {
      const Node& node = graph_[reached[next]];
      if (!is_available_(reached[next]) || !(is_plain_elementwise(node) || is_fusible_reshape(graph_, node))) continue;
      for (const NodeId operand : node.operands) {
        if (std::ranges::count(reached, operand) == 0) reached.push_back(operand);
      }
    }
    reached.resize(next);
    for (const NodeId id : reached) {
      if (can_add_scores(id)) found_.scores.push_back(id);
    }
    if (found_.scores.empty()) return false;

    std::ranges::sort(reached);
    std::vector<NodeId> between;
    for (const NodeId id : reached) {
      const Node& node = graph_[id];
      const bool follows =
          std::ranges::any_of(node.operands, [&](NodeId operand) { return is_among(between, operand); });
      if (follows && !is_plain_elementwise(node) && !is_fusible_reshape(graph_, node)) return false;
      if (follows || std::ranges::count(found_.scores, id) > 0) between.push_back(id);
    }
    found_.nodes.insert(found_.nodes.end(), between.begin(), between.end());
    const std::int64_t queries = weights_.shape[weights_.shape.size() - 2];
    found_.extents = {{rows() / queries, queries, matmul_.shape.back(), keys(), depth_of(found_.scores[0])}};
    return true;
  }

  const Graph& graph_;
  const Node& matmul_;
  absl::FunctionRef<bool(NodeId)> is_available_;
  const Node& weights_;
  IndexAlgebra algebra_;
  NodeId logits_ = 0;
  Attention found_;
};

// The nodes behind `root` if they are few, cheap but for their random bits, and read only single numbers from memory;
// otherwise none.
std::vector<NodeId> positional_nodes(const Auction& auction, NodeId root) {
  std::vector<NodeId> nodes{root};
  int cost = 0;
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    const Node& node = auction.graph()[nodes[next]];
    if (node.op != Op::kRandomBits) cost += info(node.op).cost;
    const bool fits = is_view_or_fill(node) || is_plain_elementwise(node);
    if (!fits || !auction.is_open(nodes[next]) || nodes.size() > kMostMaskNodes || cost > kMostMaskCost) return {};
    for (const NodeId operand : node.operands) {
      const bool is_stored_number = auction.graph()[operand].elements() == 1 && !auction.is_open(operand);
      if (!is_stored_number && std::ranges::count(nodes, operand) == 0) nodes.push_back(operand);
    }
  }
  return nodes;
}

// The cast from f16 or bf16 to f32 that `id` is, or is a view of; or none.
std::vector<NodeId> widening_behind(const Graph& graph, NodeId id) {
  while (graph[id].op == Op::kView) id = graph[id].operands[0];
  if (graph[id].op == Op::kCast && graph[id].dtype == f32 && is_half(graph.operand(graph[id]).dtype)) return {id};
  return {};
}

}  // namespace

std::optional<Attention> find_attention(const Graph& graph, const Node& matmul,
                                        absl::FunctionRef<bool(NodeId)> is_available) {
  if (matmul.op != Op::kMatmul || !is_floating(matmul.dtype) || !is_available(matmul.operands[0])) return std::nullopt;
  if (auto found = Matcher(graph, matmul, is_available).with_softmax()) return found;
  if (graph.operand(matmul).repetition == 0) return std::nullopt;
  return Matcher(graph, matmul, is_available).as_chain();
}

std::optional<std::string> attention_obstacle(const Auction& auction, NodeId matmul, const Attention& attention) {
  const Graph& graph = auction.graph();
  const auto is_inside = [&](NodeId user) { return user == matmul || is_among(attention.nodes, user); };
  for (const NodeId id : attention.nodes) {
    if (graph[id].strict) return "strict mode rounds after every op";
    if (is_among(attention.statistics, id)) continue;
    if (auction.is_demanded(id) || !std::ranges::all_of(auction.users(id), is_inside) ||
        id == graph[matmul].operands[1]) {
      return absl::StrCat("%", id, ", which follows from the scores, is needed elsewhere");
    }
  }
  return std::nullopt;
}

std::vector<NodeId> find_attention_prologue(const Auction& auction, const Attention& attention) {
  const Graph& graph = auction.graph();
  std::vector<NodeId> prologue;
  for (const NodeId id : attention.nodes) {
    for (const NodeId operand : graph[id].operands) {
      if (is_among(attention.nodes, operand)) continue;
      const std::vector<NodeId> own =
          graph[id].op == Op::kMatmul ? widening_behind(graph, operand) : positional_nodes(auction, operand);
      prologue.insert(prologue.end(), own.begin(), own.end());
    }
  }
  std::erase_if(prologue, [&](NodeId id) { return auction.is_demanded(id); });
  sort_and_deduplicate(prologue);
  return prologue;
}

}  // namespace sinter
