#include "sinter/custom_vjp.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensor/region.h"
#include "tensor/transforms/tree_checks.h"

namespace sinter::detail {
namespace {

// The kinds of the rules that this thread is inside.
thread_local std::vector<const void*> open_rules;

// The first `ruled` inputs, the results, the cotangents, and then the inputs from `first_capture` on.
Tensors rule_arguments(const Tensors& inputs, const Tensors& results, const Tensors& cotangents, std::size_t ruled,
                       std::size_t first_capture) {
  Tensors all;
  const std::span given(inputs);
  for (const std::span part : {given.first(ruled), {results}, {cotangents}, given.subspan(first_capture)}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace

TensorList call_with_rule(const Caller& caller, const FlatFunction& forward, FlatTree inputs,
                          const std::function<FlatRule()>& make_rule, const void* kind) {
  const Origin origin = origin_of(caller);
  const TreeForm form("the arguments", inputs);
  Region region{.kind = Region::Kind::kOverride, .ruled = inputs.tensors.size()};
  region.body = trace(form.types(), forward, origin);
  region.body.lift_captures(inputs.tensors);

  const auto rule = [caller, form, kind, backward = make_rule()](Tensors all) {
    open_rules.push_back(kind);
    const absl::Cleanup close = [] { open_rules.pop_back(); };
    return form.derivatives(caller, "what backward returns", backward(std::move(all)));
  };
  // The rule is traced now, while what it captures is alive. One that calls its own function would never end, so that
  // call's rule waits until a higher order needs it.
  std::function<Tensors(Tensors)> apply = rule;
  const std::size_t first_capture = inputs.tensors.size();
  if (std::ranges::count(open_rules, kind) == 0) {
    std::vector<Spec> types = form.types();
    const std::vector<Spec> results = region.body.types(region.body.outputs);
    for (int copy = 0; copy < 2; ++copy) types.insert(types.end(), results.begin(), results.end());
    Tape tape = trace(types, rule, origin);
    tape.lift_captures(inputs.tensors);
    apply = [tape = std::move(tape)](const Tensors& all) { return pick(replay(tape, all), tape.outputs); };
  }
  for (const Tensor& capture : std::span(inputs.tensors).subspan(first_capture)) {
    region.body.arguments.push_back(static_cast<ValueId>(region.body.values.size()));
    region.body.values.push_back({Spec(capture)});
  }
  region.backward = [apply = std::move(apply), ruled = region.ruled, first_capture](
                        const Tensors& given, const Tensors& results, const Tensors& cotangents) {
    return apply(rule_arguments(given, results, cotangents, ruled, first_capture));
  };
  return record_region(std::make_shared<const Region>(std::move(region)), std::move(inputs.tensors), origin);
}

}  // namespace sinter::detail
