#include "tensor/transforms/series.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "sinter/settings.h"
#include "tensor/ops/formula.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"
#include "tensor/transforms/linearity.h"
#include "tensor/transforms/reverse.h"
#include "tensor/transforms/rules.h"

namespace sinter {
namespace {

bool has_any(std::span<const Tensor> tensors) { return std::ranges::any_of(tensors, &Tensor::defined); }

Tensors followed_by(Tensors all, const Tensors& second, const Tensors& third) {
  for (const Tensors* more : {&second, &third}) all.insert(all.end(), more->begin(), more->end());
  return all;
}

Tensors scaled(Tensors terms, long double factor, const Origin& origin) {
  for (Tensor& term : terms) {
    if (!term.defined() || factor == 1) continue;
    const Recorder r(term.device(), origin);
    const DType dtype = term.dtype();
    term = r.cast(r.apply(Op::kMultiply, r.cast(std::move(term), working_type(dtype)), literal(factor)), dtype);
  }
  return terms;
}

// A backward rule is linear in its cotangents, so its own backward pass, at any point, is the forward rule.
Tensors push_override(const Tape::Step& step, const Tensors& inputs, const Tensors& results, Tensors tangents) {
  const Region& region = *step.region;
  const Tensors ruled(tangents.begin(), tangents.begin() + static_cast<std::ptrdiff_t>(region.ruled));
  std::fill_n(tangents.begin(), region.ruled, Tensor());
  Tensors totals = has_any(tangents) ? Expansion(region.body, inputs).advance(tangents) : Tensors(results.size());
  if (!has_any(ruled)) return totals;

  const std::vector<Spec> types = specs_of(results);
  const Tape rule =
      trace(types, [&](const Tensors& given) { return region.backward(inputs, results, given); }, step.origin);
  check_linear(rule, ruled, step.origin);
  Tensors zeros;
  for (const Spec& type : types) zeros.push_back(type.zeros(step.origin));
  const Tensors terms = pull_back(rule, replay(rule, zeros), std::vector(types.size(), true), ruled);
  for (std::size_t i = 0; i < totals.size(); ++i)
    totals[i] = sum_of({types[i].device, step.origin}, totals[i], terms[i]);
  return totals;
}

Tensors push(const Tape::Step& step, const Tensors& operands, const Tensors& results, const Tensors& tangents) {
  if (step.region != nullptr) return push_override(step, operands, results, tangents);
  return {push_forward({step, {results[0].device(), step.origin}, operands, results[0]}, tangents)};
}

}  // namespace

/// The series of a region's body or of a step's rule.
struct Expansion::Inner {
  Tape rule;
  std::optional<Expansion> series;
};

Expansion::Expansion(const Tape& tape, std::span<const Tensor> point, int repetitions)
    : tape_(tape), repetitions_(repetitions), is_needed_(tape.values.size()) {
  terms_.push_back(replay(tape, point, repetitions));
  for (const ValueId output : tape.outputs) is_needed_[output] = true;
  for (auto step = tape.steps.rbegin(); step != tape.steps.rend(); ++step) {
    if (std::count(is_needed_.begin() + step->result, is_needed_.begin() + step->end, true) == 0) continue;
    for (std::size_t i = 0; i < step->operands.size(); ++i) {
      if (passes_derivative(tape, *step, i)) is_needed_[step->operands[i]] = true;
    }
  }
}

Expansion::~Expansion() = default;

Tensors Expansion::advance(std::span<const Tensor> coefficients) {
  Tensors& terms = terms_.emplace_back(tape_.values.size());
  for (std::size_t i = 0; i < coefficients.size(); ++i) terms[tape_.arguments[i]] = coefficients[i];
  for (const Tape::Step& step : tape_.steps) {
    if (std::count(is_needed_.begin() + step.result, is_needed_.begin() + step.end, true) == 0) continue;
    if (!has_any(coefficients_for(step, 1))) continue;
    const NumericsScope numerics({.strict = step.strict});
    std::ranges::move(expand(step), terms.begin() + step.result);
  }
  return outputs();
}

Tensors Expansion::coefficients_for(const Tape::Step& step, std::size_t order) const {
  Tensors coefficients = pick(terms_[order], step.operands);
  for (std::size_t i = 0; i < coefficients.size(); ++i) {
    if (!passes_derivative(tape_, step, i)) coefficients[i] = {};
  }
  return coefficients;
}

Tensors Expansion::expand(const Tape::Step& step) {
  if (step.region != nullptr && step.region->kind != Region::Kind::kOverride) return expand_body(step);
  if (step.op == Op::kMultiply || step.op == Op::kMatmul) return {expand_product(step)};
  if (order() > 1 && step.op == Op::kDivide) return {expand_quotient(step)};
  if (order() > 1 && dependence_of(step.op) == Dependence::kCurved) return expand_rule(step);
  const Tensors coefficients = coefficients_for(step, order());
  if (!has_any(coefficients)) return {};
  return push(step, pick(terms_[0], step.operands), results_of(terms_[0], step), coefficients);
}

Tensor Expansion::expand_product(const Tape::Step& step) const {
  const Recorder r(tape_.values[step.result].type.device, step.origin);
  const auto term = [&](std::size_t left_order) {
    const Tensor& a = terms_[left_order][step.operands[0]];
    const Tensor& b = terms_[order() - left_order][step.operands[1]];
    if (!a.defined() || !b.defined()) return Tensor();
    return step.op == Op::kMatmul ? r.matmul(a, b) : r.apply(Op::kMultiply, a, b);
  };
  const bool is_square = step.op == Op::kMultiply && step.operands[0] == step.operands[1];
  Tensor total;
  for (std::size_t j = 0; is_square ? 2 * j < order() : j <= order(); ++j) total = sum_of(r, std::move(total), term(j));
  if (!is_square) return total;
  return sum_of(r, sum_of(r, total, total), order() % 2 == 0 ? term(order() / 2) : Tensor());
}

// From a = y b.
Tensor Expansion::expand_quotient(const Tape::Step& step) const {
  const Recorder r(tape_.values[step.result].type.device, step.origin);
  Tensor known;
  for (std::size_t j = 1; j <= order(); ++j) {
    const Tensor& b = terms_[j][step.operands[1]];
    const Tensor& y = terms_[order() - j][step.result];
    if (b.defined() && y.defined()) known = sum_of(r, std::move(known), r.apply(Op::kMultiply, b, y));
  }
  if (known.defined()) known = r.apply(Op::kNegative, std::move(known));
  Tensor rest = sum_of(r, terms_[order()][step.operands[0]], std::move(known));
  return rest.defined() ? r.apply(Op::kDivide, std::move(rest), terms_[0][step.operands[1]]) : Tensor();
}

Tensors Expansion::expand_body(const Tape::Step& step) {
  std::unique_ptr<Inner>& inner = inner_[&step];
  if (inner == nullptr) {
    inner = std::make_unique<Inner>();
    inner->series.emplace(step.region->body, pick(terms_[0], step.operands), repetitions_ + step.origin.repetition);
  }
  return inner->series->advance(coefficients_for(step, order()));
}

// Coefficient j of a derivative is j + 1 times coefficient j + 1 of the value.
Tensors Expansion::expand_rule(const Tape::Step& step) {
  const auto rule_arguments = [&](std::size_t j) {
    return followed_by(j == 0 ? pick(terms_[0], step.operands) : coefficients_for(step, j), results_of(terms_[j], step),
                       scaled(coefficients_for(step, j + 1), static_cast<long double>(j + 1), step.origin));
  };
  std::unique_ptr<Inner>& inner = inner_[&step];
  if (inner == nullptr) {
    const auto rule = [&](const Tensors& all) {
      const auto results = all.begin() + std::ssize(step.operands);
      const auto tangents = results + (step.end - step.result);
      return push(step, {all.begin(), results}, {results, tangents}, {tangents, all.end()});
    };
    const Tensors point = rule_arguments(0);
    inner = std::make_unique<Inner>();
    inner->rule = trace(specs_of(point), rule, step.origin);
    inner->series.emplace(inner->rule, point);
  }
  return scaled(inner->series->advance(rule_arguments(order() - 1)), 1.0L / static_cast<long double>(order()),
                step.origin);
}

}  // namespace sinter
