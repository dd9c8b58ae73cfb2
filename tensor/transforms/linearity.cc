#include "tensor/transforms/linearity.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <string>

#include "tensor/lazy_value.h"
#include "tensor/ops/recorder.h"
#include "tensor/region.h"
#include "tensor/transforms/rules.h"
#include "tensor/transforms/tree_checks.h"

namespace sinter {
namespace {

[[noreturn]] void refuse_rule(const Origin& origin, const std::string& fault) {
  refuse({"custom_vjp", origin.location}, ErrorCode::kUnsupported,
         "forward mode needs a rule that is linear in its cotangent, and this one " + fault);
}

// Records the tape with each region's body in its place, but for those that stop a derivative, and gives its outputs.
Tensors replay_bodies(const Tape& tape, const Tensors& arguments) {
  Tensors values = tape.bind(arguments);
  for (const Tape::Step& step : tape.steps) {
    const Tensors operands = pick(values, step.operands);
    const bool opens = step.region != nullptr && step.region->kind != Region::Kind::kConstant;
    std::ranges::move(opens ? replay_bodies(step.region->body, operands) : replay_step(tape, step, operands),
                      values.begin() + step.result);
  }
  return pick(values, tape.outputs);
}

bool is_fill_of_zeros(const LazyValue& value) {
  const std::scoped_lock lock(lazy_graph_mutex);
  return (value.op == Op::kConstant || value.op == Op::kScalar) && value.scalar_bits == 0;
}

// Whether it does not follow from the cotangents, and is a floating tensor that is not known to be all zeros.
bool is_offset(const Tape::Value& value, const Origin& origin) {
  const Tensor& capture = value.capture;
  if (!capture.defined() || !value.type.varies() || capture.size() == 0) return false;
  if (LazyValue::of(capture).traced()) return true;
  if (is_fill_of_zeros(LazyValue::of(capture))) return false;
  const Tensor differs = Recorder(capture.device(), origin).apply(Op::kNotEqual, capture, literal(0));
  return std::ranges::count(differs.to_vector<bool>(), true) != 0;
}

// Each step of the tape follows from the cotangents, and its captures do not.
void check_step(const Tape& rule, const Tape::Step& step) {
  if (step.region != nullptr) refuse_rule(step.origin, "applies " + std::string(step.origin.tag) + " to it");
  if (step.op == Op::kCall) return;  // Its decomposition is checked, or else a custom_vjp answers for it.
  const auto varies = [&](std::size_t operand) { return !rule.values[step.operands[operand]].capture.defined(); };
  if ((step.op == Op::kMultiply || step.op == Op::kMatmul) && (!varies(0) || !varies(1))) return;
  if (step.op == Op::kDivide && !varies(1)) return;

  constexpr std::array kPiecewise = {Op::kAbs,      Op::kRemainder, Op::kMaximum, Op::kMinimum,
                                     Op::kCopysign, Op::kMax,       Op::kMin};
  if (!rule.values[step.result].type.varies() || dependence_of(step.op) != Dependence::kLinear ||
      std::ranges::count(kPiecewise, step.op) != 0) {
    refuse_rule(step.origin, "applies " + std::string(info(step.op).name) + " to it");
  }
  if (std::ranges::any_of(step.operands, [&](ValueId id) { return is_offset(rule.values[id], step.origin); })) {
    refuse_rule(step.origin, "gives " + std::string(info(step.op).name) + " a term that does not depend on it");
  }
}

}  // namespace

void check_linear(const Tape& rule, std::span<const Tensor> tangents, const Origin& origin) {
  const auto transposed_part = [&](const Tensors& cotangents) {
    Tensors outputs = replay_bodies(rule, cotangents);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!tangents[i].defined()) outputs[i] = {};
    }
    return outputs;
  };
  const Tape flat = trace(rule.types(rule.arguments), transposed_part, origin);
  for (const Tape::Step& step : flat.steps) check_step(flat, step);
  if (std::ranges::any_of(flat.outputs, [&](ValueId id) { return is_offset(flat.values[id], origin); })) {
    refuse_rule(origin, "returns a tensor that does not depend on it");
  }
}

}  // namespace sinter
