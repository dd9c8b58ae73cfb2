#include "tensor/transforms/rules.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/ops/formula.h"
#include "tensor/ops/index_add.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"

namespace sinter {
namespace {

Tensor zeros_like(const Recorder& r, const Tensor& x) { return r.conform(literal(0), x.dtype(), x.shape()); }

Tensor or_zeros(const StepSite& site, std::span<const Tensor> tangents, std::size_t operand) {
  return tangents[operand].defined() ? tangents[operand] : zeros_like(site.r, site.operands[operand]);
}

// `count` entries along the axis, `step` apart.
Tensor run_along(const Recorder& r, Tensor x, int axis, std::int64_t first, std::int64_t count, std::int64_t step = 1) {
  View view{x.shape(), contiguous_strides(x.shape())};
  view.shape[axis] = count;
  view.offset = first * view.strides[axis];
  view.strides[axis] *= step;
  return r.view(std::move(x), view);
}

Tensor flipped(const Recorder& r, const Tensor& x, int axis) {
  return run_along(r, x, axis, x.shape()[axis] - 1, x.shape()[axis], -1);
}

/// The axes of a reduction, and the ways between its operand's shape and its result's.
class Reduced {
 public:
  explicit Reduced(const StepSite& site) : r_(site.r), x_(site.operands[0]), result_(site.result) {
    for (int axis = 0; axis < x_.ndim(); ++axis) {
      (((site.step.attributes[0] >> axis) & 1) != 0 ? axes_ : kept_).push_back(axis);
    }
  }

  [[nodiscard]] Tensor repeat(Tensor each) const {
    return r_.broadcast(r_.reshape(std::move(each), reduced_shape(x_.shape(), axes_, true)), x_.shape());
  }
  [[nodiscard]] Tensor sum(Tensor all) const {
    return r_.reshape(r_.reduce(Op::kSum, std::move(all), axes_, true), result_.shape());
  }

  /// Which elements a maximum or a minimum has chosen. Pooling chooses the first of equal ones, and others all of them.
  [[nodiscard]] Tensor chosen(bool first_only) const {
    const Formula x(r_, x_);
    if (!first_only) return same(x, Formula(r_, repeat(result_))) | differ(x, x);
    Shape window = x_.shape();
    for (const int axis : kept_) window[axis] = 1;
    return r_.apply(Op::kEqual, r_.iota(window), repeat(r_.reduce(Op::kArgMax, x_, axes_, true)));
  }

  /// A value for each result, divided by how many elements were chosen for it.
  [[nodiscard]] Tensor shared_among(const Tensor& chosen, const Tensor& each) const {
    const DType wide = working_type(each.dtype());
    const DType counter = count_along(x_.shape(), axes_) >> 31 == 0 ? i32 : i64;
    return r_.cast(r_.apply(Op::kDivide, r_.cast(each, wide), r_.cast(sum(r_.cast(chosen, counter)), wide)),
                   each.dtype());
  }

  /// `factor` times the product of all the elements but each one. It takes no quotient, so zeros do no harm.
  [[nodiscard]] Tensor times_others(const Tensor& factor) const {
    const DType wide = working_type(x_.dtype());
    const AxisList order = joined({kept_, axes_});
    AxisList back = order;
    for (int place = 0; place < x_.ndim(); ++place) back[order[place]] = place;
    const Tensor permuted = r_.permute(r_.cast(x_, wide), order);
    const Tensor rows = r_.reshape(permuted, {result_.size(), count_along(x_.shape(), axes_)});
    Tensor others = r_.permute(r_.reshape(others_in_rows(rows), permuted.shape()), back);
    return r_.cast(r_.apply(Op::kMultiply, r_.cast(factor, wide), std::move(others)), x_.dtype());
  }

 private:
  // The two halves of a row are multiplied, and each then takes the other's place in the result for those products.
  [[nodiscard]] Tensor others_in_rows(const Tensor& rows) const {
    const std::int64_t length = rows.shape()[1];
    const std::int64_t half = (length + 1) / 2;
    const Tensor ones = r_.conform(literal(1), rows.dtype(), {rows.shape()[0], length % 2});
    const Formula left(r_, run_along(r_, rows, 1, 0, half));
    const Formula right(r_, r_.concat({run_along(r_, rows, 1, half, length - half), ones}, 1));
    if (length == 2) return r_.concat({right, left}, 1);
    const Formula rest(r_, others_in_rows(left * right));
    return r_.concat({rest * right, run_along(r_, rest * left, 1, 0, length - half)}, 1);
  }

  const Recorder& r_;
  const Tensor& x_;
  const Tensor& result_;
  AxisList axes_;
  AxisList kept_;
};

bool is_pooling(const Tape::Step& step) { return step.origin.tag.starts_with("max_pool"); }

Tensor push_reduction(const StepSite& site, const Tensor& tangent) {
  const Reduced reduced(site);
  if (site.step.op == Op::kSum) return reduced.sum(tangent);
  if (site.step.op == Op::kProd) return reduced.sum(reduced.times_others(tangent));
  const Tensor chosen = reduced.chosen(is_pooling(site.step));
  const Tensor terms = site.r.select(chosen, tangent, literal(0));
  if (is_pooling(site.step)) return reduced.sum(terms);
  // The sum over many ties may not fit a half, where their mean does.
  const Tensor total = reduced.sum(site.r.cast(terms, working_type(terms.dtype())));
  return site.r.cast(reduced.shared_among(chosen, total), terms.dtype());
}

Tensor pull_reduction(const StepSite& site, const Tensor& cotangent) {
  const Reduced reduced(site);
  if (site.step.op == Op::kSum) return reduced.repeat(cotangent);
  if (site.step.op == Op::kProd) return reduced.times_others(reduced.repeat(cotangent));
  const Tensor chosen = reduced.chosen(is_pooling(site.step));
  const Tensor each = is_pooling(site.step) ? cotangent : reduced.shared_among(chosen, cotangent);
  return site.r.select(chosen, reduced.repeat(each), literal(0));
}

// Of updates that have one index, only the last is written.
Tensor pull_updates(const StepSite& site, const Tensor& cotangent) {
  const Recorder& r = site.r;
  const Tensor& indices = site.operands[1];
  const int axis = site.step.axis();
  Tensor taken = r.take(cotangent, indices, axis);
  const std::int64_t count = indices.size();
  if (count == 1) return taken;
  const Tensor changes =
      r.apply(Op::kNotEqual, run_along(r, indices, 0, 0, count - 1), run_along(r, indices, 0, 1, count - 1));
  Shape line = {count};
  line.resize(taken.ndim() - axis, 1);
  const Tensor is_last = r.reshape(r.concat({changes, r.conform(literal(1), boolean, {1})}, 0), line);
  return r.select(r.broadcast(is_last, taken.shape()), taken, literal(0));
}

[[noreturn]] void refuse_call(const Tape::Step& step) {
  const Location& at = step.origin.location;
  throw Error(
      ErrorCode::kUnsupported,
      absl::StrCat(std::string(step.origin.tag), ": the op has no decomposition, and so no derivative; give it ",
                   "one, or call it through custom_vjp; at ", at.file_name(), ":", at.line()));
}

}  // namespace

Dependence dependence_of(Op op) {
  switch (op) {
    case Op::kBitcast:
    case Op::kDequantize:
    case Op::kFloorDivide:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRound:
      return Dependence::kFlat;
    case Op::kView:
    case Op::kConcat:
    case Op::kTake:
    case Op::kCast:
    case Op::kWhere:
    case Op::kNegative:
    case Op::kAbs:
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kRemainder:
    case Op::kMaximum:
    case Op::kMinimum:
    case Op::kCopysign:
    case Op::kSum:
    case Op::kMax:
    case Op::kMin:
    case Op::kScan:
    case Op::kScatter:
    case Op::kBarrier:
    case Op::kEither:
      return Dependence::kLinear;
    default:
      return Dependence::kCurved;
  }
}

bool passes_derivative(const Tape& tape, const Tape::Step& step, std::size_t operand) {
  if (!tape.values[step.operands[operand]].type.varies()) return false;
  if (step.region != nullptr) return step.region->kind != Region::Kind::kConstant;
  if (operand == 1 && (step.op == Op::kEither || step.op == Op::kCopysign)) return false;
  return tape.values[step.result].type.varies() && dependence_of(step.op) != Dependence::kFlat;
}

Tensor push_forward(const StepSite& site, std::span<const Tensor> tangents) {
  const auto& [step, r, operands, result] = site;
  if (info(step.op).op_class == OpClass::kReduction) return push_reduction(site, tangents[0]);
  switch (step.op) {
    case Op::kCall:
      refuse_call(step);
    case Op::kEither:
      return tangents[0];
    case Op::kMatmul: {
      Tensor first = tangents[0].defined() ? r.matmul(tangents[0], operands[1]) : Tensor();
      return sum_of(r, std::move(first), tangents[1].defined() ? r.matmul(operands[0], tangents[1]) : Tensor());
    }
    case Op::kView:
    case Op::kConcat:
    case Op::kTake:
    case Op::kCast:
    case Op::kWhere:
    case Op::kScan:
    case Op::kScatter: {
      Tensors moved = operands;
      for (std::size_t i = 0; i < moved.size(); ++i) {
        if (is_floating(moved[i].dtype())) moved[i] = or_zeros(site, tangents, i);
      }
      return record_step(step, result.dtype(), result.shape(), std::move(moved), step.attributes);
    }
    default: {
      Tensor total;
      for (std::size_t i = 0; i < tangents.size(); ++i) {
        if (tangents[i].defined()) total = sum_of(r, std::move(total), times_partial(site, i, tangents[i]));
      }
      return total;
    }
  }
}

Tensor pull_back(const StepSite& site, std::size_t operand, const Tensor& cotangent) {
  const auto& [step, r, operands, result] = site;
  if (info(step.op).op_class == OpClass::kReduction) return pull_reduction(site, cotangent);
  switch (step.op) {
    case Op::kCall:
      refuse_call(step);
    case Op::kEither:
      return cotangent;
    case Op::kCast:
      return r.cast(cotangent, operands[0].dtype());
    case Op::kMatmul:
      return operand == 0 ? r.matmul(cotangent, r.transpose(operands[1]))
                          : r.matmul(r.transpose(operands[0]), cotangent);
    case Op::kConcat: {
      std::int64_t first = 0;
      for (std::size_t i = 0; i < operand; ++i) first += operands[i].shape()[step.axis()];
      return run_along(r, cotangent, step.axis(), first, operands[operand].shape()[step.axis()]);
    }
    case Op::kTake:
      return record_index_add(r, zeros_like(r, operands[0]), step.axis(), operands[1], cotangent);
    case Op::kScan: {
      Tensor keys = operands.size() > 1 ? flipped(r, operands[1], step.axis()) : Tensor();
      return flipped(r, r.scan(flipped(r, cotangent, step.axis()), step.axis(), std::move(keys)), step.axis());
    }
    case Op::kScatter:
      if (operand == 2) return pull_updates(site, cotangent);
      return r.scatter(cotangent, operands[1], zeros_like(r, operands[2]), step.axis());
    default:
      return times_partial(site, operand, cotangent);
  }
}

Tensor pull_back_transposed(const StepSite& site, std::size_t operand, const Tensor& cotangent) {
  const Recorder& r = site.r;
  return r.transpose(operand == 0 ? r.matmul(site.operands[1], r.transpose(cotangent))
                                  : r.matmul(r.transpose(cotangent), site.operands[0]));
}

}  // namespace sinter
