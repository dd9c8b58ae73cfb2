#include "ir/kernel.h"

#include <algorithm>
#include <bit>

namespace sinter {
namespace {

template <typename Predicate>
std::vector<bool> depends_on(const std::vector<Expr>& exprs, const Predicate& is_source) {
  std::vector<bool> depends(exprs.size());
  for (std::size_t id = 0; id < exprs.size(); ++id) {
    depends[id] = is_source(exprs[id]) ||
                  std::ranges::any_of(exprs[id].operands, [&](ExprId operand) { return depends[operand]; });
  }
  return depends;
}

}  // namespace

// With s = ceil(log2 d) and m = floor(2^(31+s) / d) + 1, m * d exceeds 2^(31+s) by at most 2^s. So n * m / 2^(31+s)
// exceeds n / d by less than 1 / d, which cannot carry it to the next integer.
Reciprocal reciprocal(std::uint32_t divisor) {
  const auto shift = static_cast<std::uint32_t>(std::bit_width(divisor - 1));
  return {static_cast<std::uint32_t>(((std::uint64_t{1} << (31 + shift)) / divisor) + 1), shift};
}

std::string_view name(Schedule schedule) {
  constexpr std::string_view kNames[] = {"loop",
                                         "row",
                                         "column",
                                         "matmul",
                                         "tensor_core_matmul",
                                         "warpgroup_matmul",
                                         "scan",
                                         "attention",
                                         "pipelined_matmul",
                                         "pipelined_attention",
                                         "cooperative_matmul",
                                         "chain",
                                         "pipelined_chain",
                                         "matrix_attention",
                                         "matrix_chain"};
  return kNames[static_cast<std::size_t>(schedule)];
}

bool has_column_sums(std::span<const Store> stores) { return std::ranges::any_of(stores, &Store::is_column_sum); }

std::vector<ExprId> tiled_loads(const KernelDescription& kernel) {
  std::vector<ExprId> loads;
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    if (expr.kind == ExprKind::kLoad && expr.operands[0] == kernel.row_tile) loads.push_back(id);
  }
  return loads;
}

bool is_tiled(const KernelDescription& kernel, const Store& store) {
  return store.index == kernel.row_tile && kernel.exprs[store.value].kind != ExprKind::kGuarded;
}

std::vector<bool> needed_for(const std::vector<Expr>& exprs, std::span<const ExprId> roots) {
  std::vector<bool> needed(exprs.size());
  for (const ExprId root : roots) needed[root] = true;
  for (std::size_t id = exprs.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const ExprId operand : exprs[id].operands) needed[operand] = true;
  }
  return needed;
}

std::vector<bool> depends_on_kind(const std::vector<Expr>& exprs, ExprKind kind) {
  return depends_on(exprs, [kind](const Expr& expr) { return expr.kind == kind; });
}

std::vector<bool> depends_on_codes(const std::vector<Expr>& exprs) { return depends_on(exprs, reads_codes); }

std::string kernel_name(const KernelDescription& kernel) {
  constexpr std::size_t kMostOps = 8;
  std::vector<Op> ops;
  const auto note = [&](Op op) {
    if (op != Op::kCast && ops.size() < kMostOps && std::ranges::count(ops, op) == 0) ops.push_back(op);
  };
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == ExprKind::kApply || expr.kind == ExprKind::kReduce) note(expr.op);
    if (expr.kind == ExprKind::kLookup) note(Op::kTake);
    if (reads_codes(expr)) note(Op::kDequantize);
    if (expr.kind == ExprKind::kMergeRank) note(Op::kArgSort);
    if (expr.kind != ExprKind::kMultiplyAdd) continue;
    note(Op::kMultiply);
    note(Op::kAdd);
  }
  std::string text = kernel.pack_bytes == 0 ? "sinter_" : "sinter_packed_";
  text += name(kernel.schedule);
  for (const Op op : ops) text.append("_").append(info(op).name);
  if (!kernel.stores.empty()) text.append("_").append(name(kernel.stores.front().dtype));
  return text;
}

ExprId KernelDescription::find(ExprKind kind) const {
  const auto found = std::ranges::find(exprs, kind, &Expr::kind);
  return found == exprs.end() ? kNoExpr : static_cast<ExprId>(found - exprs.begin());
}

std::vector<ExprId> KernelDescription::find_all(ExprKind kind) const {
  std::vector<ExprId> found;
  for (ExprId id = 0; id < exprs.size(); ++id) {
    if (exprs[id].kind == kind) found.push_back(id);
  }
  return found;
}

std::vector<ReductionPass> reduction_passes(const KernelDescription& kernel) {
  std::vector<ReductionPass> passes;
  const auto pass = [&](std::size_t index) -> ReductionPass& {
    if (index >= passes.size()) passes.resize(index + 1);
    return passes[index];
  };
  std::vector<std::size_t> known_after(kernel.exprs.size());  // The number of passes that each value waits for.
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    for (const ExprId operand : expr.operands) known_after[id] = std::max(known_after[id], known_after[operand]);
    if (expr.kind == ExprKind::kReduce) pass(known_after[id]++).reductions.push_back(id);
  }
  for (const Store& store : kernel.stores) {
    if (store.at_every_point && !store.is_column_sum) pass(known_after[store.value]).stores.push_back(store);
  }
  return passes;
}

}  // namespace sinter
