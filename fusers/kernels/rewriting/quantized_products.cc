#include "fusers/kernels/rewriting/quantized_products.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "fusers/kernels/rewriting/byte_products.h"
#include "fusers/kernels/rewriting/runs.h"
#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/vectorization.h"
#include "fusers/segment.h"
#include "ir/block_format.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// A longer block is taken in parts of this many elements. More would spill registers and save little.
constexpr std::int64_t kLongestPart = 64;
// Each multiply-add waits for the one before, so a part is several chains of them.
constexpr std::size_t kLongestChain = 16;
// Where each weight has a multiply-add of its own too, a CPU sees far enough ahead to overlap only chains this short.
constexpr std::size_t kShortChain = 4;
// The other operand's expressions are written out too, up to 256 times. Those of a Q8_0 vector fit.
constexpr std::ptrdiff_t kMostVectorExprs = 40;

/// `scale * vector * weight`, where the scale may be `kNoExpr`.
struct Term {
  ExprId scale;
  ExprId vector;
  ExprId weight;
};

class BlockWriter {
 public:
  /// The matrix is operand `side` of each product.
  BlockWriter(const ScalarProgram& program, const KernelDraft& draft, int side, std::int64_t part, const Target& target)
      : program_(program),
        draft_(draft),
        side_(side),
        part_(part),
        target_(target),
        thin_(side == 1 ? Dim::kRow : Dim::kElement),
        wide_(side == 1 ? Dim::kElement : Dim::kRow),
        written_(empty_like(program, grid_of(1, 1, program.extents[Dim::kBatch] * program.extents[wide_],
                                             program.extents[Dim::kReduced] / part))),
        algebra_(written_.algebra) {}

  ScalarProgram run() && {
    for (std::int64_t line = 0; line < program_.extents[thin_]; ++line) add_line(line);
    written_.blocked = true;
    return std::move(written_);
  }

 private:
  Substitution point(std::int64_t line, std::int64_t step) {
    PerDim<ExprId> at = coordinates_of(written_);
    const ExprId result = at[Dim::kElement];
    at[Dim::kBatch] = algebra_.quotient(result, program_.extents[wide_]);
    at[wide_] = algebra_.remainder(result, program_.extents[wide_]);
    at[thin_] = algebra_.constant(line);
    at[Dim::kReduced] = algebra_.scale_add(at[Dim::kReduced], part_, algebra_.constant(step));
    return {program_.algebra, algebra_, at};
  }

  void add_line(std::int64_t line) {
    std::vector<Substitution> points;
    points.reserve(part_);
    for (std::int64_t step = 0; step < part_; ++step) points.push_back(point(line, step));
    for (const ExprId id : draft_.kernel.products()) {
      const Expr& product = program_.algebra.exprs()[draft_.origins[id]];
      std::vector<Factors> factors;
      factors.reserve(part_);
      for (Substitution& at : points) factors.push_back({at(product.operands[1 - side_]), at(product.operands[side_])});
      ExprId part = multiplies_bytes(target_) ? sum_in_integers(algebra_, factors) : kNoExpr;
      if (part == kNoExpr) part = total(terms_of(factors), product.dtype);
      const ExprId sum = algebra_.value({ExprKind::kReduce, product.dtype, Op::kSum, {part}});
      points[0].define(draft_.origins[id], sum);
    }
    for (const Store& store : program_.stores) written_.stores.push_back(points[0](store));
  }

  [[nodiscard]] std::vector<Term> terms_of(std::span<const Factors> factors) const {
    std::vector<Term> terms;
    for (const auto& [vector, weight] : factors) {
      const Expr& expr = algebra_.exprs()[weight];
      const bool is_scaled = expr.op == Op::kMultiply && algebra_.exprs()[expr.operands[1]].kind == ExprKind::kField;
      terms.push_back(is_scaled ? Term{expr.operands[0], vector, expr.operands[1]} : Term{kNoExpr, vector, weight});
    }
    // A GPU's thread is done with one word before it starts on the next, or it would run out of registers.
    const auto word_of = [&](const Term& term) {
      const Expr& weight = algebra_.exprs()[term.weight];
      if (term.scale != kNoExpr || weight.kind != ExprKind::kMultiplyAdd) return ExprId{0};
      const Expr& code = algebra_.exprs()[weight.operands[1]];
      return code.kind == ExprKind::kField ? code.operands[0] : 0;
    };
    if (target_.kind == DeviceKind::kCpu) return terms;
    std::multimap<ExprId, Term> by_word;
    for (const Term& term : terms) by_word.emplace(word_of(term), term);
    std::ranges::transform(by_word, terms.begin(), [](const auto& entry) { return entry.second; });
    return terms;
  }

  ExprId total(std::span<const Term> terms, DType dtype) {
    const auto add_product = [&](ExprId a, ExprId b, ExprId sum) {
      return algebra_.value(sum == kNoExpr ? Expr{ExprKind::kApply, dtype, Op::kMultiply, {a, b}}
                                           : Expr{ExprKind::kMultiplyAdd, dtype, {}, {a, b, sum}});
    };
    ExprId sum = kNoExpr;
    while (!terms.empty()) {
      const ExprId scale = terms[0].scale;
      const std::size_t longest = target_.kind == DeviceKind::kCpu && scale == kNoExpr ? kShortChain : kLongestChain;
      ExprId chain = kNoExpr;
      for (std::size_t length = 0; length < longest && !terms.empty() && terms[0].scale == scale; ++length) {
        chain = add_product(terms[0].vector, terms[0].weight, chain);
        terms = terms.subspan(1);
      }
      if (scale != kNoExpr) {
        sum = add_product(scale, chain, sum);
      } else {
        sum = sum == kNoExpr ? chain : algebra_.value({ExprKind::kApply, dtype, Op::kAdd, {sum, chain}});
      }
    }
    return sum;
  }

  const ScalarProgram& program_;
  const KernelDraft& draft_;
  int side_;
  std::int64_t part_;
  const Target& target_;
  Dim thin_;
  Dim wide_;
  ScalarProgram written_;
  IndexAlgebra& algebra_;
};

// Whether operand `side` of every product is quantized, with its rows on the axis that the result has too.
bool has_panels(const KernelDraft& draft, int side) {
  const KernelDescription& kernel = draft.kernel;
  const Dim wide = side == 1 ? Dim::kElement : Dim::kRow;
  return std::ranges::all_of(kernel.products(), [&](ExprId product) {
    const ExprId matrix = kernel.exprs[product].operands[side];
    const ExprId vector = kernel.exprs[product].operands[1 - side];
    return depends_on_codes(kernel.exprs)[matrix] &&
           std::ranges::count(needed_for(kernel.exprs, {&vector, 1}), true) <= kMostVectorExprs &&
           contiguous_dim(draft, loads_of(draft, {&matrix, 1}), {Dim::kReduced, wide}) == wide;
  });
}

// Blocks that are longer than the smallest are those whose columns are divided by more than its length.
std::int64_t part_length(const KernelDraft& draft) {
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  const LaneAnalysis analysis(exprs, {});
  const bool has_long_blocks = std::ranges::any_of(exprs, [&](const Expr& expr) {
    return expr.kind == ExprKind::kQuotient && analysis.depends_on(expr.operands[0], Dim::kReduced) &&
           expr.sizes[0].value == kLongestPart;
  });
  return has_long_blocks && draft.extent(Dim::kReduced) % kLongestPart == 0 ? kLongestPart : kSmallestBlock;
}

}  // namespace

bool is_quantized(const Auction& auction, NodeId id) {
  const Graph& graph = auction.graph();
  for (int length = 0; length < kMaxViewChain && auction.is_open(id) && graph[id].op == Op::kView; ++length) {
    id = graph[id].operands[0];
  }
  return graph[id].op == Op::kDequantize && auction.is_open(id) && !auction.is_demanded(id);
}

std::optional<ScalarProgram> write_out_blocks(const ScalarProgram& program, const KernelDraft& draft,
                                              const DeviceProperties& device) {
  const KernelDescription& kernel = draft.kernel;
  if (!kernel.has(ExprKind::kField) || !kernel.has(ExprKind::kProduct) || kernel.has(ExprKind::kReduce) ||
      draft.extent(Dim::kReduced) % kSmallestBlock != 0) {
    return std::nullopt;
  }
  for (const int side : {1, 0}) {
    if (draft.extent(side == 1 ? Dim::kRow : Dim::kElement) > kMostQuantizedLines || !has_panels(draft, side)) continue;
    ScalarProgram written = BlockWriter(program, draft, side, part_length(draft), device.target).run();
    // A CPU's multiply-add broadcasts an element from memory by itself.
    if (device.target.kind != DeviceKind::kCpu) merge_common_loads(written, device.target.vector_bytes);
    return written;
  }
  return std::nullopt;
}

}  // namespace sinter
