#include "passes/explanation/kernel_text.h"

#include <array>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sinter {
namespace {

std::string dim_text(Dim dim) {
  constexpr std::array<const char*, kDims.size()> kNames = {"batch", "row", "element", "reduced", "inner"};
  return kNames[static_cast<std::size_t>(dim)];
}

std::string size_text(Size size) {
  return size.is_fixed() ? absl::StrCat(size.value) : absl::StrCat("size", size.argument);
}

std::string value_text(ExprId id) { return absl::StrCat("v", id); }

std::string call_text(std::string_view function, const Expr& expr) {
  std::vector<std::string> arguments;
  for (const ExprId operand : expr.operands) arguments.push_back(value_text(operand));
  for (const Size size : expr.sizes) arguments.push_back(size_text(size));
  return std::string(function) + "(" + absl::StrJoin(arguments, ", ") + ")";
}

std::string sum_text(const Expr& sum) {
  std::vector<std::string> terms;
  terms.reserve(sum.sizes.size());
  for (std::size_t i = 0; i < sum.operands.size(); ++i) {
    terms.push_back(value_text(sum.operands[i]) + (sum.sizes[i].is(1) ? "" : " * " + size_text(sum.sizes[i])));
  }
  if (terms.empty() || !sum.sizes.back().is(0)) terms.push_back(size_text(sum.sizes.back()));
  return absl::StrJoin(terms, " + ");
}

std::string constant_text(const Expr& constant) {
  if (constant.dtype == f32) return absl::StrCat(std::bit_cast<float>(static_cast<std::uint32_t>(constant.immediate)));
  if (constant.dtype == f64) return absl::StrCat(std::bit_cast<double>(constant.immediate));
  return absl::StrCat("0x", absl::Hex(constant.immediate));
}

std::string expr_text(const Expr& expr) {
  const std::string op(info(expr.op).name);
  const auto operand = [&](std::size_t i) { return value_text(expr.operands[i]); };
  switch (expr.kind) {
    case ExprKind::kDimension:
      return dim_text(static_cast<Dim>(expr.immediate));
    case ExprKind::kSum:
      return sum_text(expr);
    case ExprKind::kQuotient:
      return operand(0) + " / " + size_text(expr.sizes[0]);
    case ExprKind::kRemainder:
      return operand(0) + " % " + size_text(expr.sizes[0]);
    case ExprKind::kClamp:
      return call_text("clamp", expr);
    case ExprKind::kLookup:
      return call_text("checked_index", expr);
    case ExprKind::kMergeRank:
      return call_text("merge_rank", expr);
    case ExprKind::kLoad:
      return absl::StrCat("buffer", expr.immediate, "[", operand(0), "]",
                          expr.run > 1 ? absl::StrCat(" x ", expr.run) : "");
    case ExprKind::kPick:
      return absl::StrCat(operand(0), "[", expr.immediate, "]");
    case ExprKind::kScalar:
      return absl::StrCat("scalar", expr.immediate);
    case ExprKind::kConstant:
      return constant_text(expr);
    case ExprKind::kPosition:
      return call_text("position", expr);
    case ExprKind::kBelow:
      return call_text("is_below", expr);
    case ExprKind::kChecked:
      return call_text("after_check", expr);
    case ExprKind::kApply:
      return call_text(op, expr);
    case ExprKind::kMultiplyAdd:
      return call_text("multiply_add", expr);
    case ExprKind::kRound:
      return call_text("round_to_dtype", expr);
    case ExprKind::kReduce:
      return call_text(op, expr) + " over reduced";
    case ExprKind::kProduct:
      return call_text("dot", expr) + " over reduced";
    case ExprKind::kScan:
      return call_text("running_sum", expr) + " along reduced";
    case ExprKind::kGuarded:
      return operand(0) + " if " + operand(1);
    case ExprKind::kRun:
      return call_text("side_by_side", expr);
    case ExprKind::kScore:
      return call_text("dot", expr) + " over inner";
    case ExprKind::kSoftmax:
      return call_text("softmax", expr) + " along reduced";
    case ExprKind::kField:
      return call_text("bit_field", expr);
    case ExprKind::kByteDot:
      return call_text("byte_dot", expr);
  }
  return "";
}

std::string schedule_text(const KernelDescription& kernel) {
  std::string text = absl::StrCat("schedule ", std::string(name(kernel.schedule)), ", vectors of ", kernel.vector.lanes,
                                  " along ", dim_text(kernel.vector.dim));
  if (kernel.threads.threads() > 1) absl::StrAppend(&text, ", ", kernel.threads.threads(), " threads");
  if (kernel.tile.rows > 0) {
    absl::StrAppend(&text, ", tiles of ", kernel.tile.rows, " x ", kernel.tile.columns, " x ", kernel.tile.depth);
  }
  std::vector<std::string> extents;
  for (const Dim dim : kDims) {
    if (!kernel.extents[dim].is(1)) extents.push_back(dim_text(dim) + " < " + size_text(kernel.extents[dim]));
  }
  return absl::StrCat(text, "\ngrid ", extents.empty() ? "of one point" : absl::StrJoin(extents, ", "), "\n");
}

}  // namespace

std::string kernel_text(const KernelDescription& kernel) {
  std::vector<ExprId> stored;
  for (const Store& store : kernel.stores) stored.insert(stored.end(), {store.index, store.value});
  const std::vector<bool> is_needed = needed_for(kernel.exprs, stored);

  std::string text = schedule_text(kernel);
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    if (!is_needed[id]) continue;
    const Expr& expr = kernel.exprs[id];
    const std::string type(expr.kind < ExprKind::kLoad ? "index" : name(expr.dtype));
    absl::StrAppend(&text, "  ", value_text(id), ": ", type, " = ", expr_text(expr), "\n");
  }
  for (const Store& store : kernel.stores) {
    absl::StrAppend(&text, "  buffer", store.buffer, "[", value_text(store.index),
                    "]: ", std::string(name(store.dtype)), " = ", value_text(store.value), "\n");
  }
  return text;
}

}  // namespace sinter
