#include "sinter/loss.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/ops/formula.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"

namespace sinter {
namespace {

// Returns the axis of the classes.
int check_arguments(const Call& call, const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  call.check_dtype(logits.dtype(), DTypeSet::kFloating);
  if (logits.ndim() == 0) call.fail(ErrorCode::kShapeMismatch, "the logits need an axis of classes");
  const int axis = logits.ndim() == 1 ? 0 : 1;
  const Shape classes = {logits.shape()[axis]};
  if (classes[0] == 0) call.fail(ErrorCode::kShapeMismatch, "there are no classes");
  if (target.dtype() == boolean) call.fail(ErrorCode::kDTypeMismatch, "the target must be integer or floating");
  const bool has_indices = is_integer(target.dtype());
  const Shape wanted = has_indices ? reduced_shape(logits.shape(), {axis}, false) : logits.shape();
  if (target.shape() != wanted) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("the classes are along axis %d, so a target of %s must have shape %s", axis,
                              has_indices ? "indices" : "probabilities", to_string(wanted)));
  }
  if (options.weight && options.weight->shape() != classes) {
    call.fail(ErrorCode::kShapeMismatch, "the weight must have shape " + to_string(classes));
  }
  if (std::isnan(options.label_smoothing) || options.label_smoothing < 0 || options.label_smoothing > 1) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("label_smoothing (%g) must be from 0 to 1", options.label_smoothing));
  }
  if (options.reduction > LossReduction::kNone) call.fail(ErrorCode::kInvalidArgument, "there is no such reduction");
  return axis;
}

/// The loss of each sample, and what their sum is divided by for a mean.
struct Losses {
  Tensor each;
  Term count;
};

/// The logits of a batch. What it has for each sample keeps the classes' axis, with an extent of 1.
class Prediction {
 public:
  Prediction(const Recorder& r, const Tensor& logits, int axis, std::optional<Tensor> weight)
      : r_(r),
        axis_(axis),
        dtype_(logits.dtype()),
        shape_(logits.shape()),
        shifted_(r, r.apply(Op::kSubtract, logits, as_constant(r.reduce(Op::kMax, logits, {axis}, true), r.origin()))),
        log_total_(over_classes(shifted_.apply(Op::kExp)).apply(Op::kLog)),
        weight_(weight ? r.cast(std::move(*weight), dtype_) : Tensor()) {}

  [[nodiscard]] Losses against_probabilities(Tensor target, double smoothing) const {
    Formula shares(r_, r_.cast(std::move(target), dtype_));
    if (smoothing != 0) shares = (shares * argument(1 - smoothing)) + even_share(smoothing);
    const std::int64_t samples = element_count(shape_) / classes();
    return {over_classes(shares * weighted_surprise()), argument(samples)};
  }

  // The target's logit is chosen by a comparison and not gathered, so that its cotangent is no scatter.
  [[nodiscard]] Losses against_indices(Tensor target, std::int64_t ignored, double smoothing) const {
    const Shape samples = reduced_shape(shape_, {axis_}, true);
    const Formula given(r_, r_.reshape(r_.cast(std::move(target), i64), {element_count(samples)}));
    const Formula counts = differ(given, argument(ignored));
    // A take checks the range, but would count a negative index from the end.
    const Tensor wanted = select(counts, select(given < 0, argument(classes()), given), 0);
    const auto each = [&](Tensor flat) { return Formula(r_, r_.reshape(std::move(flat), samples)); };
    const Formula is_target = same(Formula(r_, r_.iota(class_line())), each(r_.take(r_.iota({classes()}), wanted, 0)));

    Formula loss = log_total_ - over_classes(select(is_target, shifted_, 0));
    Formula share = each(r_.cast(counts, dtype_));
    if (weight_.defined()) {
      const Formula own = each(r_.take(weight_, wanted, 0));
      loss = loss * own;
      share = select(each(counts), own, 0);
    }
    if (smoothing != 0)
      loss = (loss * argument(1 - smoothing)) + (over_classes(weighted_surprise()) * even_share(smoothing));
    return {select(each(counts), loss, 0),
            r_.reduce(Op::kSum, share, axis_range(0, static_cast<int>(shape_.size())), false)};
  }

 private:
  [[nodiscard]] std::int64_t classes() const { return shape_[axis_]; }
  [[nodiscard]] Term even_share(double smoothing) const { return argument(smoothing / static_cast<double>(classes())); }
  [[nodiscard]] Formula over_classes(Tensor x) const { return {r_, r_.reduce(Op::kSum, std::move(x), {axis_}, true)}; }

  [[nodiscard]] Shape class_line() const {
    Shape line = {classes()};
    line.resize(shape_.size() - axis_, 1);
    return line;
  }

  [[nodiscard]] Formula weighted_surprise() const {
    const Formula surprise = log_total_ - shifted_;
    return weight_.defined() ? surprise * Formula(r_, r_.reshape(weight_, class_line())) : surprise;
  }

  const Recorder& r_;
  int axis_;
  DType dtype_;
  Shape shape_;
  Formula shifted_;
  Formula log_total_;
  Tensor weight_;
};

}  // namespace

Tensor cross_entropy(Tensor logits, Tensor target, CrossEntropyOptions options, Location location) {
  const Call call("cross_entropy", location, {&logits, &target, tensor_in(options.weight)});
  const int axis = check_arguments(call, logits, target, options);
  const Recorder r = call.composition();
  const DType dtype = logits.dtype();
  const Shape samples = reduced_shape(logits.shape(), {axis}, false);
  const Prediction prediction(r, r.cast(std::move(logits), working_type(dtype)), axis, std::move(options.weight));
  Losses losses = is_integer(target.dtype())
                      ? prediction.against_indices(std::move(target), options.ignore_index, options.label_smoothing)
                      : prediction.against_probabilities(std::move(target), options.label_smoothing);
  if (options.reduction == LossReduction::kNone) return r.cast(r.reshape(std::move(losses.each), samples), dtype);
  const AxisList all = axis_range(0, losses.each.ndim());
  Tensor total = r.reduce(Op::kSum, std::move(losses.each), all, false);
  if (options.reduction == LossReduction::kMean)
    total = r.apply(Op::kDivide, std::move(total), std::move(losses.count));
  return r.cast(std::move(total), dtype);
}

}  // namespace sinter
