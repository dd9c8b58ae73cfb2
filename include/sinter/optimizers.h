// Optimizer steps, with PyTorch's formulas and defaults. A step replaces the tensors of the parameters and of the state
// with new ones, which take over their memory if nothing else refers to them. A step that throws changes nothing.
//
// The gradients are a tree like the parameters, in any floating dtypes. A parameter whose gradient is undefined is left
// as it is. The learning rate is a number, or a tensor of one element, which a compiled step can take as an argument.
// f16 and bf16 parameters are updated in f32, and rounded once.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sinter/export.h"
#include "sinter/flat_tree.h"
#include "sinter/operand.h"

namespace sinter {

/// The options of a step of SGD.
struct SgdOptions {
  /// How much of the velocity is kept from step to step.
  double momentum = 0;
  /// This much of a parameter is added to its gradient.
  double weight_decay = 0;
  /// Whether the step looks ahead by the new velocity.
  bool nesterov = false;
};

/// What SGD with momentum remembers, for each parameter in the order of `for_each_tensor`. It is a tree.
struct SgdState {
  std::vector<Tensor> velocities;
};

/// The options of a step of AdamW.
struct AdamWOptions {
  /// How much of the running mean of the gradients is kept from step to step, and of that of their squares.
  double beta1 = 0.9;
  double beta2 = 0.999;
  /// It is added to the root of the mean square.
  double eps = 1e-8;
  /// A parameter shrinks by this share of itself, times the learning rate.
  double weight_decay = 1e-2;
};

/// What AdamW remembers, for each parameter in the order of `for_each_tensor`. It is a tree.
struct AdamWState {
  /// How many steps have been taken, with or without any one parameter: an i64 with no axes.
  Tensor steps;
  std::vector<Tensor> means;
  std::vector<Tensor> mean_squares;
};

template <>
struct TreeTraits<SgdState> {
  static auto members(auto& self) { return std::tie(self.velocities); }
};

template <>
struct TreeTraits<AdamWState> {
  static auto members(auto& self) { return std::tie(self.steps, self.means, self.mean_squares); }
};

namespace detail {

SINTER_API SgdState start_sgd(const TensorList& parameters, Location location);
SINTER_API AdamWState start_adamw(const TensorList& parameters, Location location);
// These return the new parameters. `state` is null for plain SGD.
SINTER_API TensorList step_sgd(FlatTree parameters, FlatTree gradients, SgdState* state, Operand rate,
                               const SgdOptions& options);
SINTER_API TensorList step_adamw(FlatTree parameters, FlatTree gradients, AdamWState& state, Operand rate,
                                 const AdamWOptions& options);

}  // namespace detail

/// The state before the first step: zeros in f32, or in f64 for such parameters. A step keeps the state's dtypes, so
/// casting it to bf16 halves its memory.
template <Tree Parameters>
SgdState sgd_state(const Parameters& parameters, Location location = Location::current()) {
  return detail::start_sgd(detail::flatten(parameters).tensors, location);
}
/// As `sgd_state`. The parameters are on one device.
template <Tree Parameters>
AdamWState adamw_state(const Parameters& parameters, Location location = Location::current()) {
  return detail::start_adamw(detail::flatten(parameters).tensors, location);
}

/// One step of stochastic gradient descent with momentum.
template <Tree Parameters>
void sgd_step(Parameters& parameters, std::type_identity_t<Parameters> gradients, SgdState& state,
              Operand learning_rate, const SgdOptions& options = {}) {
  detail::TensorList updated = detail::step_sgd(detail::flatten(std::as_const(parameters)), detail::flatten(gradients),
                                                &state, std::move(learning_rate), options);
  detail::refill(parameters, updated);
}
/// The same without momentum, which needs no state.
template <Tree Parameters>
void sgd_step(Parameters& parameters, std::type_identity_t<Parameters> gradients, Operand learning_rate,
              const SgdOptions& options = {}) {
  detail::TensorList updated = detail::step_sgd(detail::flatten(std::as_const(parameters)), detail::flatten(gradients),
                                                nullptr, std::move(learning_rate), options);
  detail::refill(parameters, updated);
}

/// One step of Adam with decoupled weight decay.
template <Tree Parameters>
void adamw_step(Parameters& parameters, std::type_identity_t<Parameters> gradients, AdamWState& state,
                Operand learning_rate, const AdamWOptions& options = {}) {
  detail::TensorList updated = detail::step_adamw(detail::flatten(std::as_const(parameters)),
                                                  detail::flatten(gradients), state, std::move(learning_rate), options);
  detail::refill(parameters, updated);
}

}  // namespace sinter
