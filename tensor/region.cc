#include "tensor/region.h"

#include <algorithm>
#include <utility>

#include "tensor/lazy_value.h"

namespace sinter {
namespace {

// A value that only a tape will read.
Tensor placeholder(const Spec& type, Tensors operands, const Origin& origin) {
  Tensor tensor = LazyValue::make(DeviceContext::open(type.device), type.dtype, type.shape);
  if (tensor.size() == 0) return tensor;
  LazyValue& value = LazyValue::of(tensor);
  value.op = Op::kCall;
  value.origin = origin;
  for (Tensor& operand : operands) {
    if (operand.defined()) value.level = std::max(value.level, LazyValue::of(operand).level);
    value.operands.push_back(std::move(operand));
  }
  return tensor;
}

}  // namespace

Tensors record_region(const std::shared_ptr<const Region>& region, Tensors inputs, const Origin& origin) {
  const Tape& body = region->body;
  const auto taped = std::ranges::find_if(inputs, is_taped);
  if (taped == inputs.end()) return pick(replay(body, inputs, origin.repetition), body.outputs);

  Spec flag(*taped);
  flag.shape = {};
  const Tensor hub = placeholder(flag, std::move(inputs), origin);
  LazyValue::of(hub).region = region;
  Tensors results(body.outputs.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Spec& type = body.values[body.outputs[i]].type;
    if (!type.defined) continue;
    results[i] = placeholder(type, {hub}, origin);
    if (results[i].size() != 0) LazyValue::of(results[i]).attributes = {static_cast<std::int64_t>(i)};
  }
  return results;
}

Tensors record_region(Region rule, Tensors inputs, absl::FunctionRef<Tensors(Tensors)> body, const Origin& origin) {
  rule.body = trace(specs_of(inputs), body, origin);
  rule.body.lift_captures(inputs);
  return record_region(std::make_shared<const Region>(std::move(rule)), std::move(inputs), origin);
}

Tensor as_constant(Tensor x, const Origin& origin) {
  if (!is_taped(x)) return x;
  return record_region(
             {.kind = Region::Kind::kConstant}, {std::move(x)}, [](Tensors same) { return same; }, origin)
      .front();
}

bool has_matmul(const Tape::Step& step) {
  return step.op == Op::kMatmul || (step.region != nullptr && std::ranges::any_of(step.region->body.steps, has_matmul));
}

}  // namespace sinter
