// Recognising attention among the primitives, whoever wrote them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/kernel.h"
#include "sinter/provider.h"

namespace sinter {

/// What leads to the left operand of a matmul, if that is `softmax(logits)` over its depth, and the logits follow
/// element by element from another matmul. Or if it is a *chain*, as in attention's backward pass: the operand itself
/// so follows from one or two matmuls, which are repetitions.
struct Attention {
  [[nodiscard]] bool is_chain() const { return !logits.has_value(); }

  /// The first matmuls. They have one depth.
  std::vector<NodeId> scores;
  std::optional<NodeId> logits;
  /// What a dropout multiplies the softmax by.
  std::optional<NodeId> factors;
  /// The softmax's maxima and totals, if the kernel can store them.
  std::vector<NodeId> statistics;
  /// All the nodes from `scores` to the operand, ascending.
  std::vector<NodeId> nodes;
  PerDim<std::int64_t> extents;
  Op exponential = Op::kExp;
  /// The narrowest dtype that the softmax passes through on its way to the matmul.
  DType weight_dtype = f32;
  /// Whether a row whose logits are all -infinity gets zeros in place of NaNs.
  bool zeroes_hidden_rows = false;
};

/// The attention that ends at `matmul`, and whose nodes all satisfy `is_available`.
std::optional<Attention> find_attention(const Graph& graph, const Node& matmul,
                                        absl::FunctionRef<bool(NodeId)> is_available);

/// Why the attention that ends at `matmul` must be computed op by op, if it must.
std::optional<std::string> attention_obstacle(const Auction& auction, NodeId matmul, const Attention& attention);

/// The producers that its kernel should compute for itself, ascending: casts that widen the queries and the keys, and
/// masks and dropouts that follow from positions alone, which would be as large as a head's scores if they were stored.
std::vector<NodeId> find_attention_prologue(const Auction& auction, const Attention& attention);

}  // namespace sinter
