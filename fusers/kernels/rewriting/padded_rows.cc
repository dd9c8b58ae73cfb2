#include "fusers/kernels/rewriting/padded_rows.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "fusers/kernels/rewriting/aligned_operands.h"
#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/scheduling.h"

namespace sinter {
namespace {

// For each buffer, its node if that is padded, and otherwise null.
std::vector<const Node*> padded_buffers(const ScalarProgram& program, const Graph& graph, const Segment& segment,
                                        const std::set<NodeId>& padded) {
  std::vector<const Node*> nodes(program.buffers.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Binding& buffer = program.buffers[i];
    if (buffer.kind != Binding::Kind::kInput && buffer.kind != Binding::Kind::kOutput) continue;
    const NodeId id = (buffer.kind == Binding::Kind::kInput ? segment.inputs : segment.outputs)[buffer.index];
    if (padded.contains(id)) nodes[i] = &graph[id];
  }
  return nodes;
}

}  // namespace

bool has_unaligned_rows(const Node& node) {
  return is_half(node.dtype) && node.shape.size() > 1 && node.shape.back() % TensorMap::kAlignment != 0;
}

std::int64_t padded_bytes(const Node& node) {
  return node.bytes() / node.shape.back() * padded_pitch(node.shape.back());
}

std::optional<ScalarProgram> pad_rows(const ScalarProgram& program, const Graph& graph, const Segment& segment,
                                      const std::set<NodeId>& padded) {
  const std::vector<const Node*> nodes = padded_buffers(program, graph, segment, padded);
  ScalarProgram result = empty_like(program, program.extents);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] != nullptr) result.buffers[i].bytes = padded_bytes(*nodes[i]);
  }

  IndexAlgebra& algebra = result.algebra;
  Substitution moved(program.algebra, algebra, coordinates_of(result));
  const auto divisions = [&] { return std::ranges::count(algebra.exprs(), ExprKind::kQuotient, &Expr::kind); };
  bool divides = false;
  const auto place_of = [&](ExprId index, const Node& node) {
    const auto before = divisions();
    const ExprId row = algebra.quotient(index, node.shape.back());
    divides |= divisions() > before;
    return algebra.scale_add(row, padded_pitch(node.shape.back()) - node.shape.back(), index);
  };
  for (ExprId id = 0; id < program.algebra.exprs().size(); ++id) {
    Expr load = program.algebra.exprs()[id];
    if (load.kind != ExprKind::kLoad || nodes[load.immediate] == nullptr) continue;
    for (ExprId& operand : load.operands) operand = moved(operand);
    load.operands[0] = place_of(load.operands[0], *nodes[load.immediate]);
    moved.define(id, algebra.value(std::move(load)));
  }
  for (const Store& original : program.stores) {
    Store& store = result.stores.emplace_back(moved(original));
    if (nodes[store.buffer] != nullptr) store.index = place_of(store.index, *nodes[store.buffer]);
  }
  return divides ? std::nullopt : std::optional(std::move(result));
}

}  // namespace sinter
