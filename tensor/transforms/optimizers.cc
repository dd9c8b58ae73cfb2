#include "sinter/optimizers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/ops/formula.h"
#include "tensor/ops/promotion.h"
#include "tensor/transforms/tree_checks.h"

namespace sinter::detail {
namespace {

Tensors zeros_for(const Tensors& parameters, const Origin& origin) {
  Tensors zeros;
  for (Spec& type : specs_of(parameters)) {
    type.defined = type.varies();
    type.dtype = working_type(type.dtype);
    zeros.push_back(type.zeros(origin));
  }
  return zeros;
}

/// What the steps of all optimizers have in common. It checks its arguments, and changes none of the caller's.
class Step {
 public:
  Step(std::string_view name, FlatTree parameters, FlatTree gradients, Operand rate)
      : caller_{name, rate.location},
        gradients_(
            TreeForm("the parameters", parameters).derivatives(caller_, "the gradients", std::move(gradients), true)),
        parameters_(std::move(parameters.tensors)),
        rate_(std::move(rate)) {
    if (rate_.is_number) {
      check_range("the learning rate", static_cast<double>(rate_.number.value));
    } else if (!Spec(rate_.tensor).varies() || rate_.tensor.size() != 1) {
      refuse(caller_, ErrorCode::kInvalidArgument, "the learning rate must be a number, or one floating element");
    } else {
      check_beside(rate_.tensor, "the learning rate");
    }
  }

  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] Recorder recorder(Device device) const { return {device, origin_of(caller_)}; }

  void check_range(const char* what, double value, double end = INFINITY) const {
    if (value >= 0 && value < end) return;
    refuse(caller_, ErrorCode::kInvalidArgument,
           absl::StrFormat("%s (%g) must be at least 0 and less than %g", what, value, end));
  }

  void check_beside(const Tensor& tensor, const char* what) const {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (!gradients_[i].defined() || parameters_[i].device() == tensor.device()) continue;
      refuse(caller_, ErrorCode::kDeviceMismatch,
             absl::StrFormat("%s is on %s, and parameter %d on %s", what, to_string(tensor.device()), i,
                             to_string(parameters_[i].device())));
    }
  }

  /// Throws unless `state` has a floating tensor like each parameter that is to change.
  void check_state(const Tensors& state, const char* what) const {
    const Tensors given =
        TreeForm("the parameters", {}, specs_of(parameters_)).derivatives(caller_, what, {state}, true);
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].defined() || !gradients_[i].defined()) continue;
      refuse(caller_, ErrorCode::kInvalidArgument, absl::StrFormat("tensor %d of %s is undefined", i, what));
    }
  }

  /// Replaces each parameter that has a gradient with `rule(recorder, index, parameter, gradient, rate)`, which works
  /// in f32 or f64.
  template <typename Rule>
  Tensors apply(Rule rule) && {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (!gradients_[i].defined()) continue;
      const Recorder r = recorder(parameters_[i].device());
      const DType dtype = parameters_[i].dtype();
      const DType wide = working_type(dtype);
      const Formula rate(
          r, r.conform(rate_.is_number ? argument(rate_.number.value) : Term(r.reshape(rate_.tensor, {})), wide, {}));
      const Formula parameter(r, r.cast(std::move(parameters_[i]), wide));
      // As the epilogue of the gradient's own kernel, the update could be neither packed nor done in place.
      const Formula gradient(r, r.cast(r.apply(Op::kBarrier, std::move(gradients_[i])), wide));
      parameters_[i] = r.cast(rule(r, i, parameter, gradient, rate), dtype);
    }
    return std::move(parameters_);
  }

 private:
  Caller caller_;
  Tensors gradients_;
  Tensors parameters_;
  Operand rate_;
};

// Replaces a tensor of the state with `update` of it, and returns that before it is rounded to the state's dtype.
template <typename Update>
Formula advance(const Recorder& r, Tensor& state, const Formula& gradient, Update update) {
  const DType dtype = state.dtype();
  Formula next = update(Formula(r, r.cast(std::move(state), Tensor(gradient).dtype())));
  state = r.cast(next, dtype);
  return next;
}

// 1 - beta^steps, with all its digits even where beta is close to 1.
Formula share_seen(const Formula& steps, double beta) { return -(steps * argument(std::log(beta))).apply(Op::kExpm1); }

}  // namespace

SgdState start_sgd(const TensorList& parameters, Location location) {
  return {zeros_for(parameters, {location, "sgd_state"})};
}

AdamWState start_adamw(const TensorList& parameters, Location location) {
  const Origin origin{location, "adamw_state"};
  const auto first = std::ranges::find_if(parameters, &Tensor::defined);
  const Recorder r = Call("adamw_state", location, {first == parameters.end() ? nullptr : &*first}).composition();
  return {r.conform(literal(0), i64, {}), zeros_for(parameters, origin), zeros_for(parameters, origin)};
}

TensorList step_sgd(FlatTree parameters, FlatTree gradients, SgdState* state, Operand rate, const SgdOptions& options) {
  Step step("sgd_step", std::move(parameters), std::move(gradients), std::move(rate));
  step.check_range("momentum", options.momentum);
  step.check_range("weight_decay", options.weight_decay);
  const bool has_momentum = options.momentum != 0;
  if (has_momentum && state == nullptr) {
    refuse(step.caller(), ErrorCode::kInvalidArgument, "momentum needs a state; make one with sgd_state");
  }
  if (options.nesterov && !has_momentum) refuse(step.caller(), ErrorCode::kInvalidArgument, "nesterov needs momentum");
  SgdState next = state != nullptr ? *state : SgdState();
  if (has_momentum) step.check_state(next.velocities, "the velocities");

  const auto rule = [&](const Recorder& r, std::size_t i, const Formula& p, Formula g, const Formula& lr) {
    if (options.weight_decay != 0) g = g + (p * argument(options.weight_decay));
    if (!has_momentum) return p - (lr * g);
    const auto push = [&](const Formula& velocity) { return (velocity * argument(options.momentum)) + g; };
    const Formula velocity = advance(r, next.velocities[i], g, push);
    return p - (lr * (options.nesterov ? push(velocity) : velocity));
  };
  Tensors updated = std::move(step).apply(rule);
  if (state != nullptr) *state = std::move(next);
  return updated;
}

TensorList step_adamw(FlatTree parameters, FlatTree gradients, AdamWState& state, Operand rate,
                      const AdamWOptions& options) {
  Step step("adamw_step", std::move(parameters), std::move(gradients), std::move(rate));
  step.check_range("beta1", options.beta1, 1);
  step.check_range("beta2", options.beta2, 1);
  step.check_range("eps", options.eps);
  step.check_range("weight_decay", options.weight_decay);
  if (!state.steps.defined() || state.steps.dtype() != i64 || state.steps.ndim() != 0) {
    refuse(step.caller(), ErrorCode::kInvalidArgument,
           "the state's count of steps must be an i64 with no axes; make the state with adamw_state");
  }
  step.check_beside(state.steps, "the state");
  step.check_state(state.means, "the means");
  step.check_state(state.mean_squares, "the mean squares");

  AdamWState next = state;
  const Recorder counter = step.recorder(next.steps.device());
  next.steps = counter.apply(Op::kAdd, std::move(next.steps), literal(1));
  /// The numbers that all parameters of one working type share.
  struct Factors {
    Formula kept;
    Formula pace;
    Formula unbias;
  };
  std::map<DType, Factors> shared;
  const auto factors_for = [&](const Formula& lr) -> const Factors& {
    const DType wide = Tensor(lr).dtype();
    if (const auto found = shared.find(wide); found != shared.end()) return found->second;
    const Formula steps(counter, counter.cast(next.steps, wide));
    const Formula own(counter, lr);
    const Factors made{1 - (own * argument(options.weight_decay)), own / share_seen(steps, options.beta1),
                       share_seen(steps, options.beta2).apply(Op::kRsqrt)};
    return shared.emplace(wide, made).first->second;
  };
  const auto rule = [&](const Recorder& r, std::size_t i, const Formula& p, const Formula& g, const Formula& lr) {
    const auto running = [&](Tensor& mean, double beta, const Formula& sample) {
      return advance(r, mean, g,
                     [&](const Formula& old) { return (old * argument(beta)) + (sample * argument(1 - beta)); });
    };
    const Formula mean = running(next.means[i], options.beta1, g);
    const Formula square = running(next.mean_squares[i], options.beta2, g * g);
    const auto& [kept, pace, unbias] = factors_for(lr);
    return (p * kept) - (mean * pace / ((square.apply(Op::kSqrt) * unbias) + argument(options.eps)));
  };
  Tensors updated = std::move(step).apply(rule);
  state = std::move(next);
  return updated;
}

}  // namespace sinter::detail
