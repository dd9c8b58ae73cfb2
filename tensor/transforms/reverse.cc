#include "tensor/transforms/reverse.h"

#include <algorithm>
#include <utility>

#include "sinter/settings.h"
#include "tensor/region.h"
#include "tensor/transforms/cotangent_sum.h"
#include "tensor/transforms/recollection.h"
#include "tensor/transforms/rules.h"

namespace sinter {
namespace {

// What a step's derivative is recorded under. It is no repetition, even if the step is.
Origin origin_of(const Tape::Step& step) { return {step.origin.location, step.origin.tag}; }

class BackwardPass {
 public:
  BackwardPass(const Tape& tape, Tensors values, const std::vector<bool>& wanted, int repetitions)
      : tape_(tape),
        values_(tape, std::move(values), repetitions),
        repetitions_(repetitions),
        is_active_(tape.values.size()),
        sums_(tape.values.size()) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      is_active_[tape.arguments[i]] = wanted[i] && tape.values[tape.arguments[i]].type.varies();
    }
    for (const Tape::Step& step : tape.steps) {
      bool depends = false;
      for (std::size_t i = 0; i < step.operands.size(); ++i) depends |= takes_cotangent(step, i);
      for (ValueId id = step.result; id < step.end; ++id) is_active_[id] = depends && tape.values[id].type.varies();
    }
  }

  Tensors run(std::span<const Tensor> cotangents) && {
    // The ends of the pass are put down to the steps next to them.
    const Origin first = tape_.steps.empty() ? Origin{} : origin_of(tape_.steps.front());
    const Origin last = tape_.steps.empty() ? Origin{} : origin_of(tape_.steps.back());
    for (std::size_t i = 0; i < cotangents.size(); ++i) add(tape_.outputs[i], cotangents[i], last);
    for (auto step = tape_.steps.rbegin(); step != tape_.steps.rend(); ++step) {
      pass(*step);
      values_.forget(*step);
    }
    Tensors results;
    for (const ValueId id : tape_.arguments) results.push_back(take(id, first));
    return results;
  }

 private:
  [[nodiscard]] bool takes_cotangent(const Tape::Step& step, std::size_t operand) const {
    return is_active_[step.operands[operand]] && passes_derivative(tape_, step, operand);
  }

  [[nodiscard]] const Spec& type(ValueId id) const { return tape_.values[id].type; }

  void add(ValueId id, Tensor term, const Origin& origin) {
    if (is_active_[id] && term.defined() && term.size() != 0) sums_[id].add({type(id).device, origin}, std::move(term));
  }

  Tensor take(ValueId id, const Origin& origin) { return is_active_[id] ? sums_[id].take(type(id), origin) : Tensor(); }

  void pass(const Tape::Step& step) {
    const NumericsScope numerics({.strict = step.strict});
    const Origin origin = origin_of(step);
    Tensors cotangents;
    for (ValueId id = step.result; id < step.end; ++id) cotangents.push_back(take(id, origin));
    if (std::ranges::none_of(cotangents, &Tensor::defined)) return;
    if (step.region != nullptr) {
      pass_region(step, cotangents);
      return;
    }
    const Recorder r(type(step.result).device, origin);
    if (step.op == Op::kView) {
      const View view{
          type(step.result).shape, {step.attributes.begin() + 1, step.attributes.end()}, step.attributes[0]};
      sums_[step.operands[0]].add_view(r, type(step.operands[0]).shape, view, std::move(cotangents[0]));
      return;
    }
    const StepSite site{step, r, values_.pick(step.operands), values_[step.result]};
    for (std::size_t i = 0; i < step.operands.size(); ++i) {
      if (!takes_cotangent(step, i)) continue;
      const bool turns = step.op == Op::kMatmul && is_transposed_view(step.operands[i]);
      add(step.operands[i], turns ? pull_back_transposed(site, i, cotangents[0]) : pull_back(site, i, cotangents[0]),
          origin);
    }
  }

  [[nodiscard]] bool is_transposed_view(ValueId id) const {
    if (tape_.values[id].step == Tape::kNoStep) return false;
    const Tape::Step& step = tape_.steps[tape_.values[id].step];
    return step.op == Op::kView && step.attributes[step.attributes.size() - 2] == 1 && step.attributes.back() > 1;
  }

  void pass_region(const Tape::Step& step, const Tensors& cotangents) {
    const Region& region = *step.region;
    const Origin origin = origin_of(step);
    const Tensors inputs = values_.pick(step.operands);
    std::vector<bool> through_body(inputs.size());
    bool uses_rule = false;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!takes_cotangent(step, i)) continue;
      through_body[i] = i >= region.ruled;
      uses_rule |= i < region.ruled;
    }
    const auto add_all = [&](Tensors terms) {
      for (std::size_t i = 0; i < terms.size(); ++i) add(step.operands[i], std::move(terms[i]), origin);
    };
    if (uses_rule) {
      Tensors results;
      Tensors given = cotangents;
      for (ValueId id = step.result; id < step.end; ++id) {
        results.push_back(values_[id]);
        if (!given[id - step.result].defined()) given[id - step.result] = type(id).zeros(origin);
      }
      add_all(region.backward(inputs, results, given));
    }
    if (std::ranges::count(through_body, true) == 0) return;
    const int repetitions = repetitions_ + step.origin.repetition + (region.kind == Region::Kind::kCheckpoint ? 1 : 0);
    add_all(pull_back(region.body, replay(region.body, inputs, repetitions), through_body, cotangents, repetitions));
  }

  const Tape& tape_;
  Recollection values_;
  int repetitions_;
  /// Whether the value has a derivative by a wanted argument.
  std::vector<bool> is_active_;
  std::vector<CotangentSum> sums_;
};

}  // namespace

Tensors pull_back(const Tape& tape, Tensors values, const std::vector<bool>& wanted, std::span<const Tensor> cotangents,
                  int repetitions) {
  return BackwardPass(tape, std::move(values), wanted, repetitions).run(cotangents);
}

Tensors gradients(const Tape& tape, Tensors values, std::span<const Tensor> cotangents, const Origin& origin) {
  Tensors results = pull_back(tape, std::move(values), std::vector(tape.arguments.size(), true), cotangents);
  return tape.with_zeros(tape.arguments, std::move(results), origin);
}

}  // namespace sinter
