#include "fusers/kernels/rewriting/attention_splitting.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "ir/interpreter/element.h"

namespace sinter {
namespace {

// A multiple of every schedule's block of keys.
constexpr std::int64_t kKeyStep = 128;

class AttentionSplitter {
 public:
  AttentionSplitter(const ScalarProgram& program, std::int64_t part_span)
      : program_(program),
        exprs_(program.algebra.exprs()),
        product_(std::ranges::find(exprs_, ExprKind::kProduct, &Expr::kind) - exprs_.begin()),
        softmax_(exprs_[exprs_[product_].operands[0]]),
        dtype_(softmax_.dtype == f64 ? f64 : f32),
        rows_(program.extents[Dim::kRow]),
        columns_(program.extents[Dim::kElement]),
        parts_(ceil_divide(program.extents[Dim::kReduced], part_span)),
        buffers_(program.buffers),
        maxima_(add_scratch(buffers_, statistics_bytes())),
        totals_(add_scratch(buffers_, statistics_bytes())),
        results_(add_scratch(buffers_, statistics_bytes() * columns_)) {}

  [[nodiscard]] ScalarProgram partial() const {
    ScalarProgram partial{.buffers = buffers_, .extents = program_.extents};
    partial.extents[Dim::kBatch] *= parts_;
    IndexAlgebra& algebra = partial.algebra;
    const PerDim<ExprId> own = coordinates_of(partial);
    PerDim<ExprId> at = own;
    at[Dim::kBatch] = algebra.quotient(own[Dim::kBatch], parts_);
    Substitution moved(program_.algebra, algebra, at);

    Expr softmax = softmax_;
    for (ExprId& operand : softmax.operands) operand = moved(operand);
    const ExprId logit = softmax.operands[0];
    softmax.immediate = 1;  // Another part may have keys that the row sees.
    moved.define(exprs_[product_].operands[0], algebra.value(softmax));
    const ExprId maximum = reduce(algebra, Op::kMax, logit);
    const ExprId total = reduce(algebra, Op::kSum, term(algebra, softmax.op, logit, maximum));
    const ExprId row = algebra.scale_add(own[Dim::kBatch], rows_, own[Dim::kRow]);
    partial.stores = {{results_, dtype_, algebra.scale_add(row, columns_, own[Dim::kElement]), moved(product_)},
                      {maxima_, dtype_, row, maximum},
                      {totals_, dtype_, row, total}};
    return partial;
  }

  // A part's result is weighted by its share of the whole total, so this sum does not outgrow the values either.
  [[nodiscard]] ScalarProgram combining() const {
    const std::int64_t results = program_.extents[Dim::kBatch] * rows_ * columns_;
    ScalarProgram combining{.buffers = buffers_, .extents = grid_of(1, 1, results, parts_)};
    IndexAlgebra& algebra = combining.algebra;
    const PerDim<ExprId> own = coordinates_of(combining);
    PerDim<ExprId> at = own;
    at[Dim::kBatch] = algebra.quotient(own[Dim::kElement], rows_ * columns_);
    at[Dim::kRow] = algebra.remainder(algebra.quotient(own[Dim::kElement], columns_), rows_);
    at[Dim::kElement] = algebra.remainder(own[Dim::kElement], columns_);

    const auto load = [&](std::uint32_t buffer, ExprId index) {
      return algebra.value({ExprKind::kLoad, dtype_, {}, {index}, {}, buffer});
    };
    const auto constant = [&](long double value) {
      return algebra.value({.kind = ExprKind::kConstant, .dtype = dtype_, .immediate = encode_element(value, dtype_)});
    };
    const ExprId part = algebra.scale_add(at[Dim::kBatch], parts_, own[Dim::kReduced]);
    const ExprId row = algebra.scale_add(part, rows_, at[Dim::kRow]);
    const ExprId maximum = reduce(algebra, Op::kMax, load(maxima_, row));
    const ExprId mass =
        apply(algebra, Op::kMultiply, load(totals_, row), term(algebra, Op::kExp, load(maxima_, row), maximum));
    ExprId share = apply(algebra, Op::kDivide, mass, reduce(algebra, Op::kSum, mass));
    if (softmax_.immediate != 0) {
      const ExprId hidden = constant(-std::numeric_limits<long double>::infinity());
      const ExprId sees_nothing = algebra.value({ExprKind::kApply, boolean, Op::kEqual, {maximum, hidden}});
      share = algebra.select(sees_nothing, constant(0), share);
    }
    const ExprId result = load(results_, algebra.scale_add(row, columns_, at[Dim::kElement]));
    const ExprId weighted = apply(algebra, Op::kMultiply, share, result);

    Substitution epilogue(program_.algebra, algebra, at);
    epilogue.define(product_, algebra.value({ExprKind::kReduce, exprs_[product_].dtype, Op::kSum, {weighted}}));
    for (const Store& store : program_.stores) combining.stores.push_back(epilogue(store));
    return combining;
  }

 private:
  [[nodiscard]] std::int64_t statistics_bytes() const {
    return program_.extents[Dim::kBatch] * parts_ * rows_ * item_size(dtype_);
  }
  ExprId apply(IndexAlgebra& algebra, Op op, ExprId a, ExprId b) const {
    return algebra.value({ExprKind::kApply, dtype_, op, {a, b}});
  }
  ExprId reduce(IndexAlgebra& algebra, Op op, ExprId value) const {
    return algebra.value({ExprKind::kReduce, dtype_, op, {value}});
  }
  ExprId term(IndexAlgebra& algebra, Op exponential, ExprId logit, ExprId maximum) const {
    return algebra.value({ExprKind::kApply, dtype_, exponential, {apply(algebra, Op::kSubtract, logit, maximum)}});
  }

  const ScalarProgram& program_;
  const std::vector<Expr>& exprs_;
  ExprId product_;
  const Expr& softmax_;
  DType dtype_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t parts_;
  std::vector<Binding> buffers_;
  std::uint32_t maxima_;
  std::uint32_t totals_;
  std::uint32_t results_;
};

}  // namespace

void choose_key_parts(KernelDraft& draft, std::int64_t wanted_groups, std::int64_t least_keys) {
  const std::int64_t keys = draft.extent(Dim::kReduced);
  const std::int64_t parts = std::min(wanted_groups / draft.kernel.groups.value, keys / least_keys);
  if (parts > 1) draft.kernel.part_span = {round_up(ceil_divide(keys, parts), kKeyStep)};
}

SplitAttention split_attention(const ScalarProgram& program, std::int64_t part_span) {
  const AttentionSplitter splitter(program, part_span);
  SplitAttention split{make_draft(splitter.partial()), splitter.combining()};
  split.partial.kernel.part_span = {part_span};
  return split;
}

}  // namespace sinter
